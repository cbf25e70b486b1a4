"""The loop: compiled chunks of steps and, between them, everything that is not arithmetic."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from polytrain.core.batch import NO_DATA, Batch
from polytrain.core.devices import Devices
from polytrain.core.errors import DivergedError
from polytrain.core.protocols import Problem, Trainer
from polytrain.core.random import key_words
from polytrain.loop import programs
from polytrain.loop.checkpoints import Checkpoints
from polytrain.loop.exchange import PythonStage
from polytrain.loop.history import COLUMNS, History
from polytrain.loop.interrupt import deferred_interrupt
from polytrain.loop.ledger import Ledger
from polytrain.loop.progress import progress_bar
from polytrain.loop.settings import Settings
from polytrain.loop.stage import Stage
from polytrain.loop.status import CUT_SHORT, Result, Status
from polytrain.objectives.function import Python
from polytrain.trainers.then import Then, stages

_BLOWN_UP = 10  # a final loss above this many times (1 + the first one) has diverged


def run(
    trainer: Trainer | Then,
    problem: Problem,
    data: Batch = NO_DATA,
    validation: Batch | None = None,
    settings: Settings | None = None,
) -> Result:
    """Train until a budget is spent, validation stops improving, or the user says so."""
    settings = settings or Settings()
    with deferred_interrupt() as pressed, progress_bar(settings.progress) as show:
        return _Run(trainer, problem, data, validation, settings, pressed, show).finish()


class _Run:
    def __init__(
        self,
        trainer: Trainer | Then,
        problem: Problem,
        data: Batch,
        validation: Batch | None,
        settings: Settings,
        pressed: threading.Event,
        show: Callable[[Status], None],
    ) -> None:
        self.origin = time.perf_counter()
        self.problem, self.settings, self.pressed, self.show = problem, settings, pressed, show
        kind = PythonStage if isinstance(problem.objective, Python) else Stage
        planned = (kind(*part, problem, data, settings) for part in stages(trainer))
        self.stages = [stage for stage in planned if not stage.idle]
        own = dict.fromkeys(name for stage in self.stages for name in stage.trainer.columns)
        smooth = ["smooth"] if self.stages[0].slot.smooth else []
        self.ledger = Ledger(History([*COLUMNS, *own, *smooth]), problem.start)
        self.checkpoints = Checkpoints(settings, (trainer, problem, data, validation))
        self.validated = validation is not None
        self.judged_on, self.judged_on_placed = data if validation is None else validation, False

    def finish(self) -> Result:
        ledger = self.ledger
        resumed = self.checkpoints.restore(ledger, self.stages)
        counts = ledger.counts
        self.resumed_from = counts.step
        self.origin -= counts.seconds
        for number in range(counts.stage, len(self.stages)):
            self.stage = stage = self.stages[number]
            if not resumed:
                if number and self.stages[number - 1].slot.smooth and not stage.slot.smooth:
                    self._rescore_best()
                counts.stage, counts.stale_looks, counts.halted = number, 0, None
                counts.stage_step, counts.stage_seconds = counts.step, counts.seconds
                ledger.state, ledger.solution = stage.open(ledger.start, counts)
            reason, resumed = self._train(stage), False
            if counts.step > counts.stage_step:
                self._conclude(stage, reason)
            ledger.start, ledger.state = ledger.best, None
            if reason in CUT_SHORT:
                break
        resumable = reason in CUT_SHORT and self.settings.memory is not None
        if not (counts.best_score < math.inf or resumable):
            raise self._diverged(stage, "no candidate had a finite loss")
        return self._result(reason)

    def _train(self, stage: Stage) -> str:
        counts = self.ledger.counts
        while not (reason := self._spent(stage)):
            failed = self._chunk(stage)
            if self.validated and stage.look_is_due(counts):
                self._look()
            reason = "error" if failed else self._tell_user(stage)
            self.checkpoints.save(
                self.ledger, now=bool(reason or self._spent(stage)), cut=bool(reason)
            )
            if reason:
                break
        return reason

    def _spent(self, stage: Stage) -> str | None:
        counts = self.ledger.counts
        if counts.halted:
            return counts.halted
        if counts.step >= stage.last_step:
            return "max_steps"
        if counts.step and counts.seconds >= stage.deadline:
            return "time_limit"
        if stage.patience is not None and counts.stale_looks >= stage.patience:
            return "early_stopping"
        return None

    def _chunk(self, stage: Stage) -> bool:
        """Take some steps. Returns whether the user's function failed, which a resume may mend."""
        ledger, counts, began = self.ledger, self.ledger.counts, self._clock()
        count = stage.chunk_size(counts, self.validated or self.settings.check_every is not None)
        ledger.state, ledger.solution, log, halted = stage.advance(ledger.state, counts, count)
        counts.halted = None if halted == "error" else halted
        if len(log):
            self._record(stage, log, began)
        return halted == "error"

    def _record(self, stage: Stage, log: np.ndarray, began: float) -> None:
        ledger, counts, count = self.ledger, self.ledger.counts, len(log)
        stage.seconds_per_step = (self._clock() - began) / count
        losses, evaluations, passes, *own = log.T
        columns = {
            "step": counts.step + np.arange(1, count + 1),
            "seconds": began + stage.seconds_per_step * np.arange(1, count + 1),
            "cost": counts.cost + stage.batch_rows * np.cumsum(passes),
            "loss": losses,
            "smooth": np.full(count, stage.slot.smooth),
            **dict(zip(stage.trainer.columns, own, strict=True)),
        }
        ledger.history.add(columns, thin=not self.validated, averaged=stage.noisy)
        if not counts.step:
            counts.first_loss = float(losses[0])
        counts.step, counts.cost = counts.step + count, float(columns["cost"][-1])
        counts.evaluations += int(evaluations.sum())
        counts.loss = float(losses[-1])
        # A trainer that reports its solution's score may still be waiting for a finite one.
        broken = np.isnan(losses) if stage.trainer.reports_solution else ~np.isfinite(losses)
        if broken.any():
            at = broken.argmax()
            if columns["step"][at] == 1:
                raise DivergedError(
                    f"The loss is {losses[0]} before any training. Check that the objective is "
                    "finite for these data and this model, and scale large inputs and targets."
                )
            raise self._diverged(stage, f"the loss was {losses[at]} at step {columns['step'][at]}")

    def _look(self) -> None:
        score = self._judge(self.ledger.solution)
        self.ledger.history.close(validation=score)
        self.ledger.counts.stale_looks += 1
        self._keep_if_best(score)

    def _conclude(self, stage: Stage, reason: str) -> None:
        """Weigh a stage's last model against the best so far, by validation or on all rows."""
        counts = self.ledger.counts
        if self.validated:
            if not stage.look_is_due(counts):
                self._look()
            # Validation may have caught a good model before the loss rose.
            final = min(counts.loss, counts.best_score)
        else:
            exact = stage.trainer.reports_solution and not stage.noisy
            final = counts.loss if exact else self._judge(self.ledger.solution)
            self.ledger.history.close(loss=final)
            self._keep_if_best(final)
        if stage.trainer.reports_solution or reason in CUT_SHORT:
            return
        if _blown_up(final, counts.first_loss):
            first = self._judge(self.ledger.start)  # the first batch may have been an easy one
            if _blown_up(final, first):
                raise self._diverged(stage, f"the loss went from {first:.3g} to {final:.3g}")

    def _rescore_best(self) -> None:
        """The best model of the smooth stand-in is the one to beat on the true objective."""
        score = self._judge(self.ledger.best)
        self.ledger.counts.best_score = math.inf if math.isnan(score) else score

    def _judge(self, candidate: Any) -> float:
        if not self.judged_on_placed:
            rows = self.judged_on.padded() if self.problem.objective.pads else self.judged_on
            self.judged_on, self.judged_on_placed = Devices().put(rows), True
        solution = Devices().put(candidate)
        key = key_words(self.settings.seed)
        return float(programs.judge(self.stage.objective, solution, self.judged_on, key))

    def _keep_if_best(self, score: float) -> None:
        ledger, counts = self.ledger, self.ledger.counts
        if ledger.best is None or score < counts.best_score:
            ledger.best, counts.best_step, counts.stale_looks = ledger.solution, counts.step, 0
            counts.best_score = math.inf if math.isnan(score) else score

    def _tell_user(self, stage: Stage) -> str | None:
        """Move the bar and call the callback. Returns the reason if the user wants to stop."""
        counts, (low, high, _), callback = self.ledger.counts, stage.slot, self.settings.callback
        seconds = self._clock()
        share = max(float(stage.progress(counts)), counts.evaluations / stage.most_evaluations)
        progress = low + (high - low) * share
        best = counts.best_score if self.validated and counts.best_step else math.nan
        status = Status(counts.step, seconds, progress, counts.loss, best, self.ledger.solution)
        self.show(status)
        try:
            if callback is not None and _is_true(callback(status)):
                return "callback"
        except KeyboardInterrupt:
            self.pressed.set()
        return "interrupted" if self.pressed.is_set() else None

    def _clock(self) -> float:
        self.ledger.counts.seconds = time.perf_counter() - self.origin
        return self.ledger.counts.seconds

    def _result(self, reason: str) -> Result:
        counts = self.ledger.counts
        self.ledger.history.close()
        return Result(
            model=Devices().put(self.ledger.best),
            history=self.ledger.history.columns(),
            evaluations=counts.evaluations,
            stop_reason=reason,
            steps=counts.step,
            best_step=counts.best_step,
            seconds=self._clock(),
            resumed_from=self.resumed_from,
        )

    def _diverged(self, stage: Stage, what: Any) -> DivergedError:
        error = DivergedError(f"Training diverged: {what}. {stage.trainer.remedy}")
        if self.ledger.counts.best_score < math.inf:
            error.result = self._result("diverged")
        return error


def _blown_up(final: float, first: float) -> bool:
    return not final <= _BLOWN_UP * (1 + abs(first))


def _is_true(answer: Any) -> bool:
    """A boolean of Python, NumPy or JAX. A count that `file.write` happens to return is not."""
    return answer is True or (getattr(answer, "dtype", None) == np.bool_ and bool(answer))
