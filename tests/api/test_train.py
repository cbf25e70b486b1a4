"""`pt.train` and `pt.predict` with the user's own modules and objectives."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import classes, compilations, log_loss, mlp, values

import polytrain as pt
from polytrain.api import registry

KEY = jax.random.key(0)
X, Y = classes()


class Normalised(eqx.Module):
    """Equinox's own dropout, layer norm and stateful batch norm."""

    layers: eqx.nn.Sequential

    def __init__(self):
        norm = eqx.nn.BatchNorm(8, "batch", mode="batch")
        middle = [norm, eqx.nn.Lambda(jnp.tanh), eqx.nn.Dropout(0.1), eqx.nn.LayerNorm(8)]
        self.layers = eqx.nn.Sequential(
            [eqx.nn.Linear(4, 8, key=KEY), *middle, eqx.nn.Linear(8, 2, key=KEY)]
        )

    def __call__(self, x, state, *, key):
        return self.layers(x, state, key=key)


class Convolved(eqx.Module):
    conv: eqx.nn.Conv1d
    head: eqx.nn.Linear

    def __call__(self, x):
        return self.head(jnp.tanh(self.conv(x)).ravel())


class Embedded(eqx.Module):
    table: eqx.nn.Embedding
    head: eqx.nn.MLP

    def __call__(self, x):
        return self.head(jnp.concatenate([self.table(x["code"]), x["rest"]]))


OWN = {
    "mlp": lambda: (eqx.nn.MLP(4, 2, 8, 1, key=KEY), X),
    "one logit": lambda: (eqx.nn.MLP(4, "scalar", 8, 1, key=KEY), X),
    "convolution": lambda: (
        Convolved(eqx.nn.Conv1d(1, 3, 2, key=KEY), eqx.nn.Linear(9, 2, key=KEY)),
        X[:, None],
    ),
    "embedding": lambda: (
        Embedded(eqx.nn.Embedding(2, 2, key=KEY), eqx.nn.MLP(6, 2, 8, 1, key=KEY)),
        {"code": (X[:, 1] ** 2 > 1).astype(int), "rest": X},
    ),
}


@pytest.mark.parametrize("trainer", ["adam", "lm", "es"])
@pytest.mark.parametrize("kind", OWN)
def test_any_module_trains(kind, trainer):
    model, inputs = OWN[kind]()
    result = pt.train(
        model,
        (inputs, Y),
        "cross_entropy",
        trainer,
        steps={"adam": 1500, "lm": 30, "es": 300}[trainer],
    )
    outputs = pt.predict(result.model, inputs)
    assert type(result.model) is type(model)
    np.testing.assert_allclose(outputs, jax.vmap(result.model)(inputs), atol=1e-4)
    logits = outputs if outputs.ndim == 2 else np.c_[0 * outputs, outputs]
    assert result.history["loss"][-1] == pytest.approx(log_loss(logits, Y), rel=1e-3, abs=1e-6)
    assert log_loss(logits, Y) < 0.3


@pytest.mark.parametrize("make", [Normalised, eqx.nn.make_with_state(Normalised)])
def test_a_module_with_equinox_state_learns_its_statistics(make):
    trained = pt.train(make(), (X + 3, Y), steps=400).model
    assert np.mean(pt.predict(trained, X + 3).argmax(1) == Y) > 0.9
    refined = pt.train(trained, (X + 3, Y), trainer="es", steps=5)
    assert refined.history["loss"][-1] <= log_loss(pt.predict(trained, X + 3), Y) + 1e-5


def test_a_pinball_loss_finds_its_quantile_and_takes_weights():
    y = np.linspace(0, 1, 200)

    def pinball(outputs, targets):
        miss = targets - outputs[:, 0]
        return jnp.maximum(0.9 * miss, -0.1 * miss)

    for weights, quantile in [(None, 0.9), (y < 0.5, 0.45)]:
        result = pt.train(mlp(outputs=1, hidden=()), (0 * X, y, weights), pinball, batch_size=None)
        assert result.model.layers[0].bias[0] == pytest.approx(quantile, abs=0.01)


@pytest.mark.parametrize(
    "count",
    [
        lambda o, t: jnp.mean(o.argmax(1) != t),
        lambda o, t: float(np.mean(np.asarray(o).argmax(1) != t)),
    ],
    ids=["jax", "numpy"],
)
def test_a_function_without_a_slope_is_refined_by_a_searcher(count):
    with pytest.raises(pt.InputError, match="needs a gradient"):
        pt.train(mlp(), (X, Y), count, "adam")
    result = pt.train(mlp(), (X[:197], Y[:197]), count, steps=300)
    assert "diversity" in result.history
    assert result.history["loss"][-1] == pytest.approx(
        count(pt.predict(result.model, X[:197]), Y[:197])
    )
    assert result.history["loss"][-1] < 0.25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trainer": "adma"}, "Did you mean 'adam'"),
        ({"objective": "xent"}, "Choose from: cross_entropy"),
        ({"objective": "mae", "trainer": "lm", "data": (X, X[:, :2])}, "needs residuals"),
        ({"objective": "mse"}, "outputs of shape"),
        ({"objective": lambda o, t: o}, "scalar or one value per example"),
        ({"objective": lambda o, t: o.sum(), "data": (X, Y, Y + 1)}, "one value per example"),
        ({"data": (X, Y + 1)}, "from 0 to 1, not 2"),
        ({"data": (X, Y[:-1])}, "200 rows"),
        ({"data": (X[:, :3], Y)}, "cannot take one example"),
        ({"data": (np.where(X > 2, np.nan, X), Y)}, "holds NaN"),
        ({"data": (X, np.where(Y, "a", "b"))}, "array of numbers"),
        ({"data": (X, Y, -Y)}, "negative"),
        ({"data": (X[:0], Y[:0])}, "no rows"),
        ({"data": X}, r"\(inputs, targets\)"),
        ({"steps": 0}, "at least 1"),
        ({"batch_size": "all"}, "batch_size"),
        ({"time_limit": -1}, "above 0"),
    ],
)
def test_a_mistake_is_named_before_anything_compiles(change, message):
    arguments = {"model": mlp(), "data": (X, Y)} | change
    with compilations() as seen, pytest.raises(pt.InputError, match=message):
        pt.train(**arguments)
    assert not seen


def test_predict_takes_any_number_of_rows_with_one_program():
    model, x = mlp(), values(40_000)[0]
    whole = pt.predict(model, x)
    with compilations() as seen:
        for rows in (0, 1, 513):
            assert np.array_equal(pt.predict(model, x[:rows]), whole[:rows])
    assert not seen
    np.testing.assert_allclose(whole, jax.vmap(model)(x), atol=1e-6)


def test_a_registered_searcher_is_a_trainer_everywhere(monkeypatch):
    monkeypatch.setitem(registry._REGISTRY, "searcher", dict(registry._REGISTRY["searcher"]))
    pt.register("searcher", "small-pso", lambda: pt.search.PSO(population=8))
    assert pt.train(mlp(), (X, Y), trainer="small-pso", steps=3).evaluations == 24
    assert pt.NeuralClassifier(trainer="small-pso", max_steps=3).fit(X, Y).n_steps_ == 3
    with pytest.raises(pt.InputError, match="taken"):
        pt.register("searcher", "adam", pt.search.PSO)


def test_an_objective_that_reads_a_changed_setting_is_compiled_again():
    aim = {}

    def miss(outputs, targets):
        return (outputs[:, 0] - aim["scalar"] - aim["array"].sum()) ** 2

    for aim["scalar"], aim["array"] in [
        (1.0, jnp.zeros(2)),
        (-1.0, jnp.zeros(2)),
        (-1.0, jnp.ones(2)),
    ]:
        bias = (
            pt.train(mlp(outputs=1, hidden=()), (0 * X, Y), miss, "gd", steps=200)
            .model.layers[0]
            .bias
        )
        assert bias[0] == pytest.approx(aim["scalar"] + float(aim["array"].sum()), abs=1e-3)


def test_a_column_against_a_vector_is_refused_but_a_ranking_loss_is_not():
    with pytest.raises(pt.InputError, match="compares every row with every other"):
        pt.train(mlp(outputs=1), values(), lambda o, t: jnp.mean((o - t) ** 2))

    def ranking(outputs, targets):
        ordered = targets.reshape(-1, 1) > targets.reshape(1, -1)
        return jnp.mean(ordered * jax.nn.softplus(outputs.T - outputs))

    assert pt.train(mlp(outputs=1), values(), ranking, steps=2).steps == 2


@pytest.mark.parametrize("trainer", ["lm", "pso"])
def test_half_precision_weights_train(trainer):
    model = eqx.nn.Linear(4, 2, dtype=jnp.bfloat16, key=KEY)
    result = pt.train(model, (X, (X[:, 0] > 0).astype(int)), trainer=trainer, steps=30)
    assert result.model.weight.dtype == jnp.bfloat16
    assert result.history["loss"][-1] < 0.3
