"""Rows of data, with the share of the loss that each one carries."""

from typing import Any, NamedTuple

import jax
import numpy as np


class Batch(NamedTuple):
    """Arrays, or trees of arrays, with one row per example.

    A batch's loss is `sum(weights * losses)`. The weights of a whole data set sum to 1, and those
    of a mini-batch do so on average. Rows of padding have weight 0.
    """

    inputs: Any
    targets: Any
    weights: Any

    @property
    def rows(self) -> int:
        return len(self.weights)

    def take(self, index: Any) -> "Batch":
        """The rows at `index`, which may have several axes."""
        return jax.tree.map(lambda x: x[index], self)

    def padded(self) -> "Batch":
        """Add at most 3% of weightless rows, so that folds of similar size share compiled code."""
        unit = max(8, 1 << max(self.rows.bit_length() - 6, 0))
        extra = -self.rows % unit
        if not extra:
            return self
        longer = self.take(np.arange(self.rows + extra) % self.rows)
        longer.weights[self.rows :] = 0
        return longer


NO_DATA = Batch(None, None, np.ones(1, np.float32))
"""The data of an objective that needs none, such as the length of a tour."""
