"""L-BFGS."""

from typing import Any, NamedTuple

import jax
import optax
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import check_count
from polytrain.core.limits import check_memory
from polytrain.core.protocols import (
    GRADIENT_PRICE,
    Offer,
    Plan,
    Problem,
    Report,
    Tick,
    Trainer,
    rows_per_step,
)
from polytrain.core.replay import with_fast_convolutions
from polytrain.trainers.gradient import check_step_memory


class Pairs(NamedTuple):
    weights: Array
    optimiser: Any


class LBFGS(Trainer):
    """Quasi-Newton steps from the last `memory` gradients, with a line search, on all rows."""

    memory: int = 10

    def __check_init__(self) -> None:
        check_count("memory", self.memory)

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset({Offer.GRADIENT})

    @property
    def reports_solution(self) -> bool:
        return True

    def weight_budget(self, rows: int, outputs: int) -> int:
        return min(max(rows * outputs, 64), 4000)

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        rows, size = rows_per_step(batch_size, data.rows, None), trees.count_weights(problem.start)
        check_memory(16.0 * (self.memory + 4) * size, "L-BFGS", size, "weights")
        check_step_memory(problem.start, rows or data.rows)
        return Plan(rows, steps=1000, check_every=5, patience=20)

    def init(self, problem: Problem, key: Array) -> Pairs:
        weights = trees.flatten(problem.start)
        return Pairs(weights, self._optax().init(weights))

    def step(
        self, state: Pairs, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Pairs, Report]:
        def loss(weights: Array) -> Array:
            model = trees.unflatten(weights, problem.start)
            return problem.objective.in_one_piece(model, batch, tick.key).astype(weights.dtype)

        def search(state: Pairs) -> tuple[Array, Pairs]:
            weights, memory = state
            if problem.noisy:  # what the last line search knew was of other rows
                value, gradient = jax.value_and_grad(loss)(weights)
            else:
                value, gradient = optax.value_and_grad_from_state(loss)(weights, state=memory)
            known = {"value": value, "grad": gradient, "value_fn": loss}
            update, memory = self._optax().update(gradient, memory, weights, **known)
            return value, Pairs(weights + update, memory)

        before, moved = with_fast_convolutions(search, problem.start)(state)
        after, tries = (
            optax.tree.get(moved.optimiser, x) for x in ("value", "num_linesearch_steps")
        )
        afresh = Pairs(state.weights, self._optax().init(state.weights))
        state = jax.lax.cond(after <= before, lambda: moved, lambda: trees.like(afresh, moved))
        value = jax.lax.select(after <= before, after, before)
        return state, Report(value, tries, GRADIENT_PRICE * (tries + problem.noisy))

    def solution(self, state: Pairs, problem: Problem) -> Any:
        return trees.unflatten(state.weights, problem.start)

    def _optax(self) -> optax.GradientTransformationExtraArgs:
        return optax.lbfgs(memory_size=self.memory)
