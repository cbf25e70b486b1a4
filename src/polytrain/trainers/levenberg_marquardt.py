"""Levenberg-Marquardt, for squared error and, by Gauss-Newton, for cross-entropy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_number
from polytrain.core.limits import check_memory
from polytrain.core.protocols import (
    JACOBIAN_ROW_PRICE,
    Offer,
    Plan,
    Problem,
    Report,
    Tick,
    Trainer,
    rows_per_step,
)

MAX_SYSTEM = 12_000  # the side of the matrix that is factorised
MAX_JACOBIAN = 1 << 28  # numbers, when the whole Jacobian has to be held
_CHUNK_FLOATS = 1 << 21
_STEP_FLOPS = 6e10  # what "auto" lets a step cost before it turns to mini-batches
_TRIES = 10
_DAMPING_RANGE = (1e-12, 1e12)


class Damped(NamedTuple):
    weights: Array
    damping: Array
    loss: Array  # of `weights`, on the latest batch


class LevenbergMarquardt(Trainer):
    """Solves (JᵀJ + λI)·h = −Jᵀr, and takes the step h if it lowers the loss.

    λ starts at `damping`. It is divided by `shrink` after a success, and multiplied by `grow`
    after a failure, which is then tried again with the same Jacobian. With fewer residuals than
    weights, the equivalent system (JJᵀ + λI) is solved instead.
    """

    damping: float = 1.0
    shrink: float = 2.0
    grow: float = 4.0

    def __check_init__(self) -> None:
        check_number("damping", self.damping, ends="(]")
        check_number("shrink", self.shrink, 1)
        check_number("grow", self.grow, 1, ends="(]")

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

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        size = trees.count_weights(problem.start)
        per_row = problem.objective.residuals_per_row(problem.start, data)
        auto = max(int(_STEP_FLOPS / (2 * size**2)), 16 * size) // per_row + 1
        rows = rows_per_step(batch_size, data.rows, auto)
        residuals = (rows or data.rows) * per_row
        if min(size, residuals) > MAX_SYSTEM or (residuals < size > MAX_JACOBIAN / residuals):
            raise InputError(
                f"Levenberg-Marquardt cannot hold a system of {size:,} weights and {residuals:,} "
                f"residuals. Use a model of at most {MAX_SYSTEM:,} weights, or trainer='adam'."
            )
        held = 4 * min(size, residuals) ** 2 + 2 * size * min(residuals, size)
        check_memory(4.0 * held, "Levenberg-Marquardt", size, "weights", ", or trainer='adam'")
        return Plan(rows, steps=200, check_every=1, patience=20)

    def init(self, problem: Problem, key: Array) -> Damped:
        weights = trees.flatten(problem.start)
        return Damped(
            weights, jnp.asarray(self.damping, weights.dtype), jnp.full((), jnp.nan, float)
        )

    def step(
        self, state: Damped, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Damped, Report]:
        model = self.solution(state, problem)
        scorer = problem.objective.on(model, batch, tick.key)
        per_row = problem.objective.residuals_per_row(model, batch)
        few_residuals = batch.rows * per_row < len(state.weights)
        solve = (_in_sample_space if few_residuals else _in_weight_space)(problem, model, batch)
        before = scorer(model).astype(state.loss.dtype)

        def attempt(carry: tuple[Damped, Array]) -> tuple[Damped, Array]:
            (weights, damping, _), tries = carry
            moved = weights - solve(damping)  # NaN if the system is singular, which is a failure
            loss = scorer(trees.unflatten(moved, model)).astype(before.dtype)
            lower, higher = jnp.clip(
                jnp.stack([damping / self.shrink, damping * self.grow]), *_DAMPING_RANGE
            ).astype(damping.dtype)
            better, worse = Damped(moved, lower, loss), Damped(weights, higher, before)
            return trees.select(loss < before, better, worse), tries + 1

        def failing(carry: tuple[Damped, Array]) -> Array:
            (_, damping, loss), tries = carry
            return (
                ~(loss < before) & (tries < _TRIES) & ((tries == 0) | (damping < _DAMPING_RANGE[1]))
            )

        untried = state._replace(loss=before), jnp.array(0)
        state, tries = jax.lax.while_loop(failing, attempt, untried)
        passes = 2 + JACOBIAN_ROW_PRICE * per_row + tries
        return state, Report(state.loss, tries, passes, (state.damping,))

    def solution(self, state: Damped, problem: Problem) -> Any:
        return trees.unflatten(state.weights, problem.start)


def _in_weight_space(problem: Problem, model: Any, batch: Batch) -> Callable[[Array], Array]:
    """λ ↦ (JᵀJ + λI)⁻¹Jᵀr. J is never held whole: its products are summed over chunks of rows."""
    size = trees.count_weights(model)
    per_row = problem.objective.residuals_per_row(model, batch)
    chunks = -(-batch.rows // max(_CHUNK_FLOATS // (size * per_row), 1024 // per_row, 1))
    rows = -(-batch.rows // chunks)

    def add(i: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        index = i * rows + jnp.arange(rows)
        chunk = batch.take(jnp.minimum(index, batch.rows - 1))
        chunk = chunk._replace(weights=jnp.where(index < batch.rows, chunk.weights, 0))
        jacobian, residuals = problem.objective.linearise(model, chunk)
        # Made explicit, the transpose lets XLA use its fast matrix kernel.
        transposed = jax.lax.optimization_barrier(jacobian.T)
        return sums[0] + transposed @ jacobian, sums[1] + transposed @ residuals

    dtype = trees.flatten(model).dtype
    zeros = jnp.zeros((size, size), dtype), jnp.zeros(size, dtype)
    curvature, gradient = jax.lax.fori_loop(0, chunks, add, zeros)
    return lambda damping: _solve(curvature, damping, gradient)


def _in_sample_space(problem: Problem, model: Any, batch: Batch) -> Callable[[Array], Array]:
    """λ ↦ Jᵀ(JJᵀ + λI)⁻¹r, which is the same step."""
    jacobian, residuals = problem.objective.linearise(model, batch)
    gram = jacobian @ jacobian.T
    return lambda damping: _solve(gram, damping, residuals) @ jacobian


def _solve(matrix: Array, damping: Array, vector: Array) -> Array:
    damped = matrix + damping * jnp.eye(len(matrix), dtype=matrix.dtype)
    lower = jax.lax.linalg.cholesky(damped, symmetrize_input=False)
    return jax.scipy.linalg.cho_solve((lower, True), vector)
