"""The trainers that only run forwards, against backpropagation and explicitly changed weights."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import classes, key, mlp, tick, values

import polytrain as pt
from polytrain.api.registry import as_trainer
from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.protocols import Problem
from polytrain.core.replay import Replay
from polytrain.objectives import SquaredError, Supervised
from polytrain.trainers import LowRankES, NodePerturbation
from polytrain.trainers.forward.low_rank import Shaken, draw

BOTH = pytest.mark.parametrize("name", ["node-perturbation", "low-rank-es"])


class Convolutional(eqx.Module):
    layers: list

    def __init__(self, key, activation=jnp.tanh):
        keys = jax.random.split(key, 3)
        self.layers = [
            eqx.nn.Conv2d(1, 4, 3, stride=2, padding=1, padding_mode="REFLECT", key=keys[0]),
            activation,
            eqx.nn.Conv2d(4, 2, 2, groups=2, use_bias=False, key=keys[1]),
            jnp.ravel,
            eqx.nn.Linear(2, 2, key=keys[2]),
        ]

    def __call__(self, x):
        x = jnp.outer(x, x)[None]
        for layer in self.layers:
            x = layer(x)
        return x


class Tangled(eqx.Module):
    """A layer that is mapped, used twice and transposed; a scan; a look-up; a norm; a spare."""

    shared: eqx.nn.Linear
    cell: eqx.nn.GRUCell
    table: eqx.nn.Embedding
    norm: eqx.nn.LayerNorm
    head: jax.Array
    gain: jax.Array
    spare: eqx.nn.Linear

    def __init__(self, key):
        keys = jax.random.split(key, 5)
        self.shared, self.spare = (eqx.nn.Linear(2, 3, key=k) for k in keys[:2])
        self.cell, self.norm = eqx.nn.GRUCell(3, 3, key=keys[2]), eqx.nn.LayerNorm(3)
        self.table = eqx.nn.Embedding(2, 3, key=keys[3])
        self.head, self.gain = jax.random.normal(keys[4], (3, 2)), jnp.float32(0.7)

    @eqx.filter_jit
    def __call__(self, x):
        steps = jnp.tanh(jax.vmap(self.shared)(x.reshape(2, 2)))
        first = self.table((x[0] > 0).astype(int))
        h = jax.lax.scan(lambda h, x: (self.cell(x, h), None), first, steps)[0]
        h = self.norm(h) + self.shared(x[:2])
        return self.gain * (h @ self.head) + self.shared.weight.T @ jnp.sin(h)


MODELS = {"dense": lambda key: mlp(hidden=(12, 5)), "conv": Convolutional, "tangled": Tangled}
every_model = pytest.mark.parametrize("kind", MODELS)
X = classes(16)[0]
BATCH = Batch(X, np.sin(X[:, :2]), np.float32(np.arange(1, 17) / 136))
OBJECTIVE = Supervised(SquaredError())


def estimates(trainer, model, count):
    """`count` estimates of the gradient, and the true one."""
    problem = Problem(OBJECTIVE, model)

    def one(key):
        slope = trainer.slope(model, problem, BATCH, tick()._replace(key=key))
        return trees.flatten(slope.gradient)

    def loss(model):
        return BATCH.weights @ jnp.mean((jax.vmap(model)(X) - BATCH.targets) ** 2, 1)

    many = jax.jit(lambda keys: jax.lax.map(one, keys))(jax.random.split(key(), count))
    return np.asarray(many), np.asarray(trees.flatten(eqx.filter_jit(eqx.filter_grad(loss))(model)))


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@every_model
def test_node_perturbation_nears_the_gradient_as_draws_grow(kind):
    many, true = estimates(NodePerturbation(pairs=4, sigma=0.01), MODELS[kind](key()), 3000)
    few, more, all_ = (cosine(many[:n].mean(0), true) for n in (1, 30, 3000))
    assert few < more < all_ and all_ > 0.995
    assert np.all(np.abs(many.mean(0) - true) < 1e-3 + 4.5 * many.std(0) / len(many) ** 0.5)


def test_with_a_pair_for_each_node_the_gradient_is_exact():
    many, true = estimates(NodePerturbation(pairs=19, sigma=0.003), mlp(hidden=(12, 5)), 1)
    np.testing.assert_allclose(many[0], true, atol=1e-3 * np.abs(true).max())


def test_low_rank_es_points_along_the_gradient_in_each_array():
    model = Tangled(key())
    many, true = estimates(LowRankES(population=1002, rank=2, sigma=0.02), model, 100)
    ours, theirs = (trees.unflatten(jnp.asarray(x), model) for x in (many.mean(0), true))
    for part in (lambda m: m.shared.weight, lambda m: m.head, lambda m: m.norm.bias):
        assert cosine(np.ravel(part(ours)), np.ravel(part(theirs))) > 0.98


@every_model
def test_low_rank_outputs_are_those_of_explicitly_perturbed_weights(kind):
    model = MODELS[kind](key())
    weights = trees.weight_leaves(model)

    @jax.jit
    def both(key):
        def outputs(weights):
            return jax.vmap(trees.with_weights(model, weights))(X)

        noise = list(zip(weights, draw(key, weights, 3), strict=True))
        replay = Replay(outputs, weights)
        clean = replay([Shaken(x) for x in weights])
        explicit = [x - 0.4 * (a.T @ b).reshape(x.shape) for x, (a, b) in noise]
        return clean, replay([Shaken(x, ab, -0.4) for x, ab in noise]), outputs(explicit)

    clean, ours, explicit = both(key(1))
    np.testing.assert_allclose(ours, explicit, atol=2e-5)
    assert np.abs(ours - clean).max() > 0.05


@jax.custom_jvp
def forbidden(x):
    return jnp.tanh(x)


@forbidden.defjvp
def _(*_):
    raise AssertionError("a derivative was taken")


@BOTH
def test_trains_a_network_whose_derivative_raises(name):
    model, (x, y) = Convolutional(key(), forbidden), classes(400)
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    with pytest.raises(AssertionError, match="a derivative was taken"):
        pt.train(model, (x, y), "cross_entropy", "adam", steps=1)
    trainer = as_trainer(name, learning_rate=0.03)
    result = pt.train(model, (x, y), "cross_entropy", trainer, steps=300)
    assert np.mean(pt.predict(result.model, x).argmax(1) == y) > 0.9


@pytest.mark.parametrize("trainer", [NodePerturbation(pairs=512), LowRankES(population=1024)])
def test_no_copy_of_a_large_layer_is_made_for_each_member(trainer):
    model = eqx.nn.Sequential(
        [eqx.nn.Conv1d(500, 100, 4, key=key()), eqx.nn.Lambda(jnp.ravel), mlp(100, 2, (2000,))]
    )
    batch = Batch(np.ones((2, 500, 4), np.float32), np.ones((2, 2), np.float32), BATCH.weights[:2])

    def step(weights):
        candidate = trees.with_weights(model, weights)
        return trainer.slope(candidate, Problem(OBJECTIVE, candidate), batch, tick()).gradient

    memory = jax.jit(step).lower(trees.weight_leaves(model)).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * 1024 * trees.count_weights(model) / 20


def test_node_perturbation_takes_a_value_per_example_from_plain_numpy():
    def misses(outputs, targets):
        return np.abs(np.asarray(outputs)[:, 0] - targets) > 0.3

    x, y = values()
    trainer = NodePerturbation(0.02, pairs=4, sigma=0.2)
    result = pt.train(mlp(outputs=1), (x, y), misses, trainer, steps=250)
    assert misses(pt.predict(result.model, x), y).mean() < 0.1


def test_node_perturbation_refuses_an_objective_of_the_whole_batch():
    with pytest.raises(pt.InputError, match=r"a value per example.*low-rank-es"):
        pt.train(mlp(), classes(), "f1", "node-perturbation")


def test_low_rank_es_serves_an_objective_that_is_not_on_outputs():
    def distance(layer):
        return jnp.sum(jnp.abs(layer.weight - 0.5)) + jnp.where(layer.bias[0] > 0.6, jnp.nan, 0)

    objective = pt.objectives.Function(distance, differentiable=False)
    layer = eqx.nn.Linear(3, 2, key=key())
    result = pt.train(layer, None, objective, LowRankES(0.02, 32, weight_decay=0.0), steps=300)
    np.testing.assert_allclose(result.model.weight, 0.5, atol=0.05)


def test_node_perturbation_takes_wide_rows_a_block_at_a_time():
    layers = [eqx.nn.Conv1d(1, 8, 1, key=key()), eqx.nn.Lambda(lambda x: x.mean(1)[:2])]
    model, x = eqx.nn.Sequential(layers), np.float32(np.arange(101 * 500) % 7).reshape(101, 1, 500)
    batch = Batch(x, np.ones((101, 2), np.float32), np.full(101, 1 / 101, np.float32))

    def step(batch):
        slope = NodePerturbation().slope(model, Problem(OBJECTIVE, model), batch, tick())
        return slope.report.loss, slope.gradient

    program = jax.jit(step).lower(batch).compile()
    assert program.memory_analysis().temp_size_in_bytes < 4 * 101 * 64 * 4000 / 3
    loss, gradient = program(batch)
    errors = np.asarray(jax.vmap(model)(x)) - 1
    assert loss == pytest.approx(np.mean(errors**2), rel=1e-5)
    np.testing.assert_allclose(gradient[1].ravel()[:2], errors.mean(0), rtol=0.15)


def test_a_batch_norm_without_statistics_gets_them_before_training():
    class Normed(eqx.Module):
        norm: eqx.nn.BatchNorm

        def __call__(self, x, state):
            return self.norm(x, state)

    pair = eqx.nn.make_with_state(Normed)(eqx.nn.BatchNorm(4, "batch", mode="ema"))
    x = 5 + 3 * classes()[0]
    result = pt.train(pair, (x, (x - x.mean(0)) / x.std(0)), "mse", "low-rank-es", steps=1)
    assert result.history["loss"][-1] < 1e-3
