"""The user's own `f(outputs, targets)` as a loss."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Var

from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer
from polytrain.objectives.losses import Loss

_NOT_JAX = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)


class Custom(Loss):
    """`function(outputs, targets)` gives a scalar or one value per example, to be minimised.

    It always sees a whole batch of real rows. A function that JAX cannot trace, such as plain
    NumPy, is called on the host, and so has no gradient.
    """

    function: Callable[..., Any]
    traceable: bool = eqx.field(static=True)
    differentiable: bool = eqx.field(static=True)
    shape_rank: int = eqx.field(static=True)  # 0 for a scalar, 1 for a value per example

    def __init__(self, function: Callable[..., Any], output: Any, targets: Any) -> None:
        """Find out what `function` offers from the shape of one output and a few targets."""
        rows = len(jax.tree.leaves(targets)[0]) if targets is not None else 7
        outputs = jax.tree.map(lambda x: np.zeros((rows, *x.shape), x.dtype), output)
        self.function = function
        try:
            shape = jax.eval_shape(lambda o, t: jnp.asarray(function(o, t)), outputs, targets).shape
            self.traceable, self.differentiable = True, _has_slope(function, outputs, targets)
        except _NOT_JAX:
            with np.errstate(all="ignore"):
                shape = np.shape(function(outputs, targets))
            self.traceable = self.differentiable = False
        if shape not in ((), (rows,), (rows, 1)):
            raise InputError(
                f"The objective must return a scalar or one value per example, but for {rows} rows "
                f"it returned shape {shape}. Its arguments had shapes "
                f"{jax.tree.map(np.shape, outputs)} and {jax.tree.map(np.shape, targets)}."
            )
        self.shape_rank = min(len(shape), 1)

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.GRADIENT} if self.differentiable else ())

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        if self.traceable:
            values = jnp.asarray(self.function(outputs, targets), weights.dtype)
        else:
            result = jax.ShapeDtypeStruct(weights.shape[: self.shape_rank], weights.dtype)

            def on_host(*arrays: Any) -> np.ndarray:
                value = self.function(*jax.tree.map(np.asarray, arrays))
                return np.asarray(value, result.dtype).reshape(result.shape)

            values = jax.pure_callback(on_host, result, outputs, targets, vmap_method="sequential")
        return jnp.sum(weights * values.ravel()) if self.shape_rank else values


def _has_slope(function: Callable[..., Any], outputs: Any, targets: Any) -> bool:
    """False when the derivative is zero by construction, as it is after an argmax or a sign."""

    def slope(direction: Any, outputs: Any, targets: Any) -> Array:
        def value(outputs: Any) -> Array:
            return jnp.asarray(function(outputs, targets), float)

        return jax.jvp(value, (outputs,), (direction,))[1]

    try:
        program = jax.make_jaxpr(slope)(outputs, outputs, targets).jaxpr
    except TypeError:  # a custom_vjp has no forward mode, but it does have a gradient
        return True
    except (ValueError, NotImplementedError):  # a callback, or an operation with no derivative
        return False
    reached = set(program.invars[: len(jax.tree.leaves(outputs))])
    for equation in program.eqns:
        if any(isinstance(v, Var) and v in reached for v in equation.invars):
            reached.update(equation.outvars)
    return any(isinstance(v, Var) and v in reached for v in program.outvars)
