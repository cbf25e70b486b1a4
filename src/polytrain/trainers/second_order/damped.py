"""Levenberg-Marquardt, for squared error and, by Gauss-Newton, for cross-entropy."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_count, check_number, unknown
from polytrain.core.limits import check_memory
from polytrain.core.protocols import (
    GRADIENT_PRICE,
    JACOBIAN_ROW_PRICE,
    Offer,
    Plan,
    Problem,
    Report,
    Tick,
    Trainer,
    rows_per_step,
)
from polytrain.trainers.second_order.system import Factor, System, gauss_newton, summed

MAX_SYSTEM = 12_000  # the side of the matrix that is factorised
MAX_JACOBIAN = 1 << 28  # numbers, when the whole Jacobian has to be held
_STEP_FLOPS = 6e10  # what "auto" lets a step cost before it turns to mini-batches
_WORTH_THREADS = 2000  # a side
_PULLED_ROWS = 8192
_TRIES = 10
# As shares of the curvature's trace: the range of λ, and the least that float32 resolves.
_DAMPING_RANGE, _NARROWEST = (1e-18, 1e12), 1e-7
_CHOICES = {"scaling": ("identity", "diagonal"), "precision": ("auto", "float32", "float64")}


class Damped(NamedTuple):
    weights: Array
    damping: Array
    loss: Array  # of `weights`, on the latest batch
    slope: Array  # the length of the gradient before the latest step
    scales: Array  # of the damping: one for each weight, or 1
    trace: Array  # of the latest curvature
    penalty: Array  # ρ: the step lowers loss + ρ/2·‖weights‖²
    own: Any = None


class _Trial(NamedTuple):
    step: Array
    loss: Array
    cost: Array  # with the penalty


class LevenbergMarquardt(Trainer):
    """Solves (JᵀJ + λD)·h = −Jᵀr, and takes the step h if it lowers the loss.

    λ starts at `damping`. It is divided by `shrink` after a success, and multiplied by `grow`
    after a failure, which is then tried again with the same Jacobian. D is the "identity" or,
    with `scaling="diagonal"`, the largest that the diagonal of JᵀJ has been. Up to `corrections`
    more solves with the same matrix bend h along the valley, each while it lowers the loss.

    The run ends early at a loss of `goal`, a gradient as short as `min_gradient`, or λ past
    `max_damping`. With `precision="auto"` the matrix is in float64 whenever λ is too small for
    float32.
    """

    damping: float = 0.1
    shrink: float = 2.0
    grow: float = 4.0
    _: dataclasses.KW_ONLY
    scaling: str = "identity"
    corrections: int = 3
    precision: str = "auto"
    goal: float | None = None
    min_gradient: float | None = None
    max_damping: float | None = None

    undamped_first: ClassVar[bool] = False

    def __check_init__(self) -> None:
        check_number("damping", self.damping, ends="(]")
        check_number("shrink", self.shrink, 1)
        check_number("grow", self.grow, 1, ends="(]")
        check_count("corrections", self.corrections, 0)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(name, getattr(self, name), choices)
        for name, low in (("goal", -math.inf), ("min_gradient", 0), ("max_damping", 0)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low)

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset({Offer.RESIDUALS})

    @property
    def columns(self) -> tuple[str, ...]:
        return ("damping",)

    @property
    def reports_solution(self) -> bool:
        return True

    def weight_budget(self, rows: int, outputs: int) -> int:
        return min(max(rows * outputs // 2, 64), 1000)

    def halts(self, state: Damped) -> dict[str, Array]:
        halts = {}
        if self.goal is not None:
            halts["target"] = state.loss <= self.goal
        if self.min_gradient is not None:
            halts["min_gradient"] = state.slope <= self.min_gradient
        if self.max_damping is not None:
            most = jnp.minimum(self.max_damping, _range(state)[1])
            halts["max_damping"] = (state.damping >= most) & ~jnp.isnan(state.loss)
        return halts

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        size, per_row = trees.count_weights(problem.start), self.rows_of_jacobian(problem, data)
        auto = max(int(_STEP_FLOPS / (2 * size**2)), 16 * size) // per_row + 1
        rows = rows_per_step(batch_size, data.rows, auto)
        residuals, name = (rows or data.rows) * per_row, type(self).__name__
        if min(size, residuals) > MAX_SYSTEM or (residuals < size > MAX_JACOBIAN / residuals):
            raise InputError(
                f"{name} cannot hold a system of {size:,} weights and {residuals:,} residuals. "
                f"Use a model of at most {MAX_SYSTEM:,} weights, or trainer='adam'."
            )
        held = 5 * min(size, residuals) ** 2 + 2 * size * min(residuals, size)
        check_memory(8.0 * held, name, size, "weights", ", or trainer='adam'")
        threads = 1 if min(size, residuals) < _WORTH_THREADS else None
        return Plan(rows, steps=200, check_every=1, patience=20, blas_threads=threads)

    def init(self, problem: Problem, key: Array) -> Damped:
        weights = trees.flatten(problem.start)
        damping, slope, one, zero = jnp.array([self.damping, jnp.inf, 1, 0], weights.dtype)
        scales = jnp.zeros_like(weights) if self.scaling == "diagonal" else one
        return Damped(weights, damping, jnp.full((), jnp.nan, float), slope, scales, one, zero)

    def step(
        self, state: Damped, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Damped, Report]:
        model = self.solution(state, problem)
        scorer = problem.objective.on(model, batch, tick.key)
        system, passes = self.system(state, problem, batch, tick)
        loss = scorer(model).astype(state.loss.dtype)
        state = state._replace(loss=loss, scales=system.scales, trace=system.trace())
        state = self.weighed(state, system, problem, batch, tick)
        slope = jnp.linalg.norm(system.gradient() + state.penalty * state.weights)
        state, tries, corrections = self._descend(state, system, problem, batch, scorer)
        passes += 1 + tries + corrections * (GRADIENT_PRICE + 2)
        report = Report(state.loss, tries + corrections, passes, self.figures(state))
        return state._replace(slope=slope), report

    def solution(self, state: Damped, problem: Problem) -> Any:
        return trees.unflatten(state.weights, problem.start)

    def rows_of_jacobian(self, problem: Problem, batch: Batch) -> int:
        """For each example."""
        return problem.objective.residuals_per_row(problem.start, batch)

    def system(
        self, state: Damped, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[System, Any]:
        """The curvature and gradient at the state's weights, and their price in forward passes."""
        model, wide = self.solution(state, problem), self.wide(state, self.least_shift(state))
        system = gauss_newton(problem.objective, model, batch, state.scales, wide)
        return system, 1 + JACOBIAN_ROW_PRICE * self.rows_of_jacobian(problem, batch)

    def least_shift(self, state: Damped) -> Array:
        """The least that this step is expected to add to the diagonal."""
        return state.damping

    def wide(self, state: Damped, shift: Array) -> Any:
        """Whether a matrix with this added to its diagonal needs float64."""
        if self.precision != "auto":
            return self.precision == "float64"
        always = self.undamped_first or state.weights.dtype == np.float64
        return always or shift < _NARROWEST * state.trace

    def weighed(
        self, state: Damped, system: System, problem: Problem, batch: Batch, tick: Tick
    ) -> Damped:
        """The state with this step's penalty."""
        return state

    def figures(self, state: Damped) -> tuple[Array, ...]:
        return (state.damping,)

    def _descend(
        self, state: Damped, system: System, problem: Problem, batch: Batch, scorer: Callable
    ) -> tuple[Damped, Array, Array]:
        """Raise λ until a step succeeds. Also returns the numbers of tries and of corrections."""
        low, high = _range(state)
        before = _penalised(state, state.loss, state.weights)

        def attempt(
            carry: tuple[Damped, Array, Array, Array],
        ) -> tuple[Damped, Array, Array, Array]:
            now, _, tries, corrections = carry
            undamped = self.undamped_first & (tries == 0)
            shift = jnp.where(undamped, 0, now.damping) + state.penalty
            factor = system.factorised(shift, self.wide(state, shift))
            trial, count = self._corrected(state, factor, problem, batch, scorer)
            success = trial.cost < before  # not so for the NaN of a singular system
            rate = jnp.where(success, 1 / self.shrink, jnp.where(undamped, 1, self.grow))
            moved = now._replace(weights=state.weights - trial.step, loss=trial.loss)
            now = trees.select(success, moved, now)
            damping = jnp.clip(now.damping * rate, low, high).astype(now.damping.dtype)
            return now._replace(damping=damping), success, tries + 1, corrections + count

        def failing(carry: tuple[Damped, Array, Array, Array]) -> Array:
            now, success, tries, _ = carry
            return ~success & (tries < _TRIES) & ((tries == 0) | (now.damping < high))

        start = state, jnp.array(False), jnp.array(0), jnp.array(0)
        state, _, tries, corrections = jax.lax.while_loop(failing, attempt, start)
        return state, tries, corrections

    def _corrected(
        self, state: Damped, factor: Factor, problem: Problem, batch: Batch, scorer: Callable
    ) -> tuple[_Trial, Array]:
        """The best of the step and its corrections, and how many of those were scored.

        A correction solves the same system for the residuals at the end of the step (Fan, 2012).
        For a linear model it is zero.
        """
        model, weights = self.solution(state, problem), state.weights

        def remainder(step: Array) -> Array:
            moved = trees.unflatten(weights - step, model)
            pulled = summed(
                lambda chunk: problem.objective.pulled_back(model, moved, chunk),
                batch,
                _PULLED_ROWS,
            )
            return pulled - factor.shift * jnp.where(state.scales > 0, state.scales, 1) * step

        def solve(carry: tuple[_Trial, Array, Array]) -> tuple[_Trial, Array, Array]:
            best, _, count = carry
            extra = state.penalty * weights
            if self.corrections:
                extra += jax.lax.cond(count > 0, remainder, jnp.zeros_like, best.step)
            step = best.step + factor.solve(extra, count == 0)
            loss = scorer(trees.unflatten(weights - step, model)).astype(best.loss.dtype)
            trial = _Trial(step, loss, _penalised(state, loss, weights - step))
            better = trial.cost < best.cost
            return trees.select(better, trial, best), better, count + 1

        none = jnp.full_like(state.loss, jnp.inf)
        start = _Trial(jnp.zeros_like(weights), none, none), jnp.array(True), jnp.array(0)
        best, _, count = jax.lax.while_loop(
            lambda carry: carry[1] & (carry[2] <= self.corrections), solve, start
        )
        return best, count - 1


def _penalised(state: Damped, loss: Array, weights: Array) -> Array:
    return loss + jnp.where(state.penalty > 0, state.penalty / 2 * jnp.sum(weights**2), 0)


def _range(state: Damped) -> tuple[Array, Array]:
    trace = jnp.clip(jnp.nan_to_num(state.trace), 1e-12, 1e24)
    return trace * _DAMPING_RANGE[0], trace * _DAMPING_RANGE[1]
