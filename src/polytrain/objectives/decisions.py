"""Losses on the class that a model chooses. None has a gradient."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer
from polytrain.objectives.losses import CrossEntropy, ExampleLoss, Loss
from polytrain.objectives.targets import (
    UNROLLED_CLASSES,
    as_labels,
    chosen,
    count_classes,
    unless_nan,
)


class ClassLoss(Loss):
    """A loss on class numbers, for which cross-entropy stands in."""

    task = "classification"

    @property
    def smooth(self) -> Loss:
        return CrossEntropy()

    @property
    def pads(self) -> bool:
        return True

    def prepare(self, targets: Any, output: Any) -> Any:
        return as_labels(targets, output)


class ErrorRate(ClassLoss, ExampleLoss):
    """1 − accuracy."""

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.PER_EXAMPLE})

    def example(self, output: Array, target: Array) -> Array:
        return unless_nan(output, (chosen(output) != target).astype(output.dtype))


def _as_matrix(costs: Any) -> np.ndarray | None:
    if costs is None:
        return None
    try:
        matrix = np.array(costs, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The costs must be a square matrix of numbers: {error}") from error
    if matrix.ndim != 2 or len(matrix) != len(matrix.T) or not (np.abs(matrix) < 1e30).all():
        raise InputError(f"The costs must be a square matrix of finite numbers, not {costs!r}.")
    if not np.ptp(matrix, axis=1).any():
        raise InputError("With these costs every prediction is as good as any other.")
    return matrix


class Cost(ClassLoss, ExampleLoss):
    """The mean of costs[true class, predicted class]. A gain is a negative cost."""

    costs: Any = eqx.field(default=None, converter=_as_matrix)

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.PER_EXAMPLE})

    def prepare(self, targets: Any, output: Any) -> Any:
        if self.costs is None:
            raise InputError(
                "The objective 'cost' needs its matrix: --costs FILE, costs= for a classifier, or "
                "pt.objectives.Cost(matrix)."
            )
        if len(self.costs) != (classes := count_classes(output)):
            raise InputError(
                f"The costs are for {len(self.costs)} classes, and there are {classes}."
            )
        return as_labels(targets, output)

    def example(self, output: Array, target: Array) -> Array:
        row = jnp.asarray(self.costs, output.dtype)[target]
        few = len(row) <= UNROLLED_CLASSES
        cost = jax.lax.select_n(chosen(output), *row) if few else row[chosen(output)]
        return unless_nan(output, cost)


class Counted(ClassLoss):
    """1 − a score that follows from three weights for each class."""

    @staticmethod
    @abc.abstractmethod
    def score(hits: Any, said: Any, true: Any, xp: Any) -> Any:
        """From the rows rightly put in each class, put in it, and in it. `xp` is a NumPy."""

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        count, said = count_classes(outputs[0]), jax.vmap(chosen)(outputs)

        def tally(classes: Array, weights: Array) -> Array:
            if count > UNROLLED_CLASSES:
                return jnp.bincount(classes, weights, length=count)
            return jnp.sum(jnp.where(classes == np.arange(count)[:, None], weights, 0), axis=1)

        hits = tally(targets, jnp.where(said == targets, weights, 0))
        score = self.score(hits, tally(said, weights), tally(targets, weights), jnp)
        return unless_nan(outputs, 1 - score)


class F1Shortfall(Counted):
    """1 − F1: that of class 1 when there are two classes, and the mean over classes otherwise."""

    @staticmethod
    def score(hits: Any, said: Any, true: Any, xp: Any) -> Any:
        first = 1 if len(hits) == 2 else 0
        return _mean_ratio(2 * hits[first:], (said + true)[first:], xp)


class BalancedErrorRate(Counted):
    """1 − balanced accuracy, which is the mean over classes of their recall."""

    @staticmethod
    def score(hits: Any, said: Any, true: Any, xp: Any) -> Any:
        return _mean_ratio(hits, true, xp)


class MCCShortfall(Counted):
    """1 − Matthews's correlation between the predicted and the true class."""

    @staticmethod
    def score(hits: Any, said: Any, true: Any, xp: Any) -> Any:
        spreads = xp.sum(said * (said.sum() - said)) * xp.sum(true * (true.sum() - true))
        covariance = xp.sum(hits * true.sum() - said * true)
        return xp.where(spreads > 0, covariance / xp.sqrt(xp.where(spreads > 0, spreads, 1)), 0)


def _mean_ratio(parts: Any, wholes: Any, xp: Any) -> Any:
    """Over the classes that occur."""
    return xp.sum(parts / xp.where(wholes > 0, wholes, 1)) / xp.maximum(xp.sum(wholes > 0), 1)
