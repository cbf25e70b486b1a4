"""Learning with columns that exist only in training (Vapnik and Izmailov, 2015)."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from polytrain.core.errors import InputError, check_number, unknown
from polytrain.estimators.neural import NeuralClassifier, NeuralRegressor

MAX_SVM_ROWS = 3000
_KERNELS = ("rbf", "linear")


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class KnowledgeTransfer(ClassifierMixin, BaseEstimator):
    """Regresses the privileged columns on `X`, and classifies on `X` and those predictions.

    `classifier` and `regressor` are any estimators; None is polytrain's, with `random_state`.
    The regressor must take several targets if there are several privileged columns.
    """

    classifier: Any = None
    regressor: Any = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, privileged: Any = None) -> Self:
        """`X` and `privileged` are numbers, with a row for each label in `y`."""
        X = validate_data(self, X, ensure_all_finite="allow-nan")
        z = _as_privileged(privileged, X)
        regressor = self._part(self.regressor, NeuralRegressor)
        self.regressor_ = regressor.fit(X, z[:, 0] if z.shape[1] == 1 else z)
        self.classifier_ = self._part(self.classifier, NeuralClassifier).fit(self._widened(X), y)
        self.classes_ = self.classifier_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.classifier_.predict(inputs)

    @available_if(lambda self: self.classifier is None or hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.classifier_.predict_proba(inputs)

    def _part(self, given: Any, default: Any) -> Any:
        return default(random_state=self.random_state) if given is None else clone(given)

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._widened(validate_data(self, X, ensure_all_finite="allow-nan", reset=False))

    def _widened(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X, self.regressor_.predict(X)])


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class SVMPlus(ClassifierMixin, BaseEstimator):
    """SVM+: each row's slack is a learned, non-negative function of its privileged columns.

    It minimises ½‖w‖² + ½·`stiffness`·‖w*‖² + `C`·Σ slack, where w* is that function's weights.
    The kernels are "rbf", with scikit-learn's "scale" width, or "linear". Several classes are
    learned one against the rest. Scale the columns first.

    Attributes:
        dual_: For each problem, the α of every row and then the β of every row.
    """

    C: float = 1.0
    stiffness: float = 1.0
    kernel: str = "rbf"
    privileged_kernel: str = "rbf"

    def fit(self, X: Any, y: Any, privileged: Any = None) -> Self:
        """`X` and `privileged` are numbers, with a row for each label in `y`."""
        check_number("C", self.C, ends="(]")
        check_number("stiffness", self.stiffness, ends="(]")
        X, y = validate_data(self, X, y, dtype=float, copy=True)
        check_classification_targets(y)
        if len(X) > MAX_SVM_ROWS:
            raise InputError(f"SVMPlus takes at most {MAX_SVM_ROWS:,} rows. Use KnowledgeTransfer.")
        z, classes = _as_privileged(privileged, X), np.unique(y)
        if len(classes) < 2:
            raise InputError("y has only one class. A classifier needs at least two.")
        signs = np.where(y == classes[len(classes) == 2 :, None], 1.0, -1.0)
        kernels = _kernel(self.kernel, X, X), _kernel(self.privileged_kernel, z, z) / self.stiffness
        duals, intercepts = zip(*(_dual(*kernels, x, self.C) for x in signs), strict=True)
        self.classes_, self.dual_, self.intercept_ = classes, np.array(duals), np.array(intercepts)
        self._rows, self._coefficients = X, (self.dual_[:, : len(X)] * signs).T
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """As in `SVC`: one score for the second of two classes, or one for each of several."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        blocks = np.array_split(X, len(X) // MAX_SVM_ROWS + 1)
        scores = np.vstack(
            [_kernel(self.kernel, x, self._rows) @ self._coefficients for x in blocks]
        )
        return (
            scores[:, 0] + self.intercept_ if len(self.classes_) == 2 else scores + self.intercept_
        )

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(1) if scores.ndim > 1 else (scores > 0).astype(int)]


def _as_privileged(privileged: Any, X: np.ndarray) -> np.ndarray:
    if privileged is None:
        raise InputError("Pass the columns that exist only in training: fit(X, y, privileged=Z).")
    z = check_array(privileged, dtype=float, ensure_2d=False, input_name="privileged")
    check_consistent_length(X, z)
    return z.reshape(len(z), -1)


def _kernel(name: str, new: np.ndarray, known: np.ndarray) -> np.ndarray:
    if name not in _KERNELS:
        raise unknown("kernel", name, _KERNELS)
    gamma = 1 / (known.shape[1] * (known.var() or 1))
    return pairwise_kernels(new, known, name, filter_params=True, gamma=gamma)


def _dual(own: np.ndarray, other: np.ndarray, y: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """The (α, β) ≥ 0 that solve SVM+'s dual, and the intercept, by an interior-point method.

    With δ = α + β − C, it minimises ½(αy)ᵀ·own·(αy) + ½δᵀ·other·δ − Σα, where Σαy = Σδ = 0.
    """
    n = len(y)
    curvature = np.block([[np.outer(y, y) * own + other, other], [other, other]])
    linear = -C * np.tile(other.sum(1), 2) - np.repeat([1, 0], n)
    sums, totals = np.array([np.r_[y, 0 * y], np.ones(2 * n)]), np.array([0, n * C])
    x, slack, prices = np.full(2 * n, C / 2), np.ones(2 * n), np.zeros(2)
    floor, centring = 1e-13 * curvature.trace(), 0.3
    for _ in range(200):
        slope, gap = curvature @ x + linear + prices @ sums, x @ slack / len(x)
        if gap < 1e-10 * C and np.abs(slope - slack).max() < 1e-7 * (1 + np.abs(linear).max()):
            return x, prices[0]
        factor = linalg.cho_factor(curvature + np.diag(slack / x + floor))
        free, bent = (linalg.cho_solve(factor, v) for v in (centring * gap / x - slope, sums.T))
        repricing = np.linalg.solve(sums @ bent, sums @ (x + free) - totals)
        move = free - bent @ repricing
        easing = (centring * gap - slack * move) / x - slack
        length = 0.99 / max(0.99, (-move / x).max(), (-easing / slack).max())
        x, slack, prices = x + length * move, slack + length * easing, prices + length * repricing
        centring = max(0.05, (1 - length) ** 2)
    raise InputError("SVMPlus did not converge. Scale the columns, or use a smaller C.")
