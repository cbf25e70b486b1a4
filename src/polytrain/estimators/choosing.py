"""What "auto" chooses from the data: the size of a network, and the default's trainer."""

from typing import Any, NamedTuple

import numpy as np

from polytrain.core.protocols import Trainer
from polytrain.core.seeds import generator
from polytrain.trainers.then import Then, stages

_MOST_EMBEDDINGS = 512  # of all the numbers together
_MANY_ROWS = 5000
_LM_ROWS, _LM_INPUTS, _LM_OUTPUTS = 2000, 16, 4
_SMOOTH = 0.05  # the share of the variance that a smooth fit may leave
_PROBED_ROWS = 500


class Sizes(NamedTuple):
    rows: int
    inputs: int
    numbers: int  # the first inputs; the others are 0 or 1
    outputs: int
    classes: bool = False


def _mlp(trainer: Trainer | Then, sizes: Sizes) -> dict[str, Any]:
    budgets = _budgets(trainer, sizes)
    limits = [budget for budget in budgets if budget is not None]
    if not limits:
        return {"hidden": (128, 128) if sizes.rows >= 500 else (64, 64), "activation": "relu"}
    # A trainer that comes after, and is not short of capacity, earns a hybrid a larger network.
    budget, widest = (min(limits), 32) if budgets[-1] else (8 * min(limits), 64)
    width = min(max(budget // (sizes.inputs + 1 + sizes.outputs), 4), widest)
    return {"hidden": (width,), "activation": "tanh" if budgets[-1] else "relu"}


def _ensemble(trainer: Trainer | Then, sizes: Sizes) -> dict[str, Any]:
    if any(_budgets(trainer, sizes)):
        width = int(np.clip((sizes.rows * sizes.outputs) ** 0.4, 6, 16))
        return {
            "members": 4,
            "hidden": (width, width),
            "activation": "tanh",
            "ramps": 0,
            "waves": 0,
        }
    room = max(_MOST_EMBEDDINGS // max(sizes.numbers, 1), 1)
    # Waves can learn single rows by heart, which averaging mends in a value but not in a log loss.
    waves = 0 if sizes.classes else min(room // 3, 4)
    ramps = min(room - waves, 8 if sizes.rows < _MANY_ROWS else 16)
    hidden = (96 if sizes.classes or sizes.rows >= _MANY_ROWS else 64,) * 3
    return {"hidden": hidden, "ramps": ramps, "waves": waves, "numbers": sizes.numbers}


SUITED = {"mlp": _mlp, "ensemble": _ensemble}


def _budgets(trainer: Trainer | Then, sizes: Sizes) -> list[int | None]:
    return [stage.weight_budget(sizes.rows, sizes.outputs) for stage, _ in stages(trainer)]


def default_trainer(objective: str, rows: tuple[np.ndarray, ...], sizes: Sizes) -> tuple[str, str]:
    """The ensemble's trainer, and the reason for it. Only training rows are seen."""
    usual = "scaled-adam"
    if objective != "mse":
        return usual, "Levenberg-Marquardt pays only on a small, smooth regression by squared error"
    if sizes.rows > _LM_ROWS or sizes.inputs > _LM_INPUTS or sizes.outputs > _LM_OUTPUTS:
        return usual, "the table is too large for Levenberg-Marquardt to pay"
    if not rows[1].any():
        return usual, "the target is constant"
    sample = generator().permutation(sizes.rows)[:_PROBED_ROWS]
    x, y = rows[0][sample].astype(float), rows[1][sample]
    gaps = [np.abs(column[:, None] - column) for column in x.T]
    smooth = _unexplained(np.mean(np.square(gaps), 0), y, (0.25, 2, 16))
    found = f"a smooth surface explains {max(1 - smooth, 0):.1%} of the target's variance"
    if smooth > _SMOOTH:
        return usual, f"{found}, which is too little for Levenberg-Marquardt to pay"
    if _unexplained(np.mean(gaps, 0), y, (4,)) <= smooth:
        return usual, "a surface with corners fits the target better than a smooth one"
    return "bayesian-lm", f"the table is small and {found}, so precision matters most"


def _unexplained(distances: np.ndarray, targets: np.ndarray, widths: tuple[float, ...]) -> float:
    """The least leave-one-out error of ridge regression with the kernel exp(−distance / width)."""
    errors = []
    for width in widths:
        values, vectors = np.linalg.eigh(np.exp(-distances / width))
        for penalty in np.logspace(-8, 0, 9):
            inverse = vectors / (values + penalty)
            misses = inverse @ (vectors.T @ targets) / (inverse * vectors).sum(1, keepdims=True)
            errors.append(np.mean(misses**2))
    return float(min(errors))
