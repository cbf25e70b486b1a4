"""Bringing columns of numbers to a common scale."""

import dataclasses
from typing import Any

import numpy as np

from polytrain.core.threads import on_all_cores

_HEAVY_TAIL = 6.0  # typical deviations from the median, which a normal column never reaches
_QUANTILE_ROWS = 20_000
FARTHEST = 1e6  # keeps a wild new value finite in float32


@dataclasses.dataclass(frozen=True)
class Scaling:
    """Per column: z = (x − centre)/spread; a gap is 0; asinh(z) if `squash`; (z − shift)·gain.

    Training columns come out with mean 0 and variance 1. Only those with heavy tails are
    squashed, so the rest stay linear. Each column in `flagged` also gives a 0/1 column for gaps.
    """

    centre: np.ndarray
    spread: np.ndarray
    squash: np.ndarray
    shift: np.ndarray
    gain: np.ndarray
    flagged: np.ndarray

    @staticmethod
    def fit(columns: list[np.ndarray], weights: np.ndarray) -> "Scaling":
        rows = on_all_cores(lambda x: _describe(x, weights), columns, len(weights) * len(columns))
        centre, spread, squash, shift, gain, flagged = np.array(rows).reshape(-1, 6).T
        return Scaling(centre, spread, squash > 0, shift, gain, flagged > 0)

    @property
    def width(self) -> int:
        return len(self.centre) + int(self.flagged.sum())

    def __call__(self, block: np.ndarray, out: np.ndarray) -> None:
        """Scale a `(rows, columns)` block into the first `width` columns of `out`."""
        z = block - self.centre
        z /= self.spread
        gaps = np.isnan(z)
        np.copyto(z, 0, where=gaps)
        if self.squash.any():
            z[:, self.squash] = np.arcsinh(z[:, self.squash])
        z -= self.shift
        z *= self.gain
        out[:, : len(self.centre)] = z.clip(-FARTHEST, FARTHEST, out=z)
        out[:, len(self.centre) : self.width] = gaps[:, self.flagged]


def _describe(column: np.ndarray, weights: np.ndarray) -> tuple[Any, ...]:
    known = ~np.isnan(column)
    flagged = not known.all()
    values, shares = (column[known], weights[known]) if flagged else (column, weights)
    if not len(values) or (low := values.min()) == (high := values.max()):
        return values[0] if len(values) else 0, 1, False, 0, 0, flagged and len(values) > 0
    every = len(values) // _QUANTILE_ROWS + 1
    centre = _median(values[::every], shares[::every])
    away = np.flatnonzero(values != centre)  # most of a sparse column is at its centre
    away = away[:: len(away) // _QUANTILE_ROWS + 1]
    spread = 1.4826 * _median(np.abs(values[away] - centre), shares[away])
    squash = max(high - centre, centre - low) > _HEAVY_TAIL * spread
    z = (values - centre) / spread
    z = np.arcsinh(z) if squash else z
    shift, deviation = moments(z, shares)
    return centre, spread, squash, shift, 1 / deviation, flagged


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation along the first axis."""
    mean = weights @ values / weights.sum()
    return mean, np.sqrt(weights @ (values - mean) ** 2 / weights.sum())
