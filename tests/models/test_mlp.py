import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from support import classes, key, mlp

import polytrain as pt
from polytrain.layers import BATCH_AXIS, BatchNorm, tanh
from polytrain.layers.stateful import observe

NUMPY = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "sigmoid": special.expit}


@pytest.mark.parametrize("activation", NUMPY)
def test_forward_pass_equals_numpy(activation):
    model, (x, _) = mlp(hidden=(5, 3), activation=activation), classes(20)
    expected = x
    for layer in model.layers[:-1]:
        expected = NUMPY[activation](expected @ layer.weight.T + layer.bias)
    expected = expected @ model.layers[-1].weight.T + model.layers[-1].bias
    np.testing.assert_allclose(pt.predict(model, x), expected, atol=1e-6)


def test_tanh_is_right_to_float32_rounding():
    x = np.geomspace(1e-30, 1e30, 50_001, dtype=np.float32)
    x = np.r_[x, -x, np.linspace(-9, 9, 100_000, dtype=np.float32), np.float32(np.inf)]
    exact = np.tanh(x.astype(float))
    np.testing.assert_allclose(jax.jit(tanh)(x), exact, rtol=5e-7)
    np.testing.assert_allclose(jax.vmap(jax.grad(tanh))(x), 1 - exact**2, atol=1.1e-6)
    assert np.isnan(jax.jit(tanh)(np.float32(np.nan)))


def test_weights_start_as_glorot_advises():
    layer, limit = mlp(200, 2, (100,)).layers[0], np.sqrt(6 / 300)
    assert stats.kstest(np.ravel(layer.weight), "uniform", (-limit, 2 * limit)).pvalue > 0.01
    assert not layer.bias.any()


def test_dropout_keeps_the_mean_in_training_and_is_off_otherwise():
    model, x = mlp(dropout=0.4), jnp.ones(4)
    drawn = jax.vmap(lambda k: observe(model, x, k)[0])(jax.random.split(key(), 20_000))
    assert np.array_equal(model(x), mlp()(x))
    assert drawn.std(0).min() > 0.1
    np.testing.assert_allclose(drawn.mean(0), model(x), atol=0.03)


def test_batch_norm_by_hand():
    batch = jnp.array([[1.0], [3.0], [8.0]])  # mean 4; variance 26/3, or 13 unbiased
    over_rows = jax.vmap(BatchNorm(1).observe, out_axes=(0, None), axis_name=BATCH_AXIS)
    outputs, seen = over_rows(batch)
    np.testing.assert_allclose(outputs, (batch - 4) / np.sqrt(26 / 3), rtol=1e-5)
    np.testing.assert_allclose(np.ravel(seen.running.value), [0.4, 0.9 + 1.3], rtol=1e-6)
    np.testing.assert_allclose(seen(batch[1]), [2.6 / np.sqrt(2.2)], rtol=1e-5)


def test_xor_needs_the_hidden_layer():
    x, y = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    deep, flat = (pt.train(mlp(2, 2, h), (x, y), trainer="lm", steps=40) for h in [(4,), ()])
    assert pt.predict(deep.model, x).argmax(1).tolist() == y.tolist()
    assert flat.history["loss"][-1] == pytest.approx(np.log(2), rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [{"hidden": (0,)}, {"hidden": (10**6, 10**6)}, {"activation": "rleu"}, {"dropout": 1}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(pt.InputError):
        mlp(**settings)
