"""The scikit-learn estimators."""

import dataclasses
import numbers
import os
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from polytrain.api.pruning import Pruned
from polytrain.core.errors import InputError
from polytrain.data import frames
from polytrain.data.examples import Examples
from polytrain.data.features import Features
from polytrain.data.kinds import Typed, interpret
from polytrain.data.table import Table
from polytrain.data.targets import Classes, Target, Values
from polytrain.data.weights import as_weights
from polytrain.estimators import fitting, model_file
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.pruning import prune_pipeline
from polytrain.estimators.recipe import Choices, Recipe

_GAPS = ("None", "nan", "<NA>")


class _Neural(Choices, BaseEstimator):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Fit to the rows of `X`. `X_val` and `y_val` take the place of `validation_fraction`."""
        if y is None or (X_val is None) != (y_val is None):
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "X_val and y_val go together."
            )
        frame = frames.from_frame(X)
        table = frame if frame and frame.rows and frame.columns else self._from_array(X, None)
        columns, named = list(table.columns), _has_names(X)
        target = self._target(y)

        def examples(inputs: Typed, y: Any, weights: Any = None) -> Examples:
            check_consistent_length(range(inputs.table.rows), truth := self._truth(y, target))
            return Examples(inputs, target, truth, as_weights(weights, len(truth)))

        def validation(features: Features) -> Examples:
            return examples(Typed(features.read(self._table(X_val, columns, named)), {}, []), y_val)

        recipe = Recipe(**self.get_params(deep=False) | {"random_state": self._seed()})
        rows = examples(interpret(table), y, sample_weight)
        given = None if X_val is None else validation
        self._adopt(fitting.fit(rows, columns, recipe, given, named=named))
        if self.stop_reason_ == "interrupted":
            warnings.warn("Training was interrupted; the best model so far is kept.", stacklevel=2)
        return self

    def prune(
        self, X: Any, y: Any, over: str = "features", objective: Any = "auto", **limits: Any
    ) -> list[Pruned]:
        """`polytrain.prune` for the fitted model. Each point's `model` is a fitted estimator.

        A feature is a column of `X`, and `kept` holds their names.
        """
        check_is_fitted(self)
        old = self._pipeline
        table = old.features.read(self._table(X, old.columns, old.named))
        check_consistent_length(range(table.rows), truth := self._truth(y, old.target))
        return [
            dataclasses.replace(point, model=clone(self)._adopt(point.model))
            for point in prune_pipeline(old, table, truth, over, objective, **limits)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `polytrain.load` and the commands read."""
        check_is_fitted(self)
        model_file.save(self._pipeline, path)

    def _adopt(self, pipeline: Pipeline) -> Self:
        self._pipeline, self.model_, self.history_ = pipeline, pipeline.model, pipeline.history
        self.n_steps_, self.stop_reason_ = pipeline.run["steps"], pipeline.run["stop_reason"]
        self.choice_ = pipeline.run.get("choice")
        self.notes_, self.n_features_in_ = pipeline.run["notes"], len(pipeline.columns)
        if pipeline.named:
            self.feature_names_in_ = np.array(pipeline.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if isinstance(pipeline.target, Classes):
            self.classes_ = pipeline.target.labels
        return self

    def _predict(self, X: Any) -> np.ndarray:
        if not hasattr(self, "_pipeline"):
            check_is_fitted(self)
        pipeline = self._pipeline
        if (quick := pipeline.predict_matrix(X)) is not None:
            return quick
        return pipeline.predict(self._table(X, pipeline.columns, pipeline.named))

    def _table(self, X: Any, columns: list[str], named: bool) -> Table:
        """New rows. Columns match by name where both sides have names, and else by position."""
        if (table := frames.from_frame(X)) is None:
            return self._from_array(X, columns)
        if named and _has_names(X):
            return table
        self._check_width(len(table.columns), columns)
        return table.holding(dict(zip(columns, table.columns.values(), strict=True)))

    def _from_array(self, X: Any, columns: list[str] | None) -> Table:
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"):
            X = np.ma.filled(X.astype(object), np.nan) if np.ma.isMaskedArray(X) else X
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        columns = columns or [f"x{i}" for i in range(X.shape[1])]
        self._check_width(X.shape[1], columns)
        return frames.from_matrix(X, columns)

    def _check_width(self, width: int, columns: list[str]) -> None:
        if width != len(columns):
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting {len(columns)} "
                "features as input."
            )

    def _seed(self) -> int:
        if self.random_state is None:  # fresh entropy; NumPy's global generator is left alone
            return int(np.random.default_rng().integers(2**31))
        if isinstance(self.random_state, numbers.Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _target(self, y: Any) -> Target:
        raise NotImplementedError

    def _truth(self, y: Any, target: Any) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class NeuralClassifier(ClassifierMixin, _Neural):
    """A neural classifier for arrays and data frames, trained by any trainer.

    Columns may hold numbers, text, dates and gaps. Labels may be of any one type.

    Args:
        model: A registered name. "auto" is an ensemble that suits the data or, once you set a
            trainer, an objective without a gradient or any setting of theirs, an MLP.
        hidden, activation, dropout, batch_norm: The model's settings. None suits the trainer.
        trainer: A name, a trainer or a searcher. "auto" suits the ensemble. For other models it is
            Adam, "refine" if the objective has no gradient, or else one that only runs forwards.
        objective: A name, a scikit-learn scorer, or `f(logits, class_numbers)` to minimise. "auto"
            is cross-entropy.
        learning_rate, options: Settings of the named trainer, objective or model, as in
            `options={"population": 200, "recall": 0.9}`.
        batch_size: Rows per step; None for all of them; "auto" to suit the trainer.
        max_steps, time_limit: The budget, in steps and in seconds. With neither, the trainer's own.
        validation_fraction: The share of rows set aside to choose the best step and stop early,
            unless that makes fewer than 10 rows. 0 or None trains on all rows. Each member of an
            ensemble sets aside other rows.
        patience: Looks at the validation rows without improvement before stopping.
        class_weight: "balanced", or a mapping from labels to weights.
        costs: `costs[true][predicted]`, whose mean is then the objective: a matrix in the order of
            `classes_`, or a pandas frame or nested dict with the labels.
        callback: Gets a `Status` between chunks of steps. Returning True stops the fit.
        verbose: Show a progress bar.
        random_state: A seed, for a fit that repeats.

    Attributes:
        classes_, n_features_in_, feature_names_in_: As in scikit-learn.
        model_: The trained Equinox module, which takes preprocessed inputs.
        history_: Arrays by name: step, seconds, cost, loss, validation and the trainer's own.
        n_steps_, stop_reason_: How long training ran, and why it ended.
        choice_: What the default chose, and why; None for any other model.
        notes_: Which columns were left out, and why.
    """

    class_weight: Any = None
    costs: Any = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label for each row."""
        likeliest = self._predict(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _target(self, y: Any) -> Target:
        names, y = _names(y, 1), column_or_1d(_unmasked(y), warn=True)
        if y.dtype == object:
            gaps = np.array([not isinstance(x, str) and str(x) in _GAPS for x in y.tolist()])
            if gaps.any() or len({isinstance(x, str) for x in y.tolist()}) > 1:
                raise InputError(
                    "y has gaps, or mixes text with numbers. Drop or relabel those rows."
                )
        elif y.dtype.kind == "f" and len(np.unique(check_array(y, ensure_2d=False))) > 2:
            check_classification_targets(y)  # refuses a continuous target
        if len(labels := np.unique(y)) < 2:
            raise InputError("y has only one class. A classifier needs at least two.")
        return Classes(names, labels)

    def _truth(self, y: Any, target: Classes) -> np.ndarray:
        y = np.ravel(np.asarray(_unmasked(y)))
        if not np.isin(y, target.labels).all():
            raise InputError("y_val, or the y to prune on, has labels that were not in training.")
        return np.searchsorted(target.labels, y)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class NeuralRegressor(RegressorMixin, _Neural):
    """A neural regressor for one target or several, trained by any trainer.

    It takes the arguments of `NeuralClassifier`, less `class_weight` and `costs`.
    `objective="auto"` is the mean squared error. "mse" and "mae", and so `history_`, are in
    standard deviations of each target. A scorer, or a function `f(predictions, targets)`, gets both
    in the units and shape of `y`.
    """

    def predict(self, X: Any) -> np.ndarray:
        """The predicted values, shaped as `y` was."""
        values, target = self._predict(X), self._pipeline.target
        return values[:, 0] if isinstance(target, Values) and target.flat else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds, each shaped as `predict`'s result.

        About `coverage` of new rows like the training rows fall between them. The width comes from
        the errors on validation rows, and is the same for every row.
        """
        values, target = self.predict(X), self._pipeline.target
        assert isinstance(target, Values)
        return values - target.half_widths(coverage), values + target.half_widths(coverage)

    def _target(self, y: Any) -> Target:
        shape = np.asarray(y).shape
        return Values(_names(y, shape[1] if len(shape) > 1 else 1), flat=len(shape) == 1)

    def _truth(self, y: Any, target: Values) -> np.ndarray:
        if set(target.names) == set(getattr(y, "columns", ())):
            y = y[target.names]
        y = check_array(y, dtype=float, ensure_2d=False, input_name="y", estimator=self)
        if y.size != len(y) * target.outputs:
            raise InputError(
                f"y_val must have {target.outputs} columns like y, not shape {y.shape}."
            )
        return y.reshape(len(y), target.outputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def load(path: str | os.PathLike[str]) -> NeuralClassifier | NeuralRegressor:
    """The estimator in a model file. No code in the file is run."""
    pipeline = model_file.load(path)
    kind = NeuralClassifier if isinstance(pipeline.target, Classes) else NeuralRegressor
    settings = {k: _revived(v) for k, v in pipeline.settings.items() if k in kind().get_params()}
    return kind(**settings)._adopt(pipeline)


def _revived(setting: Any) -> Any:
    if isinstance(setting, dict) and list(setting) == ["pairs"]:
        return dict(setting["pairs"])
    return tuple(setting) if isinstance(setting, list) else setting


def _unmasked(y: Any) -> Any:
    """pandas' nullable labels in their own type. scikit-learn would make floats of them."""
    plain = getattr(getattr(y, "dtype", None), "numpy_dtype", None)
    return y if plain is None or y.isna().any() else y.to_numpy(plain)


def _has_names(X: Any) -> bool:
    names = getattr(X, "column_names", getattr(X, "columns", [None]))
    return any(isinstance(name, str) for name in names)


def _names(y: Any, count: int) -> list[str]:
    """The names of the target columns: the user's, if they gave any."""
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return names
    return ["y"] if count == 1 else [f"y{i}" for i in range(count)]
