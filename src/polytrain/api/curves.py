"""`polytrain.curve_fit`."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from polytrain import loop
from polytrain.core.batch import NO_DATA
from polytrain.core.compiled import compiled
from polytrain.core.errors import InputError
from polytrain.core.protocols import Problem
from polytrain.objectives.curve import Curve, HostResiduals, Residuals, TracedResiduals
from polytrain.objectives.function import Traced
from polytrain.trainers import LevenbergMarquardt

_CAUTIOUS = 1e3  # a first λ under which no parameter leaps to where it no longer matters
_SINGULAR = 1e-10  # of the largest singular value, with the Jacobian's columns at length 1


@dataclasses.dataclass(frozen=True)
class CurveFit:
    """A fitted function. As in SciPy, it unpacks to `parameters, covariance`."""

    parameters: np.ndarray
    standard_errors: np.ndarray  # inf for a parameter that the data do not determine
    covariance: np.ndarray = dataclasses.field(repr=False)
    residual_sum: float  # of squares, each divided by sigma²
    degrees_of_freedom: int
    steps: int
    converged: bool

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.parameters, self.covariance))

    def __getitem__(self, index: int) -> np.ndarray:
        return tuple(self)[index]


def curve_fit(
    f: Callable[..., Any],
    x: Any,
    y: Any,
    p0: Any,
    sigma: Any = None,
    absolute_sigma: bool = False,
    *,
    max_steps: int = 2000,
) -> CurveFit:
    """Fit `f(x, *parameters)` to `y` by Levenberg-Marquardt, in float64.

    Args:
        f: Takes all of `x`, and the parameters one by one or as one vector, and returns values
            shaped like `y`. With `jax.numpy` its derivatives are exact; any other is differenced.
        x, y: Arrays of numbers. `x` may have any shape that `f` understands.
        p0: The parameters to start from.
        sigma: The standard deviation of each observation, or of all.
        absolute_sigma: Trust the size of `sigma`. Otherwise the residuals estimate the noise.
        max_steps: For each try. After this many it warns, and `converged` is False.
    """
    x, y, start = _numbers("x", x), _numbers("y", y), np.ravel(_numbers("p0", p0))
    sigma = _numbers("sigma", 1 if sigma is None else sigma)
    if sigma.shape not in ((), y.shape) or not (sigma > 0).all():
        raise InputError(f"sigma must be positive: one number, or an array of shape {y.shape}.")
    if not 0 < len(start) <= y.size:
        raise InputError(f"{y.size} observations cannot determine {len(start)} parameters.")
    with jax.enable_x64():
        objective = _objective(_curve(f, len(start)), x, y, start, 1 / sigma)
        fit = functools.partial(_fit, objective, start, absolute_sigma, max_steps)
        best, reason = fit(_CAUTIOUS, "diagonal")
        if reason != "interrupted" and not (best.converged and best.standard_errors.max() < np.inf):
            other, _ = fit(None, "identity")
            best = min(best, other, key=lambda x: x.residual_sum * (1 + 1e-9 * (not x.converged)))
    if not best.converged:
        warnings.warn(f"curve_fit had not converged after {best.steps:,} steps.", stacklevel=2)
    return best


def _fit(
    objective: Residuals, start: Any, absolute: bool, steps: int, damping: Any, scaling: str
) -> tuple[CurveFit, str]:
    """One try, and why it stopped. With no `damping`, it starts in proportion to the loss."""
    start = start / objective.unit
    if damping is None:
        damping = 1e-3 * float(np.sum(np.square(_linearised(objective, start)[1]))) or 1.0
    trainer = LevenbergMarquardt(damping, scaling=scaling, max_damping=1e300)
    run = loop.run(
        trainer, Problem(objective, start), settings=loop.Settings(steps, batch_size=None)
    )
    jacobian, residuals = map(np.asarray, _linearised(objective, run.model))
    spare, squares = len(residuals) - len(start), float(residuals @ residuals)
    noise = 1 if absolute else squares / spare if spare else np.inf
    covariance = _covariance(jacobian / objective.unit, noise)
    found = np.array(run.model) * objective.unit, np.sqrt(np.diag(covariance)), covariance
    converged = run.stop_reason == "max_damping"
    return CurveFit(*found, squares, spare, run.steps, converged), run.stop_reason


def _numbers(name: str, value: Any) -> np.ndarray:
    if value is None:
        raise InputError(f"curve_fit needs {name}.")
    try:
        if np.iscomplexobj(value):
            raise TypeError("they are complex")
        array = np.array(value, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Every value must be finite.")
    return array


def _curve(f: Any, count: int) -> Curve:
    if not callable(f):
        raise InputError(f"curve_fit takes a function first, not {f!r}.")
    for together, arguments in ((False, range(1 + count)), (True, range(2))):
        try:
            inspect.signature(f).bind(*arguments)
        except TypeError:
            continue
        return Curve(f, together)
    raise InputError(f"p0 has {count} parameters, which do not fit f{inspect.signature(f)}.")


def _objective(curve: Curve, x: Any, y: Any, start: np.ndarray, precision: Any) -> Residuals:
    try:
        program = jax.make_jaxpr(lambda p: jnp.asarray(curve(jnp.asarray(x), p), float).ravel())(
            start
        )
        traced = Traced(program)
    except Exception:  # not JAX; if it is simply wrong, the call below says how
        traced = None
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(curve(x.copy() if traced is None else jnp.asarray(x), start.copy()))
    except (IndexError, KeyError, TypeError, AttributeError) as error:
        form = "one vector" if curve.together else "numbers, one by one"
        raise InputError(
            f"f is called with x as an array of shape {x.shape} and the parameters as {form}, and "
            f"it failed: {error!r}"
        ) from error
    if values.squeeze().shape not in ((), y.squeeze().shape) or values.dtype.kind not in "biuf":
        raise InputError(f"f must return real numbers of y's shape {y.shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("f is not finite at p0. Start from other parameters.")
    unit = np.where(start, abs(start), 1)
    shared: tuple[Any, Any, Any] = y.ravel(), np.broadcast_to(precision, y.shape).ravel(), unit
    if traced is None or traced.calls_python:
        return HostResiduals(*shared, curve, x)
    return TracedResiduals(*shared, traced)


@compiled
def _linearised(objective: Residuals, parameters: Any) -> Any:
    return objective.linearise(parameters, NO_DATA)


def _covariance(jacobian: np.ndarray, noise: float) -> np.ndarray:
    """noise·(JᵀJ)⁻¹, from J itself, whose condition number is only the root of JᵀJ's."""
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths[lengths == 0] = 1
    _, values, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
    known = values > _SINGULAR * values[0]
    root = directions[known] / values[known, None] / lengths
    free = (np.abs(directions[~known]) > 1e-6).any(0) | np.isinf(noise)
    return np.where(free | free[:, None], np.inf, np.nan_to_num(noise, posinf=0) * root.T @ root)
