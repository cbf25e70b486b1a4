"""Generations whose scores come from outside: the halves of a step, with Python between them."""

import dataclasses
import math
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.compiled import repeated
from polytrain.core.protocols import Problem, Scored, Tick
from polytrain.core.random import as_key
from polytrain.core.trees import like
from polytrain.loop import programs
from polytrain.loop.ledger import Counts
from polytrain.loop.packing import Packed
from polytrain.loop.stage import Advanced, Stage, reason
from polytrain.trainers.evaluator import cleaned
from polytrain.trainers.minimise import HALTS, Minimise
from polytrain.trainers.search import Memory

_LONGEST_WAIT = 0.25  # seconds in one generation before the loop gets a turn


class Round(NamedTuple):
    """A generation that has been proposed."""

    memory: Memory
    genes: Any
    number: Any  # −1 before the first


class Shown(NamedTuple):
    """What the host needs after a turn."""

    candidates: Any  # the new round's genes, decoded
    figures: Any  # the log of the round before, its halts, and how many rows now need scores
    solution: Any


class Pending(NamedTuple):
    """All that an `Exchange` has to remember."""

    round: Any
    shown: Any
    scores: Any
    done: Any  # how many of the scores are known


def _turn(told: tuple[Packed, Array], trainer: Minimise, problem: Problem, key: Any) -> Any:
    """Learn from one round's scores, and propose the next. Returns it, and what is `Shown`."""
    old, live, progress = told[0].unpacked(), told[1][-2].astype(int), told[1][-1]
    scores = told[1][:-2].reshape(-1, *problem.objective.shape)

    def tick(number: Array) -> Tick:
        return Tick(jax.random.fold_in(as_key(key), number), progress)

    def learn() -> tuple[Memory, Array]:
        asked = Scored(old.genes, cleaned(scores, live))
        new, report = trainer.learn(old.memory, problem, asked, live, tick(old.number))
        return like(new, old.memory), programs.log_row(report)

    blank = jnp.zeros(3 + len(trainer.columns))
    learned, row = jax.lax.cond(old.number >= 0, learn, lambda: (old.memory, blank))
    (genes, needed), memory = trainer.propose(learned, problem, tick(old.number + 1))
    new = like(Round(memory, genes, old.number + 1), old)
    figures = jnp.hstack([row, *trainer.halts(learned).values(), needed])
    candidates = jax.vmap(trainer.space(problem).decode)(new.genes)
    shown = Shown(candidates, figures, trainer.solution(learned, problem))
    return Packed.of(new, jnp).vector, Packed.of(shown, jnp)


class Exchange:
    """Hands out `candidates` and takes in their `scores`, a few at a time if need be.

    The first `done` scores are known, of the `live` that are needed. Use it in 64-bit mode.
    """

    def __init__(self, trainer: Minimise, problem: Problem, key: Any, memory: Memory) -> None:
        count, start = trainer.searcher.population, np.asarray(memory.best.genes)
        self._told = np.zeros(count * math.prod(problem.objective.shape) + 2)
        self.scores = self._told[:-2].reshape(count, *problem.objective.shape)
        first = Packed.of(Round(memory, start.repeat(count, 0), np.array(-1)), np)
        self._turn = repeated(_turn, (first, self._told), trainer, problem, key)
        round_, self._layout = self._turn(
            jax.device_put(first.vector, memory.spent.sharding), self._told
        )
        self._open(round_, np.asarray(self._layout.vector))

    @property
    def pending(self) -> Pending:
        return Pending(self._round, self._shown, self.scores.copy(), np.array(self.done))

    def restore(self, pending: Pending) -> None:
        self._open(pending.round, np.asarray(pending.shown))
        self.scores[:], self.done = pending.scores, int(pending.done)

    def settle(self, progress: float = 0.0) -> tuple[Any, list[float], str | None]:
        """The solution, the log and any halt, given the scores so far.

        Once all are known, the next round opens.
        """
        self._told[-2:] = self.done, progress
        round_, packed = self._turn(self._round, self._told)
        vector = np.asarray(packed.vector)
        shown = self._open(round_, vector) if self.done == self.live else packed.unpacked(vector)
        figures, end = shown.figures.tolist(), -1 - len(HALTS)
        return shown.solution, figures[:end], reason(dict(zip(HALTS, figures[end:-1], strict=True)))

    def _open(self, round_: Any, vector: np.ndarray) -> Shown:
        shown = self._layout.unpacked(vector)
        self._round, self._shown, self.candidates = round_, vector, shown.candidates
        self.live, self.done = int(shown.figures[-1]), 0
        return shown


class PythonStage(Stage):
    """A stage whose objective is `Python`. A step is a generation, or part of a slow one."""

    def open(self, start: Any, counts: Counts) -> tuple[Any, Any]:
        objective: Any = self._problem.objective
        if objective.measure:  # the programs never see the function, so all functions share them
            self._measure, blind = objective.measure, dataclasses.replace(objective, measure=None)
            self._problem = dataclasses.replace(self._problem, objective=blind)
        memory, solution = super().open(start, counts)
        trainer, problem, _ = self._placed
        self.exchange = Exchange(trainer, problem, self.devices.put(self._key), memory)
        return jax.device_put(self.exchange.pending, self.devices.mesh.devices[0]), solution

    def advance(self, state: Any, counts: Counts, count: int) -> Advanced:
        exchange, began = self.exchange, time.perf_counter()
        exchange.restore(state)
        deadline, rows = began + self.deadline - counts.seconds, []
        clocked = self.last_step == math.inf  # otherwise only the evaluations set the pace
        for progress in (clocked * self.progress(counts, np.arange(count))).tolist():
            first, until = exchange.done, min(time.perf_counter() + _LONGEST_WAIT, deadline)
            scores = exchange.scores[: exchange.live]
            exchange.done, failed = self._measure(exchange.candidates, scores, first, until)
            scored = exchange.done - first
            solution, row, halted = exchange.settle(progress)
            if scored:
                rows.append([row[0], scored, scored, *row[3:]])
            late = time.perf_counter() > min(began + 2 * _LONGEST_WAIT, deadline)
            if failed or halted or exchange.done or late:
                break
        return Advanced(exchange.pending, solution, np.array(rows), "error" if failed else halted)
