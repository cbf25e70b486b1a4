"""Losses on the order in which a model puts the rows.

They are computed by NumPy, whose sort is several times faster than XLA's on a CPU.
"""

import abc
from typing import Any

import jax
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_number
from polytrain.objectives.custom import on_host
from polytrain.objectives.decisions import ClassLoss
from polytrain.objectives.targets import as_logits, count_classes, unless_nan


class Ranked(ClassLoss):
    """1 − a score that depends on no threshold."""

    @property
    def calls_python(self) -> bool:
        return True

    @property
    def ranks(self) -> bool:
        return True

    def check(self, rows: Batch, output: Any) -> None:
        if not np.ptp(rows.targets):
            raise InputError(
                "Rows can be ranked only if they hold two classes or more, and the training or "
                "validation rows hold one. Give more rows, or train without validation."
            )

    @abc.abstractmethod
    def score(self, logits: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float | None:
        """On the host. None if the rows lack the classes to rank."""

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        def shortfall(loss: Ranked, *arrays: np.ndarray) -> float:
            score = loss.score(*arrays)
            return 0.5 if score is None else 1 - score  # a mini-batch that tells nothing

        logits = jax.vmap(as_logits)(outputs)
        return unless_nan(outputs, on_host(shortfall, (), self, logits, targets, weights))


class AUCShortfall(Ranked):
    """1 − the area under the ROC curve; for more classes, the mean of each against the rest."""

    def score(self, logits: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float | None:
        if logits.shape[1] == 2:
            return _area(_margins(logits), truth == 1, weights)
        shares = logits - np.logaddexp.reduce(logits.astype(float), axis=1, keepdims=True)
        areas = [_area(column, truth == i, weights) for i, column in enumerate(shares.T)]
        known = [area for area in areas if area is not None]
        return float(np.mean(known)) if known else None


class PrecisionShortfall(Ranked):
    """1 − the best precision for class 1 at any threshold that finds `recall` of its rows."""

    recall: float = 0.8

    def __check_init__(self) -> None:
        check_number("recall", self.recall, 0, 1, "(]")

    def prepare(self, targets: Any, output: Any) -> Any:
        if (classes := count_classes(output)) != 2:
            raise InputError(f"Precision at a recall is for two classes, and there are {classes}.")
        return super().prepare(targets, output)

    def score(self, logits: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float | None:
        return self.best(logits, truth, weights)[0]

    def best(
        self, logits: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> tuple[float | None, float]:
        """The precision, and the threshold on the difference of the logits that gives it."""
        levels, yes, no = _from_the_top(_margins(logits), truth == 1, weights)
        if not yes[-1]:
            return None, 0.0
        first = np.searchsorted(yes, yes[-1] * self.recall * (1 - 1e-6))
        at = first + np.argmax(yes[first:] / (yes + no)[first:])
        below = levels[at + 1] if at + 1 < len(levels) else levels[at] - 1
        return float(yes[at] / (yes[at] + no[at])), float(levels[at] + below) / 2


def _margins(logits: np.ndarray) -> np.ndarray:
    return logits[:, 1] - logits[:, 0]


def _from_the_top(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> list[Any]:
    """Each distinct score, falling, with the weight of positives and negatives that reach it."""
    order = np.argsort(-scores)
    scores, weights = scores[order], weights[order].astype(float)
    ends = np.append(scores[1:] != scores[:-1], True)
    yes = weights * positive[order]
    return [x[ends] for x in (scores, np.cumsum(yes), np.cumsum(weights - yes))]


def _area(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float | None:
    _, yes, no = _from_the_top(scores, positive, weights)
    pairs = yes[-1] * no[-1]
    return float(np.trapezoid(np.append(0, yes), np.append(0, no)) / pairs) if pairs else None
