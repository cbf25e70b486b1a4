"""Embeddings of numbers, which let a network turn sharply along one column, as a tree does."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.trees import Frozen

SOFT_CLIP = 5.0
HEIGHT = 0.5  # of a ramp or a wave, at first
_FREQUENCIES = (0.25, 4.0)  # cycles for each standard deviation, at first
_NARROWEST = 0.02


class Embedding(eqx.Module):
    """The inputs, then `ramps` ramps and `waves` waves of each of the first `numbers` of them.

    Inputs are first clipped softly to ±5. A ramp rises from one quantile to the next, and a wave
    has a learned frequency and phase (Gorishniy et al., 2022). A wave is two parabolas, which cost
    far less than a sine. Learned scales can switch off an input, its ramps or its waves.
    """

    scales: Array  # a matrix of one column, so that trainers take them for weights and not biases
    knots: Frozen  # each ramp's middle, slope and mean
    frequency: Array
    phase: Array
    ramps: int = eqx.field(static=True)
    waves: int = eqx.field(static=True)
    numbers: int = eqx.field(static=True)

    def __init__(self, inputs: int, numbers: int, ramps: int, waves: int, *, key: Array) -> None:
        self.ramps, self.waves, self.numbers = ramps, waves, numbers
        self.scales = jnp.ones((inputs + numbers * (bool(ramps) + bool(waves)), 1))
        even = knots_for(np.linspace(-2, 2, 50), ramps, np.zeros(1))[0]
        self.knots = Frozen(jnp.asarray(even.repeat(numbers, 1), float))
        spread, self.phase = jax.random.uniform(key, (2, waves * numbers))
        (low, high), band = _FREQUENCIES, np.arange(waves, dtype=np.float32).repeat(numbers)
        self.frequency = low * (high / low) ** ((band + spread) / max(waves, 1))

    def heights(self, xp: Any = jnp) -> list[Any]:
        """Of the inputs, the ramps and the waves."""
        scales, count = self.scales[:, 0], self.numbers
        inputs = len(scales) - count * (bool(self.ramps) + bool(self.waves))
        ramps, waves = scales[inputs : inputs + count], scales[len(scales) - count :]
        return [
            scales[:inputs],
            HEIGHT * xp.tile(ramps, self.ramps),
            HEIGHT * xp.tile(waves, self.waves),
        ]

    def __call__(self, x: Array) -> Array:
        x, (middle, slope, mean) = x * jax.lax.rsqrt(1 + (x / SOFT_CLIP) ** 2), self.knots.value
        ramps = jnp.clip((jnp.tile(x[: self.numbers], self.ramps) - middle) * slope, -1, 1) - mean
        turns = jnp.tile(x[: self.numbers], self.waves) * self.frequency + self.phase
        turns -= jnp.floor(turns + 0.5)
        parts = x, ramps, turns * (8 - 16 * jnp.abs(turns))
        return jnp.concatenate([a * b for a, b in zip(self.heights(), parts, strict=True)])


def knots_for(column: np.ndarray, ramps: int, shifts: np.ndarray) -> np.ndarray:
    """The middle, slope and mean of one number's ramps, for each shift by a share of a ramp.

    They run between quantiles. A value that repeats counts only as the root of its rows,
    or the zeros of a sparse column would take every ramp.
    """
    values, counts = np.unique(column, return_counts=True)
    values = values / np.sqrt(1 + (values / SOFT_CLIP) ** 2)
    mass = np.cumsum(np.sqrt(counts))
    levels = np.clip((np.arange(ramps + 1) + shifts[:, None]) / max(ramps, 1), 0, 1)
    edges = values[np.searchsorted(mass, levels * mass[-1])]
    middle, slope = (edges[:, 1:] + edges[:, :-1]) / 2, 2 / np.maximum(np.diff(edges), _NARROWEST)
    sample = values.repeat(counts)[:: len(column) // 256 + 1, None, None]
    return np.stack([middle, slope, np.clip((sample - middle) * slope, -1, 1).mean(0)], 1)
