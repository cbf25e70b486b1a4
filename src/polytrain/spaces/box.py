"""Real vectors between bounds."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from polytrain.core.errors import InputError
from polytrain.core.protocols import Space


class Box(Space):
    """Vectors with `low <= x <= high`. A scalar bound applies to every coordinate."""

    low: Array
    high: Array

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        lows, highs = np.atleast_1d(np.asarray(low, float), np.asarray(high, float))
        if lows.ndim > 1 or highs.ndim > 1 or len({len(lows), len(highs)} - {1}) > 1:
            raise InputError(
                f"Bounds must be vectors of one length, not {lows.shape} and {highs.shape}."
            )
        lows, highs = np.broadcast_arrays(lows, highs)
        if not np.all(np.isfinite(lows) & np.isfinite(highs) & (lows <= highs)):
            raise InputError("Every bound must be finite, with low <= high.")
        self.low = jnp.asarray(_round_towards(lows, highs))
        self.high = jnp.asarray(_round_towards(highs, lows))

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def scale(self) -> Array:
        return (self.high - self.low) / 2

    def sample(self, key: Array, count: int) -> Array:
        shares = jax.random.uniform(key, (count, self.size), self.low.dtype)
        return self.repair(self.low + shares * (self.high - self.low))

    def repair(self, genes: Array) -> Array:
        return jnp.clip(genes, self.low, self.high)


def _round_towards(bound: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`bound` in JAX's precision. Rounding to the nearest could put it outside the user's box."""
    rounded = bound.astype(jax.dtypes.canonicalize_dtype(float))
    outside = (rounded - bound) * (other - bound) < 0
    return np.where(outside, np.nextafter(rounded, other.astype(rounded.dtype)), rounded)
