"""The residuals of a user's parametric function, as an objective."""

import dataclasses
import functools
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
_STEP_TRIES = 10


@dataclasses.dataclass(frozen=True)
class Curve:
    """`function(x, *parameters)`, or `function(x, parameters)` if they go `together`."""

    function: Callable[..., Any] = dataclasses.field(hash=False)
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
        return jnp.broadcast_to(self.traced.at(parameters * self.unit), self.observed.shape)

    def derivatives(self, parameters: Array) -> Array:
        # As at x = 0 in x**b, where the limit is 0 but the chain rule gives 0·∞.
        return jnp.nan_to_num(super().derivatives(parameters), posinf=0, neginf=0)


class HostResiduals(Residuals):
    """Of any other function, which is called in Python and differenced."""

    curve: Curve = eqx.field(static=True)
    x: Array

    def values(self, parameters: Array) -> Array:
        return self._called(_values, parameters, self.observed.shape)

    def derivatives(self, parameters: Array) -> Array:
        return (
            self._called(_differences, parameters, (len(self.observed), len(self.unit))) * self.unit
        )

    def _called(self, work: Callable[..., Any], parameters: Array, shape: tuple[int, ...]) -> Array:
        """Numbers cross as pairs of 32-bit words, because callbacks may run without float64."""
        curve = self.curve

        def call(*words: Any) -> np.ndarray:
            x, at = (np.array(pairs).view(float)[..., 0] for pairs in words)
            with np.errstate(all="ignore"), jax.enable_x64():
                result = work(functools.partial(curve, x), at, shape[0])
            return np.array(result, float)[..., None].view(np.uint32)

        words = (
            jax.lax.bitcast_convert_type(x, np.uint32) for x in (self.x, parameters * self.unit)
        )
        pairs = jax.pure_callback(call, jax.ShapeDtypeStruct((*shape, 2), np.uint32), *words)
        return jax.lax.bitcast_convert_type(pairs, np.float64)


def _values(function: Callable[[Any], Any], at: np.ndarray, count: int) -> np.ndarray:
    try:
        return np.full(count, np.ravel(function(at)), float)
    except (ArithmeticError, ValueError):  # outside its domain, so the step fails
        return np.full(count, np.nan)


def _differences(function: Callable[[Any], Any], at: np.ndarray, count: int) -> np.ndarray:
    """The Jacobian. A parameter's size says little of its scale, so each step is searched for.

    It shrinks while the function bends over it, and else grows while rounding hides the change.
    """
    middle = _values(function, at, count)
    rounding = np.finfo(float).eps * np.abs(middle).max()

    def column(direction: np.ndarray) -> np.ndarray:
        here = at @ direction
        step, shrunk = _STEP * (abs(here) or 1), False
        for _ in range(_STEP_TRIES):
            used = max((here + step) - here, np.spacing(abs(here)))
            above, below = (_values(function, at + x * direction, count) for x in (used, -used))
            change, bend = np.abs(above - below).max(), np.abs(above + below - 2 * middle).max()
            if not bend <= max(1e-4 * change, 1e3 * rounding):
                step, shrunk = used / 30, True
            elif shrunk or change > 1e8 * rounding:
                break
            else:
                step = used * 1000
        sides = np.ma.masked_invalid([above - middle, middle - below])  # one may have no value
        return sides.mean(0).filled(0) / used

    return np.column_stack([column(direction) for direction in np.eye(len(at))])
