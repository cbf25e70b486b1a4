"""How far a model can be trusted, and what it relies on, as the test rows show."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytrain.core.seeds import generator
from polytrain.data.targets import Values

COVERAGES = (0.5, 0.8, 0.9, 0.95)
_BINS, _BIN_ROWS = 10, 20
_SHUFFLED_ROWS = (100, 3000)  # for each column, over all repeats
_MOST_REPEATS = 5
_IMPORTANCE_PRODUCTS = 2e10


def calibration(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict:
    """What was promised against what happened, in bins of about equal numbers of rows.

    That is the second class of two, and otherwise the likeliest. `error` is their mean distance.
    """
    about = probabilities.argmax(1) if probabilities.shape[1] > 2 else np.ones(len(truth), int)
    promised = probabilities[np.arange(len(truth)), about]
    count = min(max(len(truth) // _BIN_ROWS, 1), _BINS)
    bins = np.searchsorted(np.quantile(promised, np.arange(1, count) / count), promised)
    sums = [np.bincount(bins, weights * x) for x in (1, promised, truth == about)]
    shares, said, seen = (x[sums[0] > 0] for x in sums)
    return {
        "error": float(np.abs(said - seen).sum() / shares.sum()),
        "predicted": (said / shares).tolist(),
        "observed": (seen / shares).tolist(),
        "rows": np.bincount(bins)[sums[0] > 0].tolist(),
    }


def intervals(target: Values, predicted: np.ndarray, truth: np.ndarray) -> list[dict[str, Any]]:
    """For each target and coverage: the half-width, and the share of these rows that it covers.

    `holds` is False if a share so low is three standard errors short of the promise.
    """
    rows = []
    for coverage in (x for x in COVERAGES if x <= target.most_coverage):
        widths = target.half_widths(coverage)
        shares = (np.abs(predicted - truth) <= widths).mean(0)
        error = np.sqrt(coverage * (1 - coverage) * (1 / len(truth) + 1 / len(target.errors)))
        for name, width, share in zip(target.names, widths.tolist(), shares.tolist(), strict=True):
            facts = {"target": name, "coverage": coverage, "half_width": width, "covered": share}
            rows.append(facts | {"holds": bool(share >= coverage - 3 * error)})
    return sorted(rows, key=lambda row: target.names.index(row["target"]))


def importance(
    loss: Callable[[np.ndarray, np.ndarray], float],
    inputs: np.ndarray,
    sources: np.ndarray,
    weights: int,
) -> np.ndarray | None:
    """For each column, how much `loss(inputs, row_numbers)` rises when its values are shuffled.

    `sources` gives the column of each input. A sample of the rows keeps the work bounded for a
    model of so many `weights`. None: even the least sample would take too long.
    """
    columns, draw = int(sources.max(initial=-1)) + 1, generator()
    affordable = int(_IMPORTANCE_PRODUCTS / max(columns * weights, 1))
    if not columns or 5 * affordable < _SHUFFLED_ROWS[0]:
        return None
    count = int(np.clip(affordable, *_SHUFFLED_ROWS))
    sample = draw.permutation(len(inputs))[:count]
    repeats = min(max(count // len(sample), 1), _MOST_REPEATS)
    rows = np.tile(sample, repeats)
    others = np.concatenate([draw.permutation(sample) for _ in range(repeats)])
    plain, shuffled = inputs[rows], inputs[others]
    each = [loss(np.where(sources == column, shuffled, plain), rows) for column in range(columns)]
    return np.array(each) - loss(plain, rows)
