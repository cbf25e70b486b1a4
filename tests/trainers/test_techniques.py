"""The surveys' training techniques, each against a trace by hand or an oracle."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats
from sklearn.linear_model import Lasso, Ridge
from support import arrays, classes, key, log_loss, mlp, same, values

import polytrain as pt
from polytrain.api import registry
from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.schedules import as_schedule
from polytrain.objectives import Function, SquaredError, Supervised
from polytrain.trainers import Gradient, Restarts, rules
from polytrain.trainers.first_order import optax_optimisers
from polytrain.trainers.techniques import drawn


def updates(rule, gradients):
    state, made = rule.init(jnp.zeros(1)), []
    for g in gradients:
        update, state = rule.update(jnp.full(1, g, float), state)
        made.append(float(update[0]))
    return made


def test_delta_bar_delta_gains_loses_and_compares_with_the_average():
    # The average goes 1, 1.5, 0.25, -0.375. At the fourth step it is still positive.
    rates = [0.1, 0.15, 0.12, 0.096, 0.146]
    gradients = np.array([2, 2, -1, -1, -1])
    made = updates(rules.delta_bar_delta(0.1, gain=0.05, loss=0.2, memory=0.5), gradients)
    np.testing.assert_allclose(made, -gradients * rates, rtol=1e-6)


def test_rprop_by_hand():
    made = updates(rules.rprop(0.1, grow=1.2, shrink=0.5), [3, 9, -1, -1, -5, 0])
    np.testing.assert_allclose(made, [-0.1, -0.12, 0, 0.06, 0.072, 0], rtol=1e-6)


def test_quickprop_caps_its_growth_and_uncapped_hits_a_parabola_s_bottom_on_step_two():
    made = updates(rules.quickprop(0.1, growth=1.75), [4, 3.9, 5, -5, -1])
    np.testing.assert_allclose(made, [-0.4, -0.7, -1.225, 0.6125, 0.153125], rtol=1e-5)
    trainer = registry.as_trainer("quickprop", growth=1e9)
    parabola = Function(lambda x: jnp.sum(jnp.array([1, 3]) * (x - 7) ** 2))
    np.testing.assert_allclose(
        pt.train(jnp.zeros(2), None, parabola, trainer, steps=2).model, 7, 1e-5
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("linear", [1, 0.9, 0.45, 0]),
        ("stairs", [1, 1, 0.1, 0.01]),
        ("one-cycle", [0.04, 1, 0.5, 0]),
        ("exponential", 0.05 ** np.array([0, 0.1, 0.55, 1])),
    ],
)
def test_schedules(name, expected):
    np.testing.assert_allclose(as_schedule(name)(np.array([0, 0.1, 0.55, 1])), expected, atol=1e-6)


@pytest.mark.parametrize("name", optax_optimisers())
def test_every_optax_optimiser_can_be_traced_as_a_trainer(name):
    trainer = registry.as_trainer("optax", optimiser=name)
    problem = pt.trainers.Problem(Function(lambda x: jnp.sum(x**2)), jnp.ones((2, 3)))

    def step(rate):
        own = eqx.tree_at(lambda t: t.settings["learning_rate"], trainer, rate)
        state, _ = own.step(own.init(problem, None), problem, None, pt.trainers.Tick(key(), 0.0))
        return state.arrays

    assert jax.eval_shape(step, 0.1).shape == (2, 3)


@pytest.mark.parametrize("trainer", [optax.lbfgs(), Gradient(optax.polyak_sgd)])
def test_optimisers_that_need_the_loss_get_it(trainer):
    bowl = Function(lambda x: jnp.sum(jnp.array([1, 5]) * (x - 2) ** 2))
    np.testing.assert_allclose(pt.train(jnp.zeros(2), None, bowl, trainer, steps=40).model, 2, 1e-3)


def test_clipping_shortens_only_a_long_gradient():
    slope = Function(lambda x: x @ jnp.array([3.0, 4.0]))
    for clip, expected in ((1.0, [-0.6, -0.8]), (9.0, [-3, -4])):
        result = pt.train(jnp.zeros(2), None, slope, Gradient(optax.sgd, 1.0, clip=clip), steps=1)
        np.testing.assert_allclose(result.model, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("penalty", "oracle"), [({"l2": 0.3}, Ridge(0.3 * 200)), ({"l1": 0.2}, Lasso(0.1, tol=1e-9))]
)
def test_a_penalised_linear_model_is_ridge_or_the_lasso(penalty, oracle):
    x, y = values()
    trainer = registry.as_trainer("gd", **penalty)
    weight, bias = arrays(pt.train(mlp(4, 1, ()), (x, y + 3), "mse", trainer, steps=400).model)
    oracle.fit(x, y + 3)
    np.testing.assert_allclose([*weight[0], *bias], [*oracle.coef_, oracle.intercept_], atol=1e-4)
    assert (weight[0] == 0).tolist() == (oracle.coef_ == 0).tolist()


@pytest.mark.parametrize("inputs", [4, 15, 300])
def test_sparse_starts_give_each_unit_fifteen_inputs(inputs):
    weight = np.asarray(mlp(inputs, 1, (200,), init="sparse").layers[0].weight)
    assert set(np.count_nonzero(weight, axis=1)) == {min(inputs, 15)} and weight.any(0).all()
    assert stats.kstest(weight[weight != 0], "norm").pvalue > 0.01


@pytest.mark.parametrize(("init", "variance"), [("glorot", 2 / 500), ("he", 2 / 300)])
def test_uniform_starts(init, variance):
    weight, limit = np.ravel(mlp(300, 1, (200,), init=init).layers[0].weight), (3 * variance) ** 0.5
    assert stats.kstest(weight, "uniform", (-limit, 2 * limit)).pvalue > 0.01


def test_restarts_find_the_lower_well_as_often_as_independent_tries_would():
    well = Function(lambda x: jnp.sum((x**2 - 1) ** 2 + 0.3 * x + 1))
    ridge = sorted(np.roots([4, 0, -4, 0.3]))[1]
    trainer = Restarts(
        Gradient(optax.sgd, 0.05), 30, fresh=lambda k: jax.random.uniform(k, (1,), float, -0.5, 1.5)
    )
    runs = [pt.train(jnp.ones(1), None, well, trainer, steps=140, seed=s) for s in range(200)]
    chances = [1 - ((1.5 - ridge) / 2) ** run.history["restarts"][-20] for run in runs]
    wins = sum(run.model[0] < 0 for run in runs)
    assert (
        0.4 < np.mean(chances) < 0.8 and stats.binomtest(wins, 200, np.mean(chances)).pvalue > 0.01
    )
    assert all(run.history["loss"][-1] <= run.history["loss"][:-1].min() + 1e-3 for run in runs)


def draws(sampling, count):
    """Rows of a linear model with uneven errors and weights, the draws, and each row's gradient."""
    x, y = values(20)
    y, w, model = y * np.geomspace(0.3, 30, 20), np.linspace(1, 3, 20) / 40, mlp(4, 1, ())
    batch, objective = Batch(x, y[:, None].astype(np.float32), w), Supervised(SquaredError())
    chosen, _ = drawn(sampling, count, objective, model, jax.device_put(batch), key())
    rows = np.abs(np.asarray(chosen.inputs)[:, :1] - x[:, 0]).argmin(1)
    errors = pt.predict(model, x)[:, 0] - y
    return w, errors, rows, np.asarray(chosen.weights), 2 * errors[:, None] * x


def test_oddball_draws_by_the_loss_and_does_not_reweight():
    w, errors, rows, weights, _ = draws("oddball", 200_000)
    expected = 200_000 * w * errors**2 / (w @ errors**2)
    assert stats.chisquare(np.bincount(rows, minlength=20), expected).pvalue > 0.01
    np.testing.assert_allclose(weights, 1 / 200_000, rtol=1e-5)


def test_sampling_is_unbiased_and_importance_lowers_the_variance():
    variances = []
    for sampling in ("monte-carlo", "importance"):
        w, _, rows, weights, gradients = draws(sampling, 200_000)
        estimates = 200_000 * weights[:, None] * gradients[rows]
        assert np.all(np.abs(estimates.mean(0) - w @ gradients) < 4 * stats.sem(estimates))
        variances.append(estimates.var(0).sum())
    assert variances[1] < 0.6 * variances[0]


def test_oddball_lowers_the_worst_error_faster_than_sgd():
    x, y = values(1000)

    def worst(name, seed):
        trainer = registry.as_trainer(name, learning_rate=0.03)
        model = pt.train(mlp(4, 1, (16,), seed=seed), (x, y), "mse", trainer, steps=500).model
        return np.abs(pt.predict(model, x)[:, 0] - y).max()

    assert all(worst("oddball-sgd", seed) < 0.7 * worst("sgd", seed) for seed in range(5))


def test_pretraining_leaves_earlier_layers_alone_and_rescues_a_deep_sigmoid_network():
    data, deep = classes(), mlp(hidden=(8,) * 8, activation="sigmoid")
    how = {
        "objective": "cross_entropy",
        "trainer": registry.as_trainer("momentum", learning_rate=0.2),
    }
    pretrained = pt.pretrain(deep, data, steps=300, **how)
    three = eqx.tree_at(lambda m: m.layers, deep, (*deep.layers[:3], deep.layers[-1]))
    assert same(pt.pretrain(three, data, steps=300, **how).layers[:2], pretrained.layers[:2])
    assert trees.count_weights(pretrained) == trees.count_weights(deep)
    x, y = classes(seed=1)
    tuned, plain = (
        log_loss(pt.predict(pt.train(start, data, steps=steps, **how).model, x), y)
        for start, steps in ((pretrained, 300), (deep, 2700))
    )
    assert tuned < 0.5 * plain


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clip": 0}, "clip must be"),
        ({"l1": -1}, "l1 must be"),
        ({"sampling": "odball"}, "Did you mean 'oddball'"),
        ({"clipping": 1}, "Did you mean 'clip'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(pt.InputError, match=message):
        registry.as_trainer("adam", **settings)
