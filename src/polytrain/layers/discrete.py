"""Dense layers whose weights take few values, and so have no gradient."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.trees import holds
from polytrain.layers.activations import step


class Discrete(eqx.Module):
    """Acts as the plain layer that `linear` gives."""

    differentiable: ClassVar[bool] = False

    def linear(self) -> eqx.nn.Linear:
        raise NotImplementedError

    def __call__(self, x: Array, *, key: Array | None = None) -> Array:
        return self.linear()(x)


class Ternary(Discrete):
    """A layer whose weights are −α, 0 or α, as in Li and Liu (2016). The biases stay real.

    A weight is 0 where that of `latent` is under 0.7 of their mean size. α is the others' mean.
    """

    latent: eqx.nn.Linear

    def linear(self) -> eqx.nn.Linear:
        size = jnp.abs(self.latent.weight)
        kept = size > 0.7 * size.mean()
        alpha = jnp.sum(size * kept) / jnp.maximum(kept.sum(), 1)
        weight = alpha * jnp.sign(self.latent.weight) * kept
        return eqx.tree_at(lambda layer: layer.weight, self.latent, weight)


class Switched(Discrete):
    """A layer in which each weight and bias counts only while its switch is above 0."""

    switches: eqx.nn.Linear
    links: eqx.nn.Linear

    def __init__(self, links: eqx.nn.Linear) -> None:
        """Every switch starts on, but within a searcher's first reach of off."""
        start = 0.25 * max(links.weight.shape[1], 4) ** -0.5
        self.links, self.switches = links, jax.tree.map(lambda x: jnp.full_like(x, start), links)

    def linear(self) -> eqx.nn.Linear:
        return jax.tree.map(lambda link, s: jnp.where(s > 0, link, 0), self.links, self.switches)


def is_differentiable(model: Any) -> bool:
    """False if the model holds `step`, or a module that says `differentiable = False`."""
    return not holds(model, lambda x: x is step or getattr(x, "differentiable", True) is False)


def as_acting(model: Any) -> Any:
    """The model with each `Ternary` as the plain layer that it acts as, array for array."""

    def ternary(node: Any) -> bool:
        return isinstance(node, Ternary)

    return jax.tree.map(lambda x: x.linear() if ternary(x) else x, model, is_leaf=ternary)
