"""Weights on rows."""

from typing import Any

import numpy as np

from polytrain.core.errors import InputError


def as_weights(weights: Any, rows: int) -> np.ndarray:
    """One non-negative float per row. None gives ones."""
    weights = np.asarray(1.0 if weights is None else weights, float)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"Sample weights must have shape {(rows,)}, not {weights.shape}.")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("Sample weights must be finite, and none may be negative.")
    if not weights.any():
        raise InputError("Sample weights are all zero. At least one weight must be positive.")
    return weights
