import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from support import arrays, classes, mlp, tick, values

import polytrain as pt
from polytrain.core.batch import Batch
from polytrain.core.protocols import Problem
from polytrain.objectives import SquaredError, Supervised
from polytrain.trainers import LevenbergMarquardt, levenberg_marquardt


@pytest.mark.parametrize("rows", [3, 40], ids=["sample space", "weight space"])
def test_one_step_by_hand(rows):
    (x, y), model = values(rows), mlp(outputs=1, hidden=())
    design, start = np.c_[x, np.ones(rows)], np.r_[model.layers[0].weight[0], 0]
    hessian, gradient = 2 * design.T @ design / rows, 2 * design.T @ (design @ start - y) / rows
    result = pt.train(model, (x, y), "mse", LevenbergMarquardt(damping=0.5), steps=1)
    expected = start - np.linalg.solve(hessian + 0.5 * np.eye(5), gradient)
    np.testing.assert_allclose(
        np.hstack(list(map(np.ravel, arrays(result.model)))), expected, atol=1e-5
    )
    assert result.history["damping"].tolist() == [0.25]


def test_classification_reaches_the_logistic_regression_optimum():
    x = classes(400)[0]
    y = (x[:, :3] + np.random.default_rng(1).gumbel(size=(400, 3))).argmax(1)
    result = pt.train(mlp(outputs=3, hidden=()), (x, y), "cross_entropy", "lm", steps=20)
    expected = LogisticRegression(C=np.inf, tol=1e-9).fit(x.astype(float), y).predict_proba(x)
    np.testing.assert_allclose(special.softmax(pt.predict(result.model, x), 1), expected, atol=2e-3)


class Saturation(eqx.Module):
    b: jax.Array

    def __call__(self, x):
        return self.b[0] * (1 - jnp.exp(-self.b[1] * x))


def test_a_bad_step_is_rejected_and_the_fit_equals_scipy():
    x = np.linspace(1, 9, 14)
    y = 2.4 * (1 - np.exp(-0.55 * x)) + np.random.default_rng(0).normal(0, 0.01, 14)
    with jax.enable_x64():
        start, trainer = Saturation(jnp.array([9.0, 4.0])), LevenbergMarquardt(damping=1e-9)
        result = pt.train(start, (x, y), "mse", trainer, steps=60)
    expected = optimize.curve_fit(lambda x, a, b: a * (1 - np.exp(-b * x)), x, y, [2, 1])[0]
    np.testing.assert_allclose(result.model.b, expected, rtol=1e-6)
    assert np.all(np.diff(result.history["loss"]) <= 1e-15)
    assert result.history["damping"][:5].max() > 1e-9


def test_converges_on_duplicate_and_constant_columns_in_float32():
    x = classes()[0][:, [0, 0, 1, 1]] * [1, 1, 1, 0] + [0, 0, 0, 5]
    result = pt.train(mlp(outputs=1, hidden=()), (x, 3 * x[:, 0] - x[:, 2]), "mse", "lm", steps=80)
    assert result.history["loss"][-1] < 1e-9


def test_38_rows_and_100_000_weights():
    generator = np.random.default_rng(0)
    data = generator.normal(size=(38, 1000)), generator.normal(size=38)
    assert pt.train(mlp(1000, 1, (100,)), data, "mse", "lm", steps=12).history["loss"][-1] < 1e-6


def test_a_million_rows_never_hold_the_whole_jacobian():
    problem, trainer = Problem(Supervised(SquaredError()), mlp(8, 1, (50,))), LevenbergMarquardt()
    shapes = [(10**6, 8), (10**6, 1), (10**6,)]
    batch = Batch(*(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes))

    step = jax.jit(lambda state, batch: trainer.step(state, problem, batch, tick()))
    program = step.lower(trainer.init(problem, None), batch).compile()
    assert program.memory_analysis().temp_size_in_bytes < 0.1 * 4 * 10**6 * 501


def test_chunked_sums_equal_the_whole(monkeypatch):
    monkeypatch.setattr(levenberg_marquardt, "_CHUNK_FLOATS", 1)
    x, y = values(3333)
    result = pt.train(mlp(outputs=1, hidden=()), (x, y), "mse", LevenbergMarquardt(1e-9), steps=1)
    expected = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0]
    np.testing.assert_allclose(result.model.layers[0].weight[0], expected[:4], atol=1e-5)


def test_refuses_a_system_that_is_too_large():
    with pytest.raises(pt.InputError, match="trainer='adam'"):
        pt.train(mlp(4, 1, (200, 200)), values(20_000), "mse", "lm")
