"""The networks that are trained by search, against their equations."""

import equinox as eqx
import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris
from support import classes, key, mlp, values

import polytrain as pt
from polytrain.core import trees
from polytrain.spaces import Weights

SERIES = np.float32(np.random.default_rng(0).normal(size=(5, 2)))


def scattered(model):
    space = Weights(model)
    return space.decode(space.sample(key(1), 1)[0])


def test_a_link_counts_only_while_its_switch_is_on():
    model, x = scattered(pt.models.link_switch(4, 2, 3, key=key())), classes()[0]
    gated = [
        [np.where(s > 0, w, 0) for s, w in zip(*map(trees.weight_leaves, parts), strict=True)]
        for parts in ((layer.switches, layer.links) for layer in model.layers)
    ]
    expected = expit(x @ gated[0][0].T + gated[0][1]) @ gated[1][0].T + gated[1][1]
    np.testing.assert_allclose(pt.predict(model, x), expected, atol=1e-6)
    first = model.layers[0]
    off = first.switches.weight <= 0
    assert 0 < off.sum() < off.size
    other = eqx.tree_at(lambda m: m.layers[0].links.weight, model, first.links.weight + 9 * off)
    assert np.array_equal(pt.predict(other, x), pt.predict(model, x))


def test_ternary_weights_by_hand():
    latent = np.float32([[0.1, -0.5, 0.9, -0.1]])  # the mean size is 0.4, so the cut is at 0.28
    plain = eqx.tree_at(lambda m: m.weight, eqx.nn.Linear(4, 1, key=key()), latent)
    np.testing.assert_allclose(pt.layers.Ternary(plain).linear().weight, [[0, -0.7, 0.7, 0]], 1e-6)


@pytest.mark.parametrize("kind", ["step", "ternary", "link-switch"])
def test_a_network_without_a_gradient_trains_by_default_and_refuses_backpropagation(kind):
    model = {
        "step": lambda: mlp(hidden=(24,), activation="step"),
        "ternary": lambda: pt.models.ternary(4, 2, 24, key=key()),
        "link-switch": lambda: pt.models.link_switch(4, 2, key=key()),
    }[kind]()
    x, y = classes(seed=1)
    assert np.mean(pt.predict(pt.train(model, classes()).model, x).argmax(1) == y) > 0.88
    with pytest.raises(pt.InputError, match=r"a gradient.*ternary.*node-perturbation"):
        pt.train(model, classes(), trainer="adam")


def test_elman_follows_its_recurrence():
    model, h = scattered(pt.models.Elman(2, 3, 4, key=key())), np.zeros(4)
    weight, bias = map(np.asarray, (model.cell.linear.weight, model.cell.linear.bias))
    for x in SERIES:
        h = np.tanh(weight[:, :2] @ x + weight[:, 2:] @ h + bias)
    expected = model.readout.weight @ h + model.readout.bias
    np.testing.assert_allclose(pt.predict(model, SERIES[None])[0], expected, atol=1e-5)


def test_the_fuzzy_network_follows_its_rules():
    model, h = scattered(pt.models.RecurrentFuzzy(2, 1, 3, key=key())), np.zeros(3)
    m, log_sigma, w, a, b, c = (np.asarray(x, float) for x in trees.weight_leaves(model))
    for x in SERIES:
        firing = expit(h) * np.exp(-((x - m) ** 2) / np.exp(log_sigma) ** 2).prod(1)
        expected = firing @ (a @ x + b + c * h) / firing.sum()
        h = w @ firing
    assert pt.predict(model, SERIES[None])[0, 0] == pytest.approx(expected, abs=1e-5)
    assert np.isfinite(pt.predict(model, 1e4 * SERIES[None])).all()


@pytest.mark.parametrize("kind", [pt.models.Elman, pt.models.RecurrentFuzzy])
def test_hgapso_teaches_a_recurrent_network_to_use_the_past(kind):
    x = np.float32(np.random.default_rng(0).uniform(-1, 1, (300, 4)))
    y = x[:, -1] - x[:, -2]  # from the last step alone, the error cannot be under 1/3
    result = pt.train(kind(1, 1, 3, key=key()), (x[:200], y[:200]), trainer="hgapso", steps=300)
    assert np.mean((pt.predict(result.model, x[200:])[:, 0] - y[200:]) ** 2) < 0.1


def test_descriptions_are_least_squares_fits_of_the_best_pairs():
    x, y = values()
    y = y + x[:, 2] * x[:, 3]
    model = pt.train(pt.models.Polynomial(4, 1, 2, key=key()), (x, y), steps=1).model
    fits = {}
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        u, v = x[:, i], x[:, j]
        terms = np.column_stack([np.ones(200), u, v, u * v, u**2, v**2])
        fits[i, j] = terms @ np.linalg.lstsq(terms, y)[0]
    best = sorted(fits.values(), key=lambda fit: np.sum((fit - y) ** 2))[:2]
    described = eqx.filter_vmap(model.describe)(x)[..., 0]
    np.testing.assert_allclose(described, np.transpose(best), atol=1e-4)
    assert trees.count_weights(model) == 2 + 4 + 1


def test_a_ga_trains_the_polynomial_network_on_iris():
    x, y = load_iris(return_X_y=True)
    held = np.arange(150) % 3 == 0
    model = pt.NeuralClassifier(model="polynomial", trainer="ga", max_steps=200, random_state=0)
    assert model.fit(x[~held], y[~held]).score(x[held], y[held]) >= 0.94
