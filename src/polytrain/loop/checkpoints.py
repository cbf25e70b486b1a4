"""Writing a run down, and taking it up again."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import jax

from polytrain.core.errors import InputError
from polytrain.loop.ledger import Counts, Ledger
from polytrain.loop.settings import Settings
from polytrain.loop.stage import Stage
from polytrain.storage import archive
from polytrain.storage.trees import digest, fill, named_arrays

_KIND = "checkpoint"
_BINDING = ("steps", "time_limit", "seed", "batch_size", "check_every", "patience")


class Checkpoints:
    """The checkpoint file of one run. With no path in the settings, this does nothing."""

    def __init__(self, settings: Settings, inputs: tuple[Any, ...]) -> None:
        self._settings, self._saved_at = settings, -math.inf
        self._path = None if settings.checkpoint is None else Path(settings.checkpoint)
        if self._path is None:
            if settings.resume:
                raise InputError("resume=True needs the path of a checkpoint: pass checkpoint=.")
            return
        trainer, problem, *data = inputs
        self._identity = {
            "data": digest(data),
            "model or objective": digest(problem),
            "trainer": digest(trainer),
            **{name: str(getattr(settings, name)) for name in _BINDING},
        }
        if self._path.exists() and not settings.resume:
            raise InputError(
                f"The checkpoint {self._path} holds an earlier run. Resume that, or delete it."
            )

    def save(self, ledger: Ledger, now: bool) -> None:
        """Write the ledger if it is time to. The first call writes, to find a bad path early."""
        due = ledger.counts.seconds - self._saved_at >= self._settings.checkpoint_every
        if self._path is None or not (now or due):
            return
        history = ledger.history
        facts = {
            "identity": self._identity,
            "counts": dataclasses.asdict(ledger.counts),
            "open": [history.open_row, history.open_losses],
        }
        arrays = {"history": history.table()}
        for part in ("start", "state", "solution", "best"):
            arrays |= named_arrays(getattr(ledger, part), part)
        archive.write(self._path, _KIND, facts, arrays)
        self._saved_at = ledger.counts.seconds

    def restore(self, ledger: Ledger, stages: list[Stage]) -> bool:
        """Fill the ledger and open its stage, if there is a run to resume."""
        if self._path is None or not self._path.exists():
            return False
        facts, arrays = archive.read(self._path, _KIND)
        if other := [k for k, v in self._identity.items() if facts["identity"].get(k) != v]:
            raise InputError(
                f"The checkpoint {self._path} is of a run that differs in: {', '.join(other)}. "
                "Resume with the same data and settings, or delete it to start afresh."
            )
        ledger.counts = counts = Counts(**facts["counts"])
        ledger.history.blocks = [arrays["history"].copy()]
        ledger.history.open_row, ledger.history.open_losses = facts["open"]
        stage = stages[counts.stage]
        state, solution = stage.open(ledger.start, counts)
        if counts.stage:
            ledger.start = fill(solution, arrays, "start")
            stage.open(ledger.start, counts)
        saved = fill(state, arrays, "state")
        ledger.state = jax.device_put(saved, jax.tree.map(lambda x: x.sharding, state))
        ledger.solution = fill(solution, arrays, "solution")
        ledger.best = fill(solution, arrays, "best") if counts.best_step else None
        return True
