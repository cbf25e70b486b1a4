"""The polynomial network that Lin et al. (2015) train by a genetic algorithm."""

import itertools
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.compiled import compiled
from polytrain.core.errors import InputError
from polytrain.core.random import as_key
from polytrain.core.trees import Frozen
from polytrain.layers import dense
from polytrain.models.sizes import checked_sizes, one_width

_MOST_FEATURES = 32  # that are paired
_MOST_ROWS = 20_000


class Polynomial(eqx.Module):
    """Quadratic descriptions of the target from pairs of inputs, weighted with the inputs.

    A description is c·(1, u, v, uv, u², v²) for inputs u and v. Before training, least squares
    fits one for each pair and output, and the `hidden` pairs with the least error are kept. What
    is trained is each output's weights on its descriptions and on the inputs, and its bias.
    """

    descriptions: Frozen  # the pairs, and their coefficients for each term and output
    mix: Array
    linear: eqx.nn.Linear

    def __init__(self, in_size: int, out_size: int, hidden: Any = 16, *, key: Array) -> None:
        count = min(one_width(hidden), len(_pairs(range(min(in_size, _MOST_FEATURES)))))
        checked_sizes(in_size + 6 * count, (), out_size)
        self.descriptions, self.mix, self.linear = _parts(key, in_size, out_size, count)

    def __call__(self, x: Array) -> Array:
        return self.linear(x) + jnp.sum(self.mix * self.describe(x).T, axis=1)

    def describe(self, x: Array) -> Array:
        """Each pair's description of each output."""
        pairs, coefficients = self.descriptions.value
        terms = _terms(x[pairs[:, 0]], x[pairs[:, 1]])
        return sum((t[:, None] * coefficients[:, i] for i, t in enumerate(terms)), jnp.zeros(()))

    def primed(self, inputs: np.ndarray, targets: Any, weights: np.ndarray) -> "Polynomial":
        """On the host: the network with its descriptions fitted, unless they already are."""
        old = self.descriptions.value[1]
        if np.any(old):
            return self
        every = len(inputs) // _MOST_ROWS + 1
        x, y = inputs[::every].astype(float), _as_columns(targets, old.shape[2])[::every]
        root = np.sqrt(weights[::every], dtype=float)[:, None]

        def fitted(pair: tuple[int, int]) -> tuple[float, tuple[int, int], np.ndarray]:
            terms = root * np.column_stack(_terms(*x.T[list(pair)]))
            coefficients = np.linalg.lstsq(terms, root * y, rcond=1e-6)[0]
            return float(np.sum((terms @ coefficients - root * y) ** 2)), pair, coefficients

        alone = sorted(range(x.shape[1]), key=lambda i: fitted((i, i))[0])[:_MOST_FEATURES]
        best = sorted(map(fitted, _pairs(sorted(alone))), key=lambda fit: fit[0])[: len(old)]
        _, pairs, coefficients = zip(*best, strict=True)
        new = Frozen((np.array(pairs, np.int32), np.array(coefficients, old.dtype)))
        return eqx.tree_at(lambda model: model.descriptions, self, new)


def _terms(u: Any, v: Any) -> list[Any]:
    return [u**0, u, v, u * v, u * u, v * v]


def _pairs(features: Any) -> list[tuple[int, int]]:
    return list(itertools.combinations(features, 2)) or [(0, 0)]


def _as_columns(targets: Any, outputs: int) -> np.ndarray:
    """Values as they are, and class numbers as a column of 0 or 1 for each class."""
    if not isinstance(targets, np.ndarray) or targets[0].size not in (1, outputs):
        raise InputError("A polynomial network needs a class number or its outputs for each row.")
    columns = targets.reshape(len(targets), -1)
    return np.array(columns if columns.shape[1] == outputs else columns == range(outputs), float)


@compiled
def _parts(key: Any, inputs: int, outputs: int, count: int) -> tuple[Any, ...]:
    blank = Frozen((jnp.zeros((count, 2), np.int32), jnp.zeros((count, 6, outputs))))
    linear = dense(inputs, outputs, key=as_key(key))
    small = eqx.tree_at(lambda layer: layer.weight, linear, linear.weight / 10)
    return blank, jnp.full((outputs, count), 1 / count), small
