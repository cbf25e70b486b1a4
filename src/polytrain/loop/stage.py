"""One trainer's part of a run: its budget, and its chunks of compiled steps."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from polytrain.core.batch import Batch
from polytrain.core.compiled import floats_as_arrays
from polytrain.core.devices import Devices
from polytrain.core.protocols import Offer, Problem, Trainer
from polytrain.core.random import key_words
from polytrain.core.threads import blas_threads
from polytrain.loop import programs
from polytrain.loop.ledger import Counts
from polytrain.loop.order import Order
from polytrain.loop.settings import Settings
from polytrain.trainers.then import Slot

_CHUNK_SECONDS = 0.5
_LONGEST_CHUNK_SECONDS = 3.0
_CHUNK_STEPS = 1024
_CHUNK_ROW_NUMBERS = 1 << 16


class Advanced(NamedTuple):
    state: Any
    solution: Any
    log: np.ndarray  # a row of figures for each step taken
    halted: str | None  # the trainer's reason to stop


class Stage:
    """Made before anything is compiled, so that an impossible run fails at once."""

    def __init__(
        self,
        trainer: Trainer,
        slot: Slot,
        problem: Problem,
        data: Batch,
        settings: Settings,
    ) -> None:
        if slot.smooth:
            problem = dataclasses.replace(problem, objective=problem.objective.smoothed())
        trainer, self.objective = trainer.suited(problem), problem.objective
        plan = trainer.plan(problem, data, settings.batch_size)
        self.trainer, self.slot, self.settings = trainer, slot, settings
        self.batch_rows = plan.batch_size or data.rows
        self.check_every = settings.check_every or plan.check_every
        self.patience = plan.patience if isinstance(settings.patience, str) else settings.patience
        self.noisy, self.devices = plan.batch_size is not None, Devices(plan.devices, plan.stacked)
        self._problem, self._data, self._default_steps = problem, data, plan.steps
        self._capacity, self.most_evaluations = _CHUNK_STEPS, plan.evaluations
        self._blas_threads, self._enough = plan.blas_threads, plan.enough
        if self.noisy:
            self._capacity = min(max(_CHUNK_ROW_NUMBERS // self.batch_rows, 16), _CHUNK_STEPS)
        self.seconds_per_step, self.idle = math.inf, not plan.steps

    def open(self, start: Any, counts: Counts) -> tuple[Any, Any]:
        """Put the data on the devices, and return the trainer's first state and solution."""
        self._first, self._began = counts.stage_step, counts.stage_seconds
        self.last_step, self.deadline = self._ends()
        self._order = Order(self._data.rows, self.batch_rows, (self.settings.seed, counts.stage))
        self._key = key_words(self.settings.seed, counts.stage, 1)
        coverage = floats_as_arrays(self.batch_rows / self._data.rows)
        problem = dataclasses.replace(
            self._problem, start=start, noisy=self.noisy, devices=self.devices, coverage=coverage
        )
        # A gradient step on all rows may take batch statistics, which padding would skew.
        unseen = self.noisy or Offer.GRADIENT not in self.trainer.needs
        padded = self.noisy or (unseen and self.objective.pads)
        data = self._data.padded() if padded else self._data
        trainer, problem, data = self.devices.put((floats_as_arrays(self.trainer), problem, data))
        self._placed = trainer, problem, data
        return programs.begin(trainer, problem, key_words(self.settings.seed, counts.stage, 0))

    def _ends(self) -> tuple[float, float]:
        steps, limit, (low, high, _) = self.settings.steps, self.settings.time_limit, self.slot
        deadline = math.inf if limit is None else limit * high
        if steps is not None:
            return max(round(steps * high), 1), deadline
        if limit is not None and not self._enough:
            return math.inf, deadline
        share = 1 if high == 1 else high - low
        return self._first + max(round(self._default_steps * share), 1), deadline

    def progress(self, counts: Counts, ahead: Any = 0) -> Any:
        """The share of this stage's budget that is spent, `ahead` steps from now."""
        stepped = (counts.step + ahead - self._first) / (self.last_step - self._first)
        if self.settings.steps is not None or self.settings.time_limit is None:
            return stepped
        pace = self.seconds_per_step if self.seconds_per_step < math.inf else 0
        spent = counts.seconds + ahead * pace - self._began
        return np.clip(spent / max(self.deadline - self._began, 1e-9), stepped, 1)

    def look_is_due(self, counts: Counts) -> bool:
        return (counts.step - self._first) % self.check_every == 0

    def chunk_size(self, counts: Counts, stop_at_looks: bool) -> int:
        """As many steps as fit in a short while, the budget and the wait for the next look."""
        # Each call maps its scratch memory afresh, which slow, large steps need to share.
        seconds = min(max(_CHUNK_SECONDS, 16 * self.seconds_per_step), _LONGEST_CHUNK_SECONDS)
        seconds = min(seconds, self.deadline - counts.seconds)
        most = min(self._capacity, self.last_step - counts.step, seconds / self.seconds_per_step)
        if stop_at_looks:
            most = min(most, self.check_every - (counts.step - self._first) % self.check_every)
        return max(int(most), 1)

    def advance(self, state: Any, counts: Counts, count: int) -> Advanced:
        """Take `count` steps, or fewer if the trainer halts."""
        first, rows = counts.step - self._first, None
        real = jax.dtypes.canonicalize_dtype(float)
        if self.noisy:
            rows = np.zeros((self._capacity, self.batch_rows), np.int32)
            rows[:count] = self._order.batches(first, count)
        progress = self.progress(counts, np.arange(self._capacity)).astype(real)
        scale = real.type(self._data.rows / self.batch_rows)
        chunk = programs.Chunk(self._key, np.uint32(first), np.int32(count), progress, rows, scale)
        with blas_threads(self._blas_threads):
            state, solution, log, taken, halts = programs.advance(state, *self._placed, chunk)
            figures = np.asarray(log)[: int(taken)].astype(float)
        return Advanced(state, solution, figures, reason(halts))


def reason(halts: dict[str, Any]) -> str | None:
    """Of those that hold, the last by name: a target that was met matters more than a budget."""
    return max((name for name, holds in halts.items() if holds), default=None)
