"""Batch normalisation (Ioffe and Szegedy, 2015)."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.trees import Frozen
from polytrain.layers.stateful import BATCH_AXIS


class BatchNorm(eqx.Module):
    """γ(x − μ)/√(σ² + ε) + β on a vector, with running statistics kept as PyTorch keeps them."""

    gain: Array
    bias: Array
    running: Frozen  # the mean and the variance
    momentum: float = eqx.field(static=True)
    epsilon: float = eqx.field(static=True)

    def __init__(self, size: int, momentum: float = 0.1, epsilon: float = 1e-5) -> None:
        self.gain, self.bias = jnp.ones(size), jnp.zeros(size)
        self.running = Frozen((jnp.zeros(size), jnp.ones(size)))
        self.momentum, self.epsilon = momentum, epsilon

    def __call__(self, x: Array) -> Array:
        """Normalise by the running statistics."""
        return self._normalise(x, *self.running.value)

    def observe(self, x: Array) -> tuple[Array, "BatchNorm"]:
        """Normalise by the batch's statistics, and return the layer that has seen them."""
        mean = jax.lax.pmean(x, BATCH_AXIS)
        variance = jax.lax.pmean((x - mean) ** 2, BATCH_AXIS)
        rows = jax.lax.axis_size(BATCH_AXIS)
        seen = (mean, variance * rows / max(rows - 1, 1))
        running = jax.tree.map(
            lambda old, new: old + self.momentum * (new - old), self.running, Frozen(seen)
        )
        return self._normalise(x, mean, variance), eqx.tree_at(lambda m: m.running, self, running)

    def _normalise(self, x: Array, mean: Array, variance: Array) -> Array:
        return (x - mean) * jax.lax.rsqrt(variance + self.epsilon) * self.gain + self.bias
