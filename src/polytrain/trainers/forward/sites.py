"""The places in a network where its weights have done their work, and noise can be added."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.compiled import stored
from polytrain.core.replay import Marker, Replay, bind, plain

_REARRANGING = ("transpose", "reshape", "squeeze", "broadcast_in_dim", "convert_element_type")
_PRODUCTS = ("dot_general", "conv_general_dilated", "gather", "dynamic_slice")
_LARGEST_BARE = 1024


class Pass:
    """One run of the model. It notes each site and, given `shifts`, adds the next one to it."""

    def __init__(self, shifts: Iterator[Array] | None = None) -> None:
        self.shifts = shifts
        self.sites: list[Site] = []
        self.inputs: list[Array] = []  # what the weights were multiplied by

    def markers(self, weights: list[Array]) -> list["Site"]:
        return [Site(self, x, lambda w, _, i=i: w[i], bare=True) for i, x in enumerate(weights)]  # type: ignore[misc]


@dataclasses.dataclass(eq=False)
class Site(Marker):
    """An array that is linear in the weights, such as Wx + b. Noise is added where that ends."""

    run: Pass
    value: Array
    formula: Callable[[list[Array], list[Array]], Array]  # of the weights and `run.inputs`
    bare: bool = False  # it is weights alone
    shifted: Array | None = None

    @property
    def shares_noise(self) -> bool:
        """Whether it is too many bare weights for each example to have a copy."""
        return self.bare and self.value.size > _LARGEST_BARE

    def through(self, equation: Any, operands: list[Any], replay: Replay) -> "Site | None":
        name = equation.primitive.name
        linear = [isinstance(x, Site) for x in operands]
        if name in _REARRANGING or (name == "add" and all(linear)):
            if not jnp.issubdtype(equation.outvars[0].aval.dtype, jnp.floating):
                return None
            bare = all(getattr(x, "bare", True) for x in operands)
        elif name in _PRODUCTS and self.bare and sum(x is self for x in operands) == 1:
            linear, bare = [x is self for x in operands], False
        else:
            return None
        arrays = [x.value if own else plain(x) for x, own in zip(operands, linear, strict=True)]
        parts = [
            x.formula if own else self._kept(array)
            for x, array, own in zip(operands, arrays, linear, strict=True)
        ]

        def formula(weights: list[Array], inputs: list[Array]) -> Array:
            return bind(equation, [part(weights, inputs) for part in parts])

        return Site(self.run, replay.apply(equation, arrays), formula, bare)

    def array(self) -> Array:
        if self.shifted is None:
            self.run.sites.append(self)
            self.shifted = self.value
            if self.run.shifts:
                self.shifted += next(self.run.shifts).astype(self.value.dtype)
        return self.shifted

    def _kept(self, array: Array) -> Callable[[Any, list[Array]], Array]:
        at = len(self.run.inputs)
        self.run.inputs.append(array)
        return lambda _, inputs: inputs[at]


def weight_gradient(
    sites: list[Site], weights: list[Array], inputs: list[Array], errors: list[Array]
) -> list[Array]:
    """Each site's error times its input, summed over examples. Nothing passes between layers."""

    def at_sites(weights: list[Array]) -> list[Array]:
        def one(inputs: list[Array]) -> list[Array]:
            return [site.formula(weights, inputs) for site in sites]

        return jax.vmap(one, axis_size=len(errors[0]))(inputs)

    if not sites:
        return jax.tree.map(jnp.zeros_like, weights)
    errors = [x.astype(site.value.dtype) for x, site in zip(errors, sites, strict=True)]
    return jax.linear_transpose(at_sites, weights)([stored(x) for x in errors])[0]
