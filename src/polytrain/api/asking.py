"""`polytrain.AskTell`."""

import os
from pathlib import Path
from typing import Any

import jax

from polytrain.api.calling import as_scores
from polytrain.api.minimum import Minimum, as_minimum, on_host, one_by_one
from polytrain.api.posing import Posed
from polytrain.core.batch import NO_DATA
from polytrain.core.errors import InputError, check_count
from polytrain.loop import Settings
from polytrain.loop.exchange import PythonStage
from polytrain.loop.ledger import Counts
from polytrain.objectives.function import Python
from polytrain.storage import archive
from polytrain.storage.trees import digest, fill, named_arrays
from polytrain.trainers.then import Slot

_KIND = "search"


class AskTell:
    """A search whose scores are measured elsewhere: `ask` for candidates, and `tell` their scores.

    The arguments are `minimize`'s, and with the same ones it asks for the same candidates.
    `objectives` is the number of scores that each has. With `checkpoint`, every `tell` is written
    to that file, and a new `AskTell` carries on from it.
    """

    def __init__(
        self,
        space: Any,
        searcher: Any = "auto",
        *,
        budget: int | None = None,
        x0: Any = None,
        seed: int = 0,
        objectives: int = 1,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        check_count("objectives", objectives)
        posed = Posed(space, searcher, budget, x0, seed)
        self._space, self._objectives, self._asked = posed.space, objectives, 0
        self._path = None if checkpoint is None else Path(checkpoint)
        with jax.enable_x64(True):
            trainer, problem = posed.pose(Python(None, objectives), posed.first()[0])
            stage = PythonStage(trainer, Slot(), problem, NO_DATA, Settings(seed=seed))
            self._solution = stage.open(None, Counts())[1]
            self._exchange, self._budget = stage.exchange, int(trainer.budget)
            self._identity = digest((trainer, problem, seed))
            if self._path and self._path.exists():
                self._restore(self._path)
            self._save()

    @property
    def best(self) -> Minimum:
        """The best of the candidates whose scores have been told."""
        return as_minimum(self._solution, self._space, stop_reason="budget" if self.done else None)

    @property
    def done(self) -> bool:
        """Whether the budget is spent."""
        return int(self._solution.evaluations) >= self._budget

    def ask(self, count: int | None = None) -> Any:
        """The candidates of this generation that have no score yet, or the first `count` of them.

        They are the rows of an array, or for `Mixed` a list of dicts. Asking again gives the same.
        """
        if count is not None:
            check_count("count", count)
        exchange = self._exchange
        self._asked = min(exchange.live - exchange.done, count or exchange.live)
        rows = slice(exchange.done, exchange.done + self._asked)
        return one_by_one(on_host(exchange.candidates, self._space.values, rows))

    def tell(self, scores: Any) -> None:
        """Give a score for each candidate of the last `ask`, in order. NaN marks a failure."""
        if not self._asked:
            raise InputError("No candidates are waiting for scores. Call ask() first.")
        told, exchange = (
            as_scores(scores, self._asked, self._objectives, "tell takes"),
            self._exchange,
        )
        exchange.scores[exchange.done : exchange.done + len(told)] = told
        exchange.done, self._asked = exchange.done + len(told), 0
        with jax.enable_x64(True):
            self._solution = exchange.settle()[0]
        self._save()

    def _save(self) -> None:
        if self._path:
            arrays = named_arrays((self._exchange.pending, self._solution), "state")
            archive.write(self._path, _KIND, {"identity": self._identity}, arrays)

    def _restore(self, path: Path) -> None:
        facts, arrays = archive.read(path, _KIND)
        if facts["identity"] != self._identity:
            raise InputError(
                f"The checkpoint {path} is of a search with another space, searcher, budget, start "
                "or seed. Use the same ones, or delete it to start afresh."
            )
        pending, self._solution = fill((self._exchange.pending, self._solution), arrays, "state")
        self._exchange.restore(pending)
