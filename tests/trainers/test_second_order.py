import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import BayesianRidge, LogisticRegression
from support import arrays, classes, mlp, tick, values

import polytrain as pt
from polytrain.core.batch import Batch
from polytrain.core.protocols import Problem
from polytrain.objectives import SquaredError, Supervised
from polytrain.trainers import LBFGS, BayesianLM, LevenbergMarquardt
from polytrain.trainers.second_order import system


def flat(model):
    return np.hstack(list(map(np.ravel, arrays(model))))


@pytest.mark.parametrize("scaling", ["identity", "diagonal"])
@pytest.mark.parametrize("rows", [3, 40], ids=["sample space", "weight space"])
def test_one_step_by_hand_with_row_weights_and_two_outputs(rows, scaling):
    (x, y), model = values(rows), mlp(outputs=2, hidden=())
    y, w = np.c_[y, x[:, 2] ** 2], np.arange(1, rows + 1) / (rows * (rows + 1) / 2)
    design, start = np.c_[x, np.ones(rows)], np.c_[model.layers[0].weight, [0, 0]].T
    hessian, gradient = design.T * w @ design, design.T * w @ (design @ start - y)
    damping = 0.5 * np.diag(np.diag(hessian) if scaling == "diagonal" else np.ones(5))
    result = pt.train(model, (x, y, w), "mse", LevenbergMarquardt(0.5, scaling=scaling), steps=1)
    expected = start - np.linalg.solve(hessian + damping, gradient)
    np.testing.assert_allclose(np.c_[tuple(arrays(result.model))].T, expected, atol=1e-5)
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
    monkeypatch.setattr(system, "_CHUNK_FLOATS", 1)
    x, y = values(3333)
    result = pt.train(mlp(outputs=1, hidden=()), (x, y), "mse", LevenbergMarquardt(1e-9), steps=1)
    expected = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0]
    np.testing.assert_allclose(result.model.layers[0].weight[0], expected[:4], atol=1e-5)


def test_refuses_a_system_that_is_too_large():
    with pytest.raises(pt.InputError, match="trainer='adam'"):
        pt.train(mlp(4, 1, (200, 200)), values(20_000), "mse", "lm")


def test_a_correction_by_hand():
    x, start = np.linspace(1, 9, 14), np.array([2.0, 0.3])
    y = 2.4 * (1 - np.exp(-0.55 * x))
    decay = np.exp(-start[1] * x)
    jacobian = np.c_[1 - decay, start[0] * x * decay]
    step, matrix = np.zeros(2), jacobian.T @ jacobian / 7 + 0.01 * np.eye(2)
    with jax.enable_x64():
        for corrections in range(2):
            a, b = start - step
            pull = jacobian.T @ (a * (1 - np.exp(-b * x)) - y) / 7
            step = step + np.linalg.solve(matrix, pull - 0.01 * step)
            trainer = LevenbergMarquardt(0.01, corrections=corrections)
            result = pt.train(Saturation(jnp.array(start)), (x, y), "mse", trainer, steps=1)
            np.testing.assert_allclose(result.model.b, start - step, rtol=1e-10)


def test_strips_give_the_upper_triangle():
    rows = np.random.default_rng(0).normal(size=(2 * system._STRIP + 37, 50)).astype(np.float32)
    with jax.enable_x64():
        product = jax.jit(lambda x: system._gram(x, True))(rows)
    np.testing.assert_allclose(np.triu(product), np.triu(rows.astype(float) @ rows.T), atol=1e-11)


SINC = (lambda x: (x, np.sinc(x)))(np.linspace(-3, 3, 200, dtype=np.float32)[:, None])


def test_float64_goes_on_where_float32_stalls_and_the_user_never_sees_it():
    runs = [
        pt.train(mlp(1, 1, (20,)), SINC, "mse", LevenbergMarquardt(precision=x), steps=300)
        for x in ("auto", "float32")
    ]
    assert runs[0].history["loss"][-1] < min(1e-10, runs[1].history["loss"][-1] / 10)
    assert flat(runs[0].model).dtype == jnp.zeros(1).dtype == np.float32


def test_trainlm_s_reasons_to_stop():
    def run(data=SINC, hidden=(20,), **settings):
        return pt.train(mlp(1, 1, hidden), data, "mse", LevenbergMarquardt(**settings), steps=300)

    reached = run(goal=1e-4)
    assert reached.stop_reason == "target"
    assert reached.history["loss"][-1] <= 1e-4 < reached.history["loss"][-2]
    line = SINC[0], 2 * SINC[0] + SINC[1]
    level = run(line, (), min_gradient=1e-3)
    errors = pt.predict(level.model, line[0]) - line[1]
    assert level.stop_reason == "min_gradient" and abs(2 * errors.mean()) < 1e-3
    stuck = run(line, (), max_damping=1e6)
    assert stuck.stop_reason == "max_damping" and stuck.history["damping"][-1] >= 1e6
    assert level.steps < stuck.steps < 50


@pytest.mark.parametrize("name", ["gauss-newton", "newton"])
def test_one_undamped_step_solves_least_squares(name):
    x, y = values(50)
    result = pt.train(mlp(outputs=1, hidden=()), (x, y), "mse", name, steps=1)
    expected = np.linalg.lstsq(np.c_[x, np.ones(50)], y)[0]
    np.testing.assert_allclose(flat(result.model), expected, atol=1e-5)


def rosenbrock(x):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_newton_uses_the_exact_hessian_and_survives_an_indefinite_one():
    objective, near, saddle = pt.objectives.Function(rosenbrock), [1.1, 1.2, 1.4], [0.0, 1.0, 0.0]
    assert np.linalg.eigvalsh(optimize.rosen_hess(np.array(saddle))).min() < 0
    with jax.enable_x64():
        first, far = (
            pt.train(jnp.array(start), None, objective, "newton", steps=steps).model
            for start, steps in ((near, 1), (saddle, 60))
        )
    step = np.linalg.solve(optimize.rosen_hess(np.array(near)), optimize.rosen_der(np.array(near)))
    np.testing.assert_allclose(first, near - step, rtol=1e-9)
    np.testing.assert_allclose(far, 1, atol=1e-7)


def test_lbfgs_needs_about_as_many_gradients_as_scipy_s():
    start = np.array([-1.2, 1, -1.2, 1, 0.5])
    theirs = optimize.minimize(optimize.rosen, start, jac=optimize.rosen_der, method="L-BFGS-B")
    with jax.enable_x64():
        ours = pt.train(start, None, pt.objectives.Function(rosenbrock), LBFGS(), steps=150).history
    assert np.all(np.diff(ours["loss"]) <= 0)
    assert ours["cost"][ours["loss"] <= theirs.fun + 1e-9][0] / 3 < 1.5 * theirs.nfev


@pytest.mark.parametrize("rows", [40, 12], ids=["weight space", "sample space"])
def test_a_linear_model_s_evidence_is_bayesian_ridge_s(rows):
    generator = np.random.default_rng(2)
    x = generator.normal(size=(rows, 15)) * np.geomspace(2, 0.02, 15)
    y, design = x[:, 0] - x[:, 2] + generator.normal(0, 0.7, rows), np.c_[x, np.ones(rows)]
    flat_priors = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, tol=1e-12, max_iter=5000, **flat_priors)
    ridge.fit(design, y)
    with jax.enable_x64():
        result = pt.train(mlp(15, 1, ()), (x, y), "mse", "bayesian-lm", steps=300)
    np.testing.assert_allclose(flat(result.model), ridge.coef_, atol=1e-5)
    spectrum = ridge.alpha_ * np.linalg.svd(design)[1] ** 2
    effective = np.sum(spectrum / (spectrum + ridge.lambda_))
    assert result.history["effective_parameters"][-1] == pytest.approx(effective, rel=1e-4)


def test_an_oversized_network_does_not_overfit_41_points_of_a_sine():
    x, grid = np.linspace(-1, 1, 41)[:, None], np.linspace(-1, 1, 400)[:, None]

    def fit(trainer, width, seed):
        y = np.sin(2 * np.pi * x) + np.random.default_rng(seed).normal(0, 0.1, x.shape)
        result = pt.train(mlp(1, 1, (width,), seed=seed), (x, y), "mse", trainer, steps=400)
        error = np.std(pt.predict(result.model, grid) - np.sin(2 * np.pi * grid))
        return error, result.history.get("effective_parameters", [0])[-1]

    narrow, wide, plain = (
        np.array([fit(*how, seed) for seed in range(5)])
        for how in [("bayesian-lm", 20), ("bayesian-lm", 60), ("lm", 60)]
    )
    assert max(narrow[:, 0].max(), wide[:, 0].max()) < 0.075 and np.median(plain[:, 0]) > 0.09
    assert np.all((wide[:, 1] > 6) & (wide[:, 1] < 16))
    assert abs(np.median(wide[:, 1] - narrow[:, 1])) < 2  # γ levels off as the width triples


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (LevenbergMarquardt, {"scaling": "diag"}, "Did you mean 'diagonal'"),
        (LevenbergMarquardt, {"min_gradient": -1}, "min_gradient must be"),
        (BayesianLM, {"scaling": "diagonal"}, "identity"),
        (LBFGS, {"memory": 0}, "memory must be"),
    ],
)
def test_bad_settings_are_refused(kind, settings, message):
    with pytest.raises(pt.InputError, match=message):
        kind(**settings)


def test_bayesian_lm_does_not_take_five_cycles_for_noise():
    x = np.linspace(-1, 1, 200)[:, None]
    data = x / x.std(), np.sin(5 * np.pi * x) + np.random.default_rng(0).normal(0, 0.1, x.shape)
    for seed in range(4):
        model = pt.train(mlp(1, 1, (20,), seed=seed), data, "mse", "bayesian-lm").model
        assert np.std(pt.predict(model, data[0]) - np.sin(5 * np.pi * x)) < 0.06
