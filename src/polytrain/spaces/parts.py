"""A few of a model's weights, or a few directions among them, as genes."""

import numbers
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.errors import InputError, check_count, unknown
from polytrain.core.random import as_key, bell, key_words
from polytrain.spaces.weights import Weights

PARTS = ("last-layer", "biases", "output-biases")
_TOGETHER = 32
_OFFSET_SPREAD = 10.0  # logits; a rare class may need its threshold moved a long way


class Part(Weights):
    """Models like `model` in all but the `chosen` ones of its trainable arrays."""

    chosen: tuple[bool, ...] = eqx.field(static=True)

    @property
    def together(self) -> int:
        return _TOGETHER

    def arrays(self, model: Any) -> list[Array]:
        return [x for x, own in zip(trees.weight_leaves(model), self.chosen, strict=True) if own]

    def decode(self, genes: Array) -> Any:
        new = iter(trees.unflatten(genes, self.arrays(self.model)))
        old = zip(trees.weight_leaves(self.model), self.chosen, strict=True)
        return trees.with_weights(self.model, (next(new) if own else x for x, own in old))


class OutputBiases(Part):
    """The biases of the last layer, which set the thresholds between classes."""

    @property
    def scale(self) -> Array:
        return jnp.full(self.size, _OFFSET_SPREAD)


class Subspace(Weights):
    """`model`, moved along `count` fixed random directions, as in Li et al. (2018).

    Each weight belongs to one direction, so they are orthogonal and need no memory.
    """

    count: int = eqx.field(static=True)

    @property
    def size(self) -> int:
        return min(self.count, trees.count_weights(self.model))

    @property
    def scale(self) -> Array:
        return jnp.ones(self.size)

    def encode(self, candidate: Any) -> Array:
        directions = self._directions()
        moved = self._by_gene(trees.flatten(candidate) - trees.flatten(self.model))
        return jnp.sum(moved * directions, 0) / jnp.maximum(jnp.sum(directions**2, 0), 1e-30)

    def decode(self, genes: Array) -> Any:
        start = trees.flatten(self.model)
        moved = (genes * self._directions()).ravel()[: len(start)]
        return trees.unflatten(start + moved, self.model)

    def _directions(self) -> Array:
        scale = Weights(self.model).scale
        return self._by_gene(scale * bell(as_key(key_words(0)), scale.shape))

    def _by_gene(self, vector: Array) -> Array:
        return jnp.pad(vector, (0, -len(vector) % self.size)).reshape(-1, self.size)


def check_part(over: Any) -> None:
    if isinstance(over, numbers.Number):
        check_count("The number of directions to search over", over)
    elif not (over is None or callable(over) or (isinstance(over, str) and over in PARTS)):
        raise unknown("part of a model called", over, PARTS)


def part_of(model: Any, over: Any) -> Weights:
    """The space that `Search(over=...)` stands for."""
    if over is None:
        return Weights(model)
    if isinstance(over, numbers.Integral):
        return Subspace(model, int(over))
    chosen = _picked(model, over) if callable(over) else _named(model, over)
    if not any(chosen):
        raise InputError(f"The model has no trainable weights in the part {over!r}.")
    return (OutputBiases if over == "output-biases" else Part)(model, tuple(chosen))


def _picked(model: Any, where: Any) -> list[bool]:
    try:
        own = {id(x) for x in trees.weight_leaves(where(model))}
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"over= found no such part of the model: {error!r}") from error
    return [id(x) in own for x in trees.weight_leaves(model)]


def _named(model: Any, name: str) -> list[bool]:
    """The last layer is the last module, in the order of the fields, that holds a matrix."""
    paths, arrays = zip(*jax.tree.leaves_with_path(trees.split_weights(model)[0]), strict=True)
    biases = [
        sum(n > 1 for n in x.shape) <= 1 and _is_bias(p, x)
        for p, x in zip(paths, arrays, strict=True)
    ]
    if name == "biases":
        return biases
    matrices = [i for i, x in enumerate(arrays) if x.ndim > 1 and not biases[i]]
    at = matrices[-1] if matrices else 0
    # Where the layers are bare arrays of one module, the last begins at its matrix.
    holder = paths[at][:-1]
    alone = sum(paths[i][:-1] == holder for i in matrices) <= 1
    last = [path[:-1] == holder and (alone or i >= at) for i, path in enumerate(paths)]
    if name == "last-layer":
        return last
    both = [a and b for a, b in zip(last, biases, strict=True)]
    return both if any(both) else last


def _is_bias(path: Any, array: Array) -> bool:
    return array.ndim <= 1 or "bias" in jax.tree_util.keystr(path[-1:])
