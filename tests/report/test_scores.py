import numpy as np
import pytest
from sklearn import linear_model, metrics
from support import classes

from polytrain.data.targets import Classes, Values
from polytrain.report.baselines import predict_baselines
from polytrain.report.scores import score

RANDOM = np.random.default_rng(0)
W, X = RANDOM.uniform(0.5, 1.5, 300), classes(300)[0].astype(float)
W /= W.mean()


@pytest.mark.parametrize("count", [2, 4])
def test_class_scores_equal_scikit_learn(count):
    p, y = RANDOM.dirichlet(np.ones(count), 30).repeat(10, 0), RANDOM.integers(count, size=300)
    said, weighted = p.argmax(1), {"sample_weight": W}
    expected = {
        "accuracy": metrics.accuracy_score(y, said, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said, **weighted),
        "f1": metrics.f1_score(y, said, average="binary" if count == 2 else "macro", **weighted),
        "mcc": metrics.matthews_corrcoef(y, said, **weighted),
        "log_loss": metrics.log_loss(y, p, **weighted),
    } | ({"auc": metrics.roc_auc_score(y, p[:, 1], **weighted)} if count == 2 else {})
    assert score(Classes(["y"], np.arange(count)), p, y, W) == pytest.approx(expected)


def test_value_scores_equal_scikit_learn():
    said, y = X[:, :2], X[:, :2] + X[:, 2:]
    scores = score(Values(["a", "b"], False), said, y, W)
    oracles = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    for name, oracle in zip(["rmse", "mae", "r2"], oracles, strict=True):
        assert scores[name] == pytest.approx(oracle(y, said, sample_weight=W))
        assert scores["targets"]["b"][name] == pytest.approx(
            oracle(y[:, 1], said[:, 1], sample_weight=W)
        )


@pytest.mark.parametrize("count", [2, 3])
def test_the_linear_classifier_is_logistic_regression(count):
    y = (2 * X[:, :count] + RANDOM.gumbel(size=(300, count))).argmax(1)
    ours = predict_baselines(Classes(["y"], np.arange(count)), X, y, W, X)
    expected = linear_model.LogisticRegression(tol=1e-8).fit(X, y, W).predict_proba(X)
    np.testing.assert_allclose(ours["linear"], expected, atol=3e-3)
    assert ours["constant"][0, 1] == pytest.approx(np.average(y == 1, weights=W))


@pytest.mark.parametrize("rows", [3, 300])
def test_the_linear_regressor_is_ridge(rows):
    x, w = X[:rows], W[:rows] / W[:rows].mean()
    ours = predict_baselines(Values(["a", "b"], False), x, x[:, :2] ** 3, w, X)["linear"]
    np.testing.assert_allclose(ours, linear_model.Ridge().fit(x, x[:, :2] ** 3, w).predict(X))
