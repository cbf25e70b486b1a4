"""Training by any searcher."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.limits import check_memory
from polytrain.core.population import fittest, unscored
from polytrain.core.protocols import (
    Plan,
    Problem,
    Report,
    Scored,
    Searcher,
    SearchState,
    Space,
    Tick,
    Trainer,
    rows_per_step,
)
from polytrain.core.trees import select
from polytrain.spaces import Weights
from polytrain.trainers.evaluator import score

MAX_GENES = 1 << 31  # population x genes
MAX_POPULATION = 1 << 16
_ARRAYS_HELD = 6  # of population x genes, at the peak
_ALL_ROWS_UP_TO = 32_768
_COPIED_BYTES = 1 << 32  # each device holds the data
_DIVERSITY_GENES = 16


class Memory(NamedTuple):
    search: SearchState
    best: Scored  # one row


class Search(Trainer):
    """A step is one generation of `searcher`, whose genes are the model's weights.

    On all rows, the solution is the best candidate ever scored. On mini-batches a score can be
    luck, so each generation scores the survivors again on its own batch, and the solution is the
    best of those.
    """

    searcher: Searcher

    def __check_init__(self) -> None:
        if not isinstance(self.searcher, Searcher):
            raise InputError(f"Search takes a searcher, such as PSO(), not {self.searcher!r}.")

    @property
    def columns(self) -> tuple[str, ...]:
        return ("diversity",)

    @property
    def reports_solution(self) -> bool:
        return True

    def weight_budget(self, rows: int, outputs: int) -> int:
        return 512

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        population, size = self.searcher.population, _space(problem).size
        most = min(MAX_GENES // size, MAX_POPULATION)
        if population > most:
            raise InputError(
                f"A population of {population:,} with {size:,} weights each is past the limit. "
                f"Use a population of at most {most:,}, a smaller model, or trainer='adam'."
            )
        needed = _ARRAYS_HELD * 4.0 * population * size
        check_memory(needed, "This population", population, "members", ", or a smaller model")
        auto = None if data.rows <= _ALL_ROWS_UP_TO else _ALL_ROWS_UP_TO // 4
        copies = max(_COPIED_BYTES // sum(x.nbytes for x in jax.tree.leaves(data)), 2)
        devices = min(jax.local_device_count(), max(population // 4, 1), copies)
        devices = 1 if problem.objective.calls_python else devices
        even = max(n for n in range(1, devices + 1) if population % n == 0)
        return Plan(
            batch_size=rows_per_step(batch_size, data.rows, auto),
            steps=1000,
            check_every=10,
            patience=30,
            devices=even if 2 * even > devices else devices,
        )

    def init(self, problem: Problem, key: Array) -> Memory:
        space = _space(problem)
        genes = space.sample(key, self.searcher.population)
        if problem.start is not None:
            first = jnp.arange(len(genes))[:, None] == 0
            genes = jnp.where(first, space.repair(space.encode(problem.start)), genes)
        return Memory(self.searcher.init(genes, space), unscored(genes[:1]))

    def step(
        self, state: Memory, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Memory, Report]:
        (search, best), space = state, _space(problem)
        asking, telling, scoring = jax.random.split(tick.key, 3)

        def scored(genes: Array) -> Scored:
            return Scored(genes, score(genes, problem, space, batch, scoring))

        evaluations = self.searcher.population
        if problem.noisy:
            search = search._replace(survivors=scored(search.survivors.genes))
            best = fittest(search.survivors)
            evaluations += len(search.survivors.scores)
        genes, search = self.searcher.ask(search, space, tick._replace(key=asking))
        asked = scored(problem.devices.by_rows(genes))
        search = self.searcher.tell(search, asked, space, tick._replace(key=telling))
        if not problem.noisy:
            champion = fittest(asked)
            best = select(champion.scores < best.scores, champion, best)
        diversity = _diversity(asked.genes, best.genes, space)
        return Memory(search, best), Report(best.scores[0], evaluations, evaluations, (diversity,))

    def solution(self, state: Memory, problem: Problem) -> Any:
        return _space(problem).decode(state.best.genes[0])


def _space(problem: Problem) -> Space:
    return Weights(problem.start) if problem.space is None else problem.space


def _diversity(genes: Array, best: Array, space: Space) -> Array:
    """The mean distance from the best, over some evenly spaced genes, in units of their scale."""
    stride = -(-space.size // _DIVERSITY_GENES)
    scale = space.scale[::stride]
    return jnp.mean(jnp.abs(genes[:, ::stride] - best[:, ::stride]) / jnp.where(scale, scale, 1))
