"""Training by any searcher."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_count
from polytrain.core.limits import check_memory
from polytrain.core.population import first_row_is, fittest, total, unscored
from polytrain.core.protocols import (
    ORDER,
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
from polytrain.search.operators.edges import absent
from polytrain.search.restarts import Stall
from polytrain.spaces.parts import check_part, part_of
from polytrain.trainers.evaluator import score

MAX_GENES = 1 << 31  # population x genes
MAX_POPULATION = 1 << 16
_ARRAYS_HELD = 6  # of population x genes, at the peak
_ALL_ROWS_UP_TO = 32_768
_COPIED_BYTES = 1 << 32  # each device holds the data
_DIVERSITY_GENES = 16
_USUAL_POPULATION = 64  # a smaller one gets more generations by default


class Memory(NamedTuple):
    search: SearchState
    best: Scored  # one row
    stall: Stall
    spent: Array  # evaluations


class Proposal(NamedTuple):
    genes: Array
    live: Any  # how many of the rows need scores; None for all


class Search(Trainer):
    """A step is one generation of `searcher`, whose genes are the model's weights.

    On all rows, the solution is the best candidate ever scored. On mini-batches a score can be
    luck, so each generation scores the survivors again on its own batch, and the solution is the
    best of those. With `patience`, it stops after that many generations without a better score.

    `over` keeps the search to a part of a trained model: "last-layer", "biases", "output-biases",
    a number of random directions, or a function such as `lambda model: model.layers[0]`.
    """

    searcher: Searcher
    patience: int | None = None
    over: str | int | Callable[[Any], Any] | None = eqx.field(default=None, kw_only=True)

    def __check_init__(self) -> None:
        if not isinstance(self.searcher, Searcher):
            raise InputError(f"Search takes a searcher, such as PSO(), not {self.searcher!r}.")
        if self.patience is not None:
            check_count("patience", self.patience)
        check_part(self.over)

    def space(self, problem: Problem) -> Space:
        return part_of(problem.start, self.over) if problem.space is None else problem.space

    @property
    def columns(self) -> tuple[str, ...]:
        return ("diversity", *self.searcher.columns)

    @property
    def reports_solution(self) -> bool:
        return True

    def weight_budget(self, rows: int, outputs: int) -> int | None:
        return 512 if self.over is None else None

    def suited(self, problem: Problem) -> Self:
        objectives = math.prod(problem.objective.shape)
        return dataclasses.replace(
            self, searcher=self.searcher.suited(self.space(problem), objectives)
        )

    def halts(self, state: Memory) -> dict[str, Array]:
        return {} if self.patience is None else {"stagnation": state.stall.steps >= self.patience}

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        population, size = self.searcher.population, self.space(problem).size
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
        rows = rows_per_step(batch_size, data.rows, auto)
        longer = 1 if rows else max(_USUAL_POPULATION // population, 1)
        steps, check_every, patience = (1000, 10, 30) if self.over is None else (300, 5, 10)
        return Plan(
            batch_size=rows,
            steps=steps * longer,
            check_every=check_every * longer,
            patience=patience,
            devices=even if 2 * even > devices else devices,
        )

    def init(self, problem: Problem, key: Array) -> Memory:
        space = self.space(problem)
        genes = space.sample(key, self.searcher.population)
        if (start := self.first_genes(problem)) is not None:
            genes = first_row_is(space.repair(start.astype(genes.dtype)), genes)
        best = unscored(genes[:1], math.prod(problem.objective.shape))
        return Memory(self.searcher.init(genes, space), best, Stall.fresh(), jnp.array(0))

    def first_genes(self, problem: Problem) -> Array | None:
        return None if problem.start is None else self.space(problem).encode(problem.start)

    def step(
        self, state: Memory, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Memory, Report]:
        space, scoring, again = self.space(problem), tick.split(3)[2], 0
        if problem.noisy:
            genes = state.search.survivors.genes
            survivors = Scored(genes, score(genes, problem, space, batch, scoring.key))
            search, again = state.search._replace(survivors=survivors), len(genes)
            state = state._replace(search=search, best=fittest(survivors))
        (genes, live), state = self.propose(state, problem, tick)
        genes, passes = self.refine(problem.devices.by_rows(genes), problem, batch, scoring)
        asked = Scored(genes, score(genes, problem, space, batch, scoring.key, live))
        state, report = self.learn(state, problem, asked, live, tick)
        evaluations = report.evaluations + again
        return state, report._replace(evaluations=evaluations, passes=evaluations + passes)

    def propose(self, state: Memory, problem: Problem, tick: Tick) -> tuple[Proposal, Memory]:
        """The first half of a step."""
        genes, search = self.searcher.ask(state.search, self.space(problem), tick.split(3)[0])
        return Proposal(genes, self.searcher.live(search)), state._replace(search=search)

    def refine(self, genes: Array, problem: Problem, batch: Batch, tick: Tick) -> tuple[Array, Any]:
        """The genes to score in place of those proposed, and the passes that finding them took."""
        return genes, 0

    def learn(
        self, state: Memory, problem: Problem, asked: Scored, live: Array | None, tick: Tick
    ) -> tuple[Memory, Report]:
        """The second half of a step."""
        space, best = self.space(problem), state.best
        search = self.searcher.tell(state.search, asked, space, tick.split(3)[1])
        if not problem.noisy:
            champion = fittest(asked)
            best = select(total(champion.scores) < total(best.scores), champion, best)
        loss, count = total(best.scores)[0], len(asked.genes) if live is None else live
        own = _diversity(asked.genes, best.genes, space), *self.searcher.watch(search)
        state = Memory(search, best, state.stall.after(loss), state.spent + count)
        return state, Report(loss, count, count, own)

    def solution(self, state: Memory, problem: Problem) -> Any:
        return self.space(problem).decode(state.best.genes[0])


def _diversity(genes: Array, best: Array, space: Space) -> Array:
    """The mean distance from the best, over some evenly spaced genes, in units of their scale.

    For orderings it is the share of their edges that the best round trip does not have.
    """
    stride = -(-space.size // _DIVERSITY_GENES)
    if space.coding == ORDER:
        return jnp.mean(absent(genes[:, ::stride], jnp.roll(genes, 1, 1)[:, ::stride], best[0]))
    return jnp.mean(jnp.abs(genes[:, ::stride] - best[:, ::stride]) / space.unit[::stride])
