"""The weights of a model, as genes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.protocols import Space

_BIAS_SPREAD = 0.5


class Weights(Space):
    """Models like `model`, with any trainable weights. Samples scatter around its own.

    Frozen layers and running statistics are not genes.
    """

    model: Any

    @property
    def size(self) -> int:
        return sum(x.size for x in self.arrays(self.model))

    def arrays(self, model: Any) -> list[Array]:
        """Those of a model that are genes."""
        return trees.weight_leaves(model)

    @property
    def scale(self) -> Array:
        """1/√fan-in for a matrix or kernel, so that a step moves every unit about equally."""
        leaves = self.arrays(self.model)
        return jnp.concatenate([jnp.full(x.size, spread(x.shape), x.dtype) for x in leaves])

    def sample(self, key: Array, count: int) -> Array:
        centre = self.encode(self.model)
        noise = jax.random.uniform(key, (count, self.size), centre.dtype, -1, 1)
        return centre + self.scale * noise

    def encode(self, candidate: Any) -> Array:
        return trees.flatten(self.arrays(candidate))

    def decode(self, genes: Array) -> Any:
        return trees.unflatten(genes, self.model)


def spread(shape: tuple[int, ...]) -> float:
    """The unit in which an array of this shape is moved."""
    return min(_BIAS_SPREAD, max(math.prod(shape[1:]), 1) ** -0.5)
