"""Newton's method and Gauss-Newton. Each falls back on damping where its own step fails."""

import dataclasses
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import GRADIENT_PRICE, Offer, Plan, Problem, Tick, rows_per_step
from polytrain.trainers.second_order.damped import MAX_SYSTEM, Damped, LevenbergMarquardt
from polytrain.trainers.second_order.system import System

_BLOCK_FLOATS = 1 << 20
_NEWTON_ROWS = 4096


class GaussNewton(LevenbergMarquardt):
    """Solves JᵀJ·h = −Jᵀr. If that is singular, or h raises the loss, the step is LM's."""

    corrections: int = eqx.field(default=0, kw_only=True)

    undamped_first: ClassVar[bool] = True


class Newton(GaussNewton):
    """Solves H·h = −g with the exact Hessian. Where that fails to descend, H is damped as in LM."""

    def __check_init__(self) -> None:
        if self.corrections:
            raise InputError("Corrections need residuals, which Newton does not use. Use 'lm'.")

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset({Offer.GRADIENT})

    def weight_budget(self, rows: int, outputs: int) -> int:
        return min(super().weight_budget(rows, outputs), 300)

    def rows_of_jacobian(self, problem: Problem, batch: Batch) -> int:
        """The Hessian is as large as JᵀJ would be with this many."""
        return trees.count_weights(problem.start)

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        if (size := trees.count_weights(problem.start)) > MAX_SYSTEM:
            raise InputError(
                f"Newton cannot hold the Hessian of {size:,} weights. Use a model of at most "
                f"{MAX_SYSTEM:,} weights, or trainer='lbfgs'."
            )
        plan = super().plan(problem, data, None)
        rows = rows_per_step(batch_size, data.rows, max(_NEWTON_ROWS, 16 * size))
        return dataclasses.replace(plan, batch_size=rows)

    def system(
        self, state: Damped, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[System, Any]:
        def loss(weights: Array) -> Array:
            model = trees.unflatten(weights, problem.start)
            return problem.objective.in_one_piece(model, batch, tick.key)

        size = len(state.weights)
        gradient, times = jax.linearize(jax.grad(loss), state.weights)
        blocks = -(-size // max(_BLOCK_FLOATS // (batch.rows * size), 1))
        columns = jnp.arange(blocks * -(-size // blocks)).reshape(blocks, -1)
        column = jax.vmap(lambda i: times(jax.nn.one_hot(i, size, dtype=gradient.dtype)))
        hessian = jax.lax.map(column, columns).reshape(-1, size)[:size]
        return System.of(hessian, gradient, state.scales), GRADIENT_PRICE * (1 + 2 * size)
