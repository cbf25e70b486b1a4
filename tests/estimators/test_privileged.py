import numpy as np
import pytest
from scipy import optimize
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score

import polytrain as pt


def test_svm_plus_reaches_scipy_s_dual_and_primal_optima():
    generator, n, C, stiffness = np.random.default_rng(0), 16, 0.7, 2.0
    x, z = generator.normal(size=(2, n, 2))
    y = np.sign(x[:, 0] + z[:, 0])
    svm = pt.SVMPlus(C=C, stiffness=stiffness, kernel="linear", privileged_kernel="linear")
    svm.fit(x, y, privileged=z)

    def dual(v):
        w, star = (v[:n] * y) @ x, (v[:n] + v[n:] - C) @ z
        return w @ w / 2 + star @ star / (2 * stiffness) - v[:n].sum()

    exactly = {"method": "SLSQP", "options": {"ftol": 1e-13, "maxiter": 1000}}
    sums = {"type": "eq", "fun": lambda v: [v[:n] @ y, v.sum() - n * C]}
    best = optimize.minimize(
        dual, np.full(2 * n, C / 2), bounds=[(0, None)] * (2 * n), constraints=sums, **exactly
    )
    assert dual(svm.dual_[0]) == pytest.approx(best.fun, abs=1e-6)

    def margins(p):
        slack = z @ p[3:5] + p[5]
        return np.r_[y * (x @ p[:2] + p[2]) - 1 + slack, slack]

    def primal(p):
        return (p[:2] @ p[:2] + stiffness * p[3:5] @ p[3:5]) / 2 + C * margins(p)[n:].sum()

    p = optimize.minimize(
        primal, np.ones(6), constraints={"type": "ineq", "fun": margins}, **exactly
    ).x
    np.testing.assert_allclose(svm.decision_function(x), x @ p[:2] + p[2], atol=1e-4)


def gains(estimator, problem):
    """Mean accuracy on new rows, without z, after training with z and with z shuffled."""
    scores = []
    for seed in range(12):
        generator = np.random.default_rng(seed)
        (x, y, z), (new, truth, _) = problem(generator, 60), problem(generator, 1000)
        each = z, generator.permutation(z)
        scores.append([estimator.fit(x, y, privileged=v).score(new, truth) for v in each])
    return np.mean(scores, 0)


def test_svm_plus_gains_from_knowing_which_labels_are_doubtful():
    def problem(generator, rows):
        x, doubtful = generator.normal(size=(rows, 5)), generator.random(rows) < 0.25
        return x, (x.sum(1) > 0) ^ (doubtful & (rows < 1000)), doubtful.astype(float)

    true, shuffled = gains(pt.SVMPlus(stiffness=0.05, kernel="linear"), problem)
    assert true > shuffled + 0.04


def test_knowledge_transfer_gains_from_a_richer_signal_than_the_label():
    def problem(generator, rows):
        x = generator.normal(size=(rows, 25))
        return x, x.sum(1) > 0, x.sum(1)

    parts = {"classifier": LogisticRegression(), "regressor": LinearRegression()}
    true, shuffled = gains(pt.KnowledgeTransfer(**parts), problem)
    assert true > shuffled + 0.1


@pytest.mark.parametrize("estimator", [pt.SVMPlus(), pt.KnowledgeTransfer(random_state=0)])
def test_defaults_learn_three_classes_under_cross_validation(estimator):
    x, y = load_iris(return_X_y=True)
    labels = np.array(list("abc"))[y]
    scores = cross_val_score(estimator, x[:, 1:], labels, cv=2, params={"privileged": x[:, 0]})
    assert scores.mean() > 0.9
    with pytest.raises(pt.InputError, match="privileged=Z"):
        estimator.fit(x, y)
