"""Search for the minimum of a function, within a budget of evaluations."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.devices import cache_floats
from polytrain.core.protocols import Plan, Problem, Report, Scored, Tick
from polytrain.search.pareto import dominates
from polytrain.trainers.search import Memory, Proposal, Search

HALTS = ("budget", "target")
MAX_BUDGET = 2_000_000_000  # evaluations are counted in 32 bits


class Found(NamedTuple):
    """The best candidate or, for several objectives, the survivors."""

    candidates: Any
    scores: Array
    on_front: Array
    evaluations: Array


class Minimise(Search):
    """`Search` from the genes `start`, until `budget` evaluations or a score of `target`.

    The last generation is cut short to fit the budget, and schedules follow it.
    """

    start: Any = eqx.field(kw_only=True)
    budget: Any = eqx.field(kw_only=True)  # an array, so that a new one needs no new program
    target: float = eqx.field(kw_only=True)

    def halts(self, state: Memory) -> dict[str, Array]:
        holds = state.spent >= self.budget, state.stall.record <= self.target
        return dict(zip(HALTS, holds, strict=True))

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        plan = super().plan(problem, data, batch_size)
        work = self.searcher.population * problem.objective.footprint(None, data)
        devices = plan.devices if work > 2 * cache_floats() else 1
        return dataclasses.replace(
            plan, steps=MAX_BUDGET, devices=devices, evaluations=int(self.budget)
        )

    def first_genes(self, problem: Problem) -> Array:
        return self.start

    def propose(self, state: Memory, problem: Problem, tick: Tick) -> tuple[Proposal, Memory]:
        (genes, live), new = super().propose(state, problem, self._paced(state, tick))
        live = jnp.minimum(len(genes) if live is None else live, self.budget - state.spent)
        return Proposal(genes, live), new

    def learn(
        self, state: Memory, problem: Problem, asked: Scored, live: Array | None, tick: Tick
    ) -> tuple[Memory, Report]:
        return super().learn(state, problem, asked, live, self._paced(state, tick))

    def solution(self, state: Memory, problem: Problem) -> Found:
        genes, scores = state.search.survivors if problem.objective.shape else state.best
        on_front = ~dominates(scores.reshape(len(scores), -1)).any(0)
        return Found(jax.vmap(self.space(problem).decode)(genes), scores, on_front, state.spent)

    def _paced(self, state: Memory, tick: Tick) -> Tick:
        return tick._replace(progress=jnp.maximum(tick.progress, state.spent / self.budget))
