"""A scikit-learn scorer as a loss. scikit-learn is imported only when one is used."""

import dataclasses
import functools
import inspect
import math
import re
import warnings
from typing import Any

import jax
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.data.targets import Classes, Target, Values
from polytrain.objectives.custom import on_host
from polytrain.objectives.losses import CrossEntropy, Loss, SquaredError
from polytrain.objectives.targets import as_logits, count_classes, unless_nan


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return get_scorer_names()


def is_scorer(objective: Any) -> bool:
    """Whether `make_scorer` made it, or it takes `(estimator, X, y)`. A bare metric is refused."""
    if str(getattr(objective, "__module__", "")).startswith("sklearn.metrics"):
        if name := getattr(objective, "__name__", None):
            raise InputError(
                f"{name} takes (y_true, y_pred), and an objective takes (outputs, targets) and is "
                f"minimised. Pass sklearn.metrics.make_scorer({name}), or a scorer's name."
            )
        return True
    parameters = (
        inspect.signature(objective).parameters.values() if inspect.isfunction(objective) else ()
    )
    return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters) == 3


def task_of(scorer: Any) -> str | None:
    """The task of one of scikit-learn's own metrics; None for the user's."""
    home = getattr(getattr(_named(scorer), "_score_func", None), "__module__", None) or ""
    if not home.startswith("sklearn.metrics"):
        return None
    return Values.task if home.endswith("_regression") else Classes.task


def _named(scorer: Any) -> Any:
    from sklearn.metrics import get_scorer

    return get_scorer(scorer)


@dataclasses.dataclass(frozen=True)
class _Judge:
    """Equal ones share a compiled program."""

    scorer: Any
    meaning: str  # of the outputs: the target, spelled out
    target: Target = dataclasses.field(compare=False)

    @functools.cached_property
    def _function(self) -> Any:
        return _named(self.scorer)

    def __call__(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        from sklearn import config_context

        target = self.target
        if isinstance(target, Classes):
            truth, view = target.labels[targets], _views()[0](target)
        else:
            view = _views()[1](target)
            truth = view.predict(targets)
        weighted = {"sample_weight": weights / weights.mean()} if np.ptp(weights) else {}
        with config_context(skip_parameter_validation=True), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # most candidates are poor, and some ill-defined
            return -float(self._function(view, outputs, truth, **weighted))

    def or_nan(self, *arrays: np.ndarray) -> float:
        """A candidate that the metric refuses, as a logarithm does a negative value, has lost."""
        try:
            return self(*arrays)
        except ValueError:
            return math.nan


class Scorer(Loss):
    """Minus what `scorer`, a scikit-learn scorer or its name, gives for the model.

    It sees the labels or the units of `target`. A name sees class numbers, so that class 1 is the
    positive one whatever it is called.
    """

    judge: _Judge
    text: str  # tells a checkpoint's scorer from another

    def __init__(self, scorer: Any, target: Target) -> None:
        if isinstance(scorer, str) and isinstance(target, Classes):
            target = Classes(target.names, np.arange(target.outputs))
        meaning = str([np.asarray(x).tolist() for x in vars(target).values()])
        self.judge = _Judge(scorer, meaning, target)
        self.text = re.sub("0x[0-9a-f]+", "", f"{scorer} {meaning}")

    @staticmethod
    def on_raw(scorer: Any, output: Any, labels: bool) -> "Scorer":
        """For bare outputs and targets. `labels` says if the targets look like class numbers."""
        if (task_of(scorer) or (Classes.task if labels else Values.task)) == Classes.task:
            return Scorer(scorer, Classes([], np.arange(count_classes(output))))
        return Scorer(scorer, Values([], output.size == 1, np.zeros(1), np.ones(1)))

    @property
    def smooth(self) -> Loss:
        return CrossEntropy() if isinstance(self.judge.target, Classes) else SquaredError()

    @property
    def calls_python(self) -> bool:
        return True

    @property
    def ranks(self) -> bool:
        return getattr(_named(self.judge.scorer), "_response_method", "predict") != "predict"

    def prepare(self, targets: Any, output: Any) -> Any:
        return self.smooth.prepare(targets, output)

    def check(self, rows: Batch, output: Any) -> None:
        flat, hint = rows.targets.reshape(rows.rows, -1), ""
        if isinstance(self.judge.target, Classes):
            sound = np.array(flat == np.arange(count_classes(output)), float)
            hint = "" if sound.any(0).all() else " The training or validation rows lack a class."
        else:
            sound = (flat + flat.mean(0)) / 2
        try:
            outcome: Any = self.judge(sound, rows.targets, rows.weights)
        except Exception as error:
            outcome = error
        if isinstance(outcome, Exception) or math.isnan(outcome):
            raise InputError(f"The scorer {self.judge.scorer!r} failed with {outcome!r}.{hint}")

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        if isinstance(self.judge.target, Classes):
            outputs = jax.vmap(as_logits)(outputs)
        flat = outputs.reshape(len(outputs), -1)
        return unless_nan(outputs, on_host(self.judge.or_nan, (), flat, targets, weights))


@functools.cache
def _views() -> tuple[type, type]:
    """A classifier and a regressor whose `X` is a model's raw outputs."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Classifier(ClassifierMixin, BaseEstimator):
        def __init__(self, target: Classes) -> None:
            self.target, self.classes_ = target, target.labels

        def predict(self, outputs: np.ndarray) -> np.ndarray:
            return self.classes_[outputs.argmax(axis=1)]

        def predict_proba(self, outputs: np.ndarray) -> np.ndarray:
            return self.target.decode(outputs)

        def decision_function(self, outputs: np.ndarray) -> np.ndarray:
            two = len(self.classes_) == 2
            return outputs[:, 1] - outputs[:, 0] if two else self.predict_proba(outputs)

    class Regressor(RegressorMixin, BaseEstimator):
        def __init__(self, target: Values) -> None:
            self.target = target

        def predict(self, outputs: np.ndarray) -> np.ndarray:
            values = self.target.decode(outputs.reshape(len(outputs), -1))
            return values[:, 0] if self.target.flat else values

    return Classifier, Regressor
