"""Which rows train a model and which judge it: one division, or one for each member."""

import dataclasses
from typing import Any

import equinox as eqx
import numpy as np

from polytrain.api.inputs import as_batch
from polytrain.api.prediction import Predictor
from polytrain.api.training import supervised
from polytrain.models.ensemble import Ensemble
from polytrain.objectives import Loss
from polytrain.objectives.bags import Bags, dealt
from polytrain.trainers.bagged import bagged

Rows = tuple[np.ndarray, ...]  # inputs, targets and weights
_MOST_SCORED = 10_000


@dataclasses.dataclass(frozen=True)
class Holdout:
    """Training rows, and perhaps validation rows."""

    training: Rows
    validation: Rows | None

    @property
    def counts(self) -> dict[str, int]:
        held = len(self.validation[0]) if self.validation else 0
        return {"train": len(self.training[0]), "validation": held}

    def job(self, model: Any, loss: Loss, trainer: Any, seed: int) -> dict[str, Any]:
        """Arguments for `train`."""
        rows = {"data": self.training, "validation": self.validation}
        return rows | {"model": model, "objective": loss, "trainer": trainer}

    def outputs(self, model: Any) -> Rows:
        """The validation rows, or else the training rows, with outputs in place of inputs."""
        inputs, *rest = self.validation or self.training
        return Predictor(model)(inputs), *rest


@dataclasses.dataclass(frozen=True)
class Folds:
    """For each member of an ensemble, the numbers of its training and validation rows."""

    table: Rows
    kept: list[np.ndarray]
    aside: list[np.ndarray]

    @staticmethod
    def alike(rows: Holdout, members: int) -> "Folds":
        """Every member on the same division."""
        parts = zip(rows.training, rows.validation or (), strict=False)
        table = tuple(map(np.concatenate, parts)) or rows.training
        kept, aside = np.split(np.arange(len(table[0])), [rows.counts["train"]])
        return Folds(table, [kept] * members, [aside] * members)

    @property
    def counts(self) -> dict[str, int]:
        """Of the first member."""
        return {"train": len(self.kept[0]), "validation": len(self.aside[0])}

    def job(self, model: Ensemble, loss: Loss, trainer: Any, seed: int) -> dict[str, Any]:
        each, table = supervised(model, as_batch(self.table), loss)
        weights = self.table[2]
        return {
            "model": model.primed(*table),
            "objective": Bags(each, table.padded()),
            "trainer": bagged(trainer),
            "data": dealt(self.kept, weights, seed),
            "validation": dealt(self.aside, weights, seed) if len(self.aside[0]) else None,
        }

    def outputs(self, model: Ensemble) -> Rows:
        """Rows with the mean output of the members that did not train on them, if any did not."""
        unseen = np.zeros((len(self.table[0]), len(model)), bool)
        for member, rows in enumerate(self.aside):
            unseen[rows if len(rows) else slice(None), member] = True
        rows = np.flatnonzero(unseen.any(1))
        rows = rows[:: len(rows) // _MOST_SCORED + 1]
        inputs, *rest = (x[rows] for x in self.table)
        shares = unseen[rows] / unseen[rows].sum(1, keepdims=True)
        return np.einsum("rm,rmo->ro", shares, Predictor(_Apart(model))(inputs)), *rest


class _Apart(eqx.Module):
    ensemble: Ensemble

    def __call__(self, x: Any) -> Any:
        return self.ensemble.each(x)
