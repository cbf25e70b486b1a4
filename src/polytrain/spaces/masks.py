"""Choices of what to keep among a network's inputs, hidden units or weights."""

import itertools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core import trees
from polytrain.core.errors import InputError
from polytrain.spaces.discrete import Bits


class Masks(Bits):
    """Bits that are drawn at every density, from all on to all off."""

    standing: Any  # of each bit among the others, above 0 and up to 1; the highest stay on longest

    def sample(self, key: Array, count: int) -> Array:
        doubt = np.arange(count)[:, None] % 2 / 2  # every other row goes by standing alone
        merit = (1 - doubt) * self.standing + doubt * jax.random.uniform(key, (count, self.size))
        return (merit > 1 - np.linspace(1, 0, count)[:, None] ** 2).astype(int)


class Masking:
    """How a mask changes the dense and convolutional layers of `model`.

    `order` has the numbers of the trainable arrays, as they are first used.
    """

    def __init__(self, model: Any, order: list[int]) -> None:
        arrays, layers = trees.weight_leaves(model), _layers(model)
        place = {id(layer.weight): i for i, layer in enumerate(layers)}
        self.order = [place[id(arrays[i])] for i in order if id(arrays[i]) in place]
        self.model, self.layers = model, [layers[i] for i in self.order]
        if not self.layers:
            raise InputError("Only a model with plain dense or convolutional layers can be pruned.")

    def space(self) -> Masks:
        strengths = np.concatenate([np.empty(0), *map(np.ravel, self.strengths())])
        if not strengths.size:
            raise InputError("The model has no hidden units to prune.")
        return Masks(strengths.size, (strengths.argsort().argsort() + 1) / strengths.size)

    def strengths(self) -> list[np.ndarray]:
        """A guess at how much each bit matters."""
        raise NotImplementedError

    def masked(self, mask: Array) -> list[Any]:
        """The new layers."""
        raise NotImplementedError

    def __call__(self, mask: Array) -> Any:
        return eqx.tree_at(
            lambda m: [_layers(m)[i] for i in self.order], self.model, self.masked(mask)
        )


class WeightMasking(Masking):
    """A bit for each weight of a matrix or kernel."""

    def strengths(self) -> list[np.ndarray]:
        return [_relative(np.abs(layer.weight)) for layer in self.layers]

    def masked(self, mask: Array) -> list[Any]:
        parts = _cut(mask, [layer.weight.size for layer in self.layers])
        return [
            _with(layer, layer.weight * own.reshape(layer.weight.shape), layer.bias)
            for layer, own in zip(self.layers, parts, strict=True)
        ]


class UnitMasking(Masking):
    """A bit for each unit or channel of all layers but the last. One that is off is constant."""

    def strengths(self) -> list[np.ndarray]:
        rows = (np.reshape(x.weight, (len(x.weight), -1)) for x in self.layers[:-1])
        return [_relative(np.linalg.norm(x, axis=1)) for x in rows]

    def masked(self, mask: Array) -> list[Any]:
        parts = _cut(mask, [len(layer.weight) for layer in self.layers[:-1]])
        hidden = [
            jax.tree.map(lambda x, own=own: (x.T * own).T.astype(x.dtype), layer)
            for layer, own in zip(self.layers[:-1], parts, strict=True)
        ]
        return [*hidden, self.layers[-1]]


class FeatureMasking(Masking):
    """A bit for each group of inputs. One that is off acts as if it had its `usual` value."""

    def __init__(self, model: Any, order: list[int], usual: np.ndarray, groups: np.ndarray) -> None:
        super().__init__(model, order)
        self.usual, self.groups = usual, groups
        if self.layers[0].weight.shape[1:] != usual.shape or usual.ndim != 1:
            raise InputError("To prune features, the model's first layer must be dense on them.")

    def strengths(self) -> list[np.ndarray]:
        return [np.bincount(self.groups, np.sum(np.square(self.layers[0].weight), axis=0))]

    def masked(self, mask: Array) -> list[Any]:
        first, kept = self.layers[0], mask[self.groups]
        shift = first.weight @ (self.usual * (1 - kept))
        bias = None if first.bias is None else first.bias + shift
        return [_with(first, first.weight * kept, bias), *self.layers[1:]]


def _layers(model: Any) -> list[Any]:
    def plain(node: Any) -> bool:
        return isinstance(node, eqx.nn.Linear | eqx.nn.Conv)

    def closed(node: Any) -> bool:
        discrete = getattr(type(node), "differentiable", True) is False
        return plain(node) or discrete or isinstance(node, trees.Frozen)

    return list(filter(plain, jax.tree.leaves(model, closed)))


def _with(layer: Any, weight: Array, bias: Array | None) -> Any:
    new = [weight] if bias is None else [weight, bias]
    return trees.with_weights(layer, (x.astype(layer.weight.dtype) for x in new))


def _relative(strengths: np.ndarray) -> np.ndarray:
    return strengths / (strengths.mean() or 1)


def _cut(mask: Array, sizes: list[int]) -> list[Array]:
    return jnp.split(mask, list(itertools.accumulate(sizes))[:-1])
