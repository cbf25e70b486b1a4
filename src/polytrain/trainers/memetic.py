"""Search with gradient steps on every candidate."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_count
from polytrain.core.protocols import Objective, Offer, Plan, Problem, Tick, Trainer
from polytrain.core.trees import like, select
from polytrain.trainers.first_order import adam
from polytrain.trainers.search import Search


class _AsScored(Objective):
    """Descends the very score that selects, with dropout off and statistics fixed."""

    objective: Objective

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return self.objective(candidate, batch, key)

    def linearise(self, candidate: Any, batch: Batch) -> tuple[Array, Array]:
        return self.objective.linearise(candidate, batch)

    @property
    def likelihood(self) -> bool:
        return self.objective.likelihood

    def pulled_back(self, candidate: Any, moved: Any, batch: Batch) -> Array:
        return self.objective.pulled_back(candidate, moved, batch)

    def residuals_per_row(self, candidate: Any, batch: Batch) -> int:
        return self.objective.residuals_per_row(candidate, batch)


class Memetic(Search):
    """Each candidate of `searcher` takes `local_steps` of the `local` trainer, and stays changed.

    `local` starts afresh for each, and sees the generation's rows.
    """

    local: Trainer = eqx.field(default_factory=lambda: adam(0.02), kw_only=True)
    local_steps: int = eqx.field(default=10, kw_only=True)

    def __check_init__(self) -> None:
        check_count("local_steps", self.local_steps)
        if self.over is not None:
            raise InputError("Memetic moves every weight. Keep layers out of it with Frozen.")
        if not isinstance(self.local, Trainer) or isinstance(self.local, Search):
            raise InputError(f"local must be a trainer such as Gradient, not {self.local!r}.")

    @property
    def needs(self) -> frozenset[Offer]:
        return self.local.needs

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        plan = super().plan(problem, data, batch_size)
        self.local.plan(problem, data, plan.batch_size)  # which refuses what is too large
        return dataclasses.replace(plan, steps=100, check_every=2, patience=20, devices=1)

    def refine(self, genes: Array, problem: Problem, batch: Batch, tick: Tick) -> tuple[Array, Any]:
        space, objective = self.space(problem), _AsScored(problem.objective)

        def descend(row: Array) -> tuple[Array, Array]:
            own = dataclasses.replace(problem, objective=objective, start=space.decode(row))

            def step(state: Any, key: Array) -> tuple[Any, Any]:
                new, report = self.local.step(state, own, batch, tick._replace(key=key))
                return like(new, state), report.passes

            keys = jax.random.split(tick.key, self.local_steps)
            state, passes = jax.lax.scan(step, self.local.init(own, tick.key), keys)
            return space.encode(self.local.solution(state, own)), passes.sum()

        refined, passes = jax.lax.map(descend, genes)
        return select(jnp.isfinite(refined).all(1), space.repair(refined), genes), passes.sum()
