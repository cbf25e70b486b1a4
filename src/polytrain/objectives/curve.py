"""The residuals of a user's parametric function, as an objective."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.protocols import Objective, Offer
from polytrain.objectives.function import Traced

_STEP = 6e-6  # the cube root of float64's rounding error, which suits central differences
_NEAR_ZERO = 1e-3


@dataclasses.dataclass(frozen=True)
class Curve:
    """`function(x, *parameters)`, or `function(x, parameters)` if they go `together`."""

    function: Callable[..., Any]
    together: bool

    def __call__(self, x: Any, parameters: Any) -> Any:
        return self.function(x, parameters) if self.together else self.function(x, *parameters)


class Residuals(Objective):
    """Half the sum of squares of (values − observed)·precision.

    A candidate is the parameters, each in its `unit`.
    """

    observed: Array
    precision: Array
    unit: Array

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.RESIDUALS})

    def values(self, parameters: Array) -> Array:
        raise NotImplementedError

    def derivatives(self, parameters: Array) -> Array:
        return jax.jacfwd(self.values)(parameters)

    def residuals(self, parameters: Array) -> Array:
        return (self.values(parameters) - self.observed) * self.precision

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return jnp.sum(self.residuals(candidate) ** 2) / 2

    def linearise(self, candidate: Any, batch: Batch) -> tuple[Array, Array]:
        return self.precision[:, None] * self.derivatives(candidate), self.residuals(candidate)

    def pulled_back(self, candidate: Any, moved: Any, batch: Batch) -> Array:
        return self.residuals(moved) * self.precision @ self.derivatives(candidate)

    def residuals_per_row(self, candidate: Any, batch: Batch) -> int:
        return len(self.observed)


class TracedResiduals(Residuals):
    """Of a JAX function, whose derivatives are exact."""

    traced: Traced

    def values(self, parameters: Array) -> Array:
        return self.traced.at(parameters * self.unit)

    def derivatives(self, parameters: Array) -> Array:
        # As at x = 0 in x**b, where the limit is 0 but the chain rule gives 0·∞.
        return jnp.nan_to_num(super().derivatives(parameters), posinf=0, neginf=0)


class HostResiduals(Residuals):
    """Of any other function, which is called in Python and differenced."""

    curve: Curve = eqx.field(static=True)
    x: Array

    def values(self, parameters: Array) -> Array:
        return self._at(parameters[None])[0]

    def derivatives(self, parameters: Array) -> Array:
        steps = _STEP * jnp.maximum(jnp.abs(parameters), _NEAR_ZERO)
        offsets = jnp.concatenate([jnp.zeros((1, len(steps))), jnp.diag(steps), -jnp.diag(steps)])
        middle, above, below = jnp.split(self._at(parameters + offsets), [1, 1 + len(steps)])
        sides = jnp.stack([above - middle, middle - below])  # one may be outside the domain
        return jnp.nan_to_num(jnp.nanmean(sides, 0)).T / steps

    def _at(self, rows: Array) -> Array:
        """Numbers cross as pairs of 32-bit words, because callbacks may run without float64."""
        curve, shape = self.curve, (len(rows), len(self.observed))

        def call(*words: Any) -> np.ndarray:
            x, rows = (np.array(pairs).view(float)[..., 0] for pairs in words)
            values = np.full(shape, np.nan)
            for value, row in zip(values, rows, strict=True):
                try:
                    with np.errstate(all="ignore"), jax.enable_x64():
                        value[:] = np.ravel(curve(x, row))
                except (ArithmeticError, ValueError):  # outside its domain, so the step fails
                    continue
            return values[..., None].view(np.uint32)

        words = (jax.lax.bitcast_convert_type(x, np.uint32) for x in (self.x, rows * self.unit))
        pairs = jax.pure_callback(call, jax.ShapeDtypeStruct((*shape, 2), np.uint32), *words)
        return jax.lax.bitcast_convert_type(pairs, np.float64)
