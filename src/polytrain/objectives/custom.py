"""The user's own `f(outputs, targets)` as a loss."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Var

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer
from polytrain.core.seeds import generator
from polytrain.objectives.function import fingerprint
from polytrain.objectives.losses import Loss, stand_in_for

_PROBE_ROWS = 37  # unlike any usual number of outputs, so that a wrong axis shows


class Custom(Loss):
    """`function(outputs, targets)` gives a scalar or one value per example, to be minimised.

    It always sees a whole batch of real rows. A function that JAX cannot trace, such as plain
    NumPy, is called on the host, and so has no gradient.
    """

    function: Callable[..., Any]
    # A hash of what it computes, so that a changed global never meets a stale program.
    traced: str | None
    differentiable: bool = eqx.field(static=True)
    shape_rank: int = eqx.field(static=True)  # 0 for a scalar, 1 for a value per example
    stand_in: Loss | None

    def __init__(self, function: Callable[..., Any], output: Any, targets: Any) -> None:
        """Find out what `function` offers, from the shape of one output and the targets."""
        self.function, rows = function, _PROBE_ROWS
        few = jax.tree.map(lambda x: x[np.arange(rows) % len(x)], targets)
        outputs = jax.tree.map(lambda x: np.zeros((rows, *x.shape), x.dtype), output)
        try:
            program = _trace(function, outputs, few)
        except Exception:  # not JAX; if it is simply wrong, the call below says how
            program = None
        if program:
            _refuse_outer_product(function, outputs, few, program)
            shape, self.traced = program.out_avals[0].shape, fingerprint(program)
            self.differentiable = _has_slope(function, outputs, few)
        else:
            rows = len(jax.tree.leaves(targets)[0]) if targets is not None else rows
            draw = generator().normal
            outputs = jax.tree.map(lambda x: draw(size=(rows, *x.shape)).astype(x.dtype), output)
            shape, self.traced, self.differentiable = _try(function, outputs, targets), None, False
        if shape not in ((), (rows,), (rows, 1)):
            raise InputError(
                f"The objective must return a scalar or one value per example, but for {rows} rows "
                f"it returned shape {shape}. Its arguments had shapes "
                f"{jax.tree.map(np.shape, outputs)} and {jax.tree.map(np.shape, targets)}."
            )
        self.shape_rank = min(len(shape), 1)
        self.stand_in = None if self.differentiable else stand_in_for(output, targets)

    @property
    def offers(self) -> frozenset[Offer]:
        offered = {Offer.GRADIENT: self.differentiable, Offer.PER_EXAMPLE: self.shape_rank}
        return frozenset(offer for offer, holds in offered.items() if holds)

    @property
    def smooth(self) -> Loss | None:
        return self if self.differentiable else self.stand_in

    @property
    def calls_python(self) -> bool:
        return not self.traced

    def check(self, rows: Batch, output: Any) -> None:
        if not self.shape_rank and np.ptp(rows.weights):
            raise InputError(
                "Weights on rows or classes cannot be applied to an objective that returns a "
                "scalar. Make it return one value per example."
            )

    def each(self, outputs: Any, targets: Any) -> Array:
        """The function's own result, which is a scalar if that is all it gives."""
        shape = jax.tree.leaves(outputs)[0].shape[: self.shape_rank]
        if self.traced:
            return jnp.asarray(self.function(outputs, targets), float).reshape(shape)
        return on_host(self.function, shape, outputs, targets)

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        values = self.each(outputs, targets).astype(weights.dtype)
        return jnp.sum(weights * values) if self.shape_rank else values


def on_host(function: Callable[..., Any], shape: tuple[int, ...], *arguments: Any) -> Array:
    """The floats that a plain function gives for NumPy copies of `arguments`, inside a program."""
    result = jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(float))

    def call(*arrays: Any) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                values = function(*jax.tree.map(np.array, arrays))
        except ArithmeticError:  # as for the precision of a candidate that never says yes
            values = np.full(shape, np.nan)
        return np.asarray(values, result.dtype).reshape(shape)

    return jax.pure_callback(call, result, *arguments, vmap_method="sequential")


def _trace(function: Callable[..., Any], outputs: Any, targets: Any) -> Any:
    return jax.make_jaxpr(lambda o, t: jnp.asarray(function(o, t)))(outputs, targets)


def _try(function: Callable[..., Any], outputs: Any, targets: Any) -> tuple[int, ...]:
    """The shape that a plain function returns."""
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(outputs, jax.tree.map(np.copy, targets)), float).shape
    except Exception as error:
        raise InputError(
            "The objective is called as f(outputs, targets), with raw outputs of shape "
            f"{jax.tree.map(np.shape, outputs)} and targets of shape "
            f"{jax.tree.map(np.shape, targets)}, and it failed: {error!r}"
        ) from error


def _refuse_outer_product(function: Any, outputs: Any, targets: Any, program: Any) -> None:
    """`outputs - targets` with shapes (n, 1) and (n,) compares every row with every other."""
    square = f"[{_PROBE_ROWS},{_PROBE_ROWS}]"
    shapes = [getattr(x, "shape", None) for x in (outputs, targets)]
    if square not in str(program) or set(shapes) != {(_PROBE_ROWS, 1), (_PROBE_ROWS,)}:
        return
    try:
        meant = square in str(_trace(function, outputs, targets.reshape(outputs.shape)))
    except Exception:
        meant = True
    if not meant:
        raise InputError(
            "The objective broadcasts a column against a vector, and so compares every row with "
            "every other. Give the targets the outputs' shape, or ravel both in the objective."
        )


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
