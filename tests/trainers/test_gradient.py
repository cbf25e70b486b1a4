"""Each optimiser against its equations, written out in NumPy."""

import jax
import numpy as np
import optax
import pytest
from support import arrays, mlp, same, values

import polytrain as pt
from polytrain.api import registry

X, Y = values(32)


def _momentum(g, s, t):
    s["v"] = 0.9 * s["v"] + g
    return s["v"]


def _adagrad(g, s, t):
    s["v"] = s["v"] + g**2
    return g / (np.sqrt(s["v"]) + 1e-10)


def _rmsprop(g, s, t):
    s["v"] = 0.9 * s["v"] + 0.1 * g**2
    return g / (np.sqrt(s["v"]) + 1e-8)


def _adam(g, s, t):
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.999 * s["v"] + 0.001 * g**2
    return s["m"] / (1 - 0.9**t) / (np.sqrt(s["v"] / (1 - 0.999**t)) + 1e-8)


RULES = {"gd": lambda g, s, t: g, "sgd": lambda g, s, t: g, "momentum": _momentum}
RULES |= {"adagrad": _adagrad, "rmsprop": _rmsprop, "adam": _adam}


def _backprop(w1, b1, w2, b2):
    hidden = np.tanh(X @ w1.T + b1)
    out = 2 * (hidden @ w2.T + b2 - Y[:, None]) / len(X)
    back = out @ w2 * (1 - hidden**2)
    return back.T @ X, back.sum(0), out.T @ hidden, out.sum(0)


@pytest.mark.parametrize("name", RULES)
def test_thirty_steps_equal_the_equations(name):
    with jax.enable_x64():
        model = mlp(outputs=1)
        weights, memory = arrays(model), [{"m": 0, "v": 0} for _ in range(4)]
        for t in range(1, 31):
            rate = 0.01 * (1 + np.cos(np.pi * (t - 1) / 30)) / 2
            parts = zip(weights, _backprop(*weights), memory, strict=True)
            weights = [w - rate * RULES[name](g, s, t) for w, g, s in parts]
        result = pt.train(
            model, (X, Y), "mse", registry.as_trainer(name, learning_rate=0.01), steps=30
        )
    for ours, theirs in zip(arrays(result.model), weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_an_optax_factory_and_a_ready_made_optimiser_agree():
    trainers = pt.trainers.Gradient(optax.sgd, 0.125), pt.trainers.Gradient(optax.sgd(0.125))
    assert same(*(pt.train(mlp(outputs=1), (X, Y), "mse", t, steps=5).model for t in trainers))


def test_batch_descent_sees_all_rows_and_mini_batch_descent_does_not():
    costs = [
        pt.train(mlp(outputs=1), values(500), "mse", n, steps=1).history["cost"]
        for n in ("gd", "sgd")
    ]
    assert np.ravel(costs).tolist() == [3 * 500, 3 * 128]
