"""What every registered trainer must do, by what it needs and reports."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import classes, compilations, log_loss, mlp, python, same, together, values

import polytrain as pt
from polytrain.api import registry
from polytrain.core import trees
from polytrain.core.protocols import Offer
from polytrain.trainers.then import stages

every_trainer = pytest.mark.parametrize("name", together(pt.names("trainer")))
# What `Search` and `Gradient` do the same for every searcher or optimiser is tried on a few.
ALIKE = ["sgd", "momentum", "adagrad", "rmsprop", "delta-bar-delta", "quickprop", "optax"]
ALIKE += ["gauss-newton", *pt.names("searcher")]
KINDS = [name for name in pt.names("trainer") if name not in ALIKE] + ["es", "ga"]
every_kind = pytest.mark.parametrize("name", KINDS)
DATA = classes()


def needs_derivatives(name):
    parts = stages(registry.as_trainer(name))
    return any(part.needs - {Offer.PER_EXAMPLE} for part, slot in parts if not slot.smooth)


def fit(name, steps=40, model=None, data=DATA, **settings):
    return pt.train(model or mlp(), data, "cross_entropy", name, steps=steps, **settings)


@every_trainer
def test_at_its_defaults_it_beats_random_search_and_generalises(name):
    if name == "random":
        pytest.skip("the control")
    result, (x, y) = fit(name, steps=None), classes(seed=1)
    w = np.random.default_rng(0).normal(size=(5000, 44))
    hidden = np.tanh(DATA[0] @ w[:, :24].reshape(-1, 4, 6) + w[:, None, 24:30])
    guesses = hidden @ w[:, 30:42].reshape(-1, 6, 2) + w[:, None, 42:]
    assert result.history["loss"][-1] < 0.5 * min(log_loss(g, DATA[1]) for g in guesses)
    assert np.mean(pt.predict(result.model, x).argmax(1) == y) > 0.88


@every_trainer
def test_takes_exactly_its_steps_and_reports_its_true_loss(name):
    model = mlp()
    result = fit(name, 37, model)
    history = result.history
    assert (result.steps, result.stop_reason) == (37, "max_steps")
    assert history["step"].tolist() == list(range(1, 38))
    assert np.all(np.diff(history["cost"]) > 0) and np.all(np.diff(history["seconds"]) > 0)
    true = log_loss(pt.predict(result.model, DATA[0]), DATA[1])
    assert history["loss"][-1] == pytest.approx(true, rel=1e-3, abs=1e-7)
    assert same(model, mlp())


@every_trainer
def test_repeats_by_seed_however_it_is_chunked(name):
    first, second = fit(name, seed=3), fit(name, seed=3, check_every=7)
    assert same(first.model, second.model)
    assert np.array_equal(first.history["loss"], second.history["loss"])


@every_trainer
def test_compiles_once(name):
    fit(name)
    numeric = {k: v for k, v in registry.settings_of("trainer", name).items() if type(v) is float}
    other = registry.as_trainer(name, **{k: v * 0.9 for k, v in numeric.items()})
    model = mlp(seed=5)
    with compilations() as seen:
        pt.train(model, classes(seed=2), "cross_entropy", other, steps=77, seed=9)
    assert seen == []


@every_trainer
def test_nan_never_comes_back_as_a_model(name):
    broken = eqx.tree_at(lambda m: m.layers[0].bias, mlp(), jnp.full(6, jnp.nan))
    with pytest.raises(pt.DivergedError):
        fit(name, model=broken)


@every_kind
def test_serves_a_count_or_lists_the_trainers_that_can(name):
    if needs_derivatives(name):
        model = mlp()
        with (
            compilations() as seen,
            pytest.raises(pt.InputError, match=r"Use one of: refine, .*es, pso, ga"),
        ):
            pt.train(model, DATA, "accuracy", name)
        assert not seen
    else:
        result = pt.train(mlp(), DATA, "accuracy", name, steps=150)
        error = np.mean(pt.predict(result.model, DATA[0]).argmax(1) != DATA[1])
        assert result.history["loss"][-1] == pytest.approx(error, abs=1e-6)
        assert error < 0.55 * min(DATA[1].mean(), 1 - DATA[1].mean())


@every_kind
def test_a_weight_of_two_is_a_repeated_row(name):
    x, y = values(100)
    twice = np.r_[np.arange(100), np.arange(3)]
    runs = [
        pt.train(mlp(outputs=1), data, "mse", name, steps=3, batch_size=None).history["loss"]
        for data in [(x, y, np.bincount(twice)), (x[twice], y[twice])]
    ]
    steps = 1 if name == "oddball-sgd" else 3  # its draws agree only in distribution
    np.testing.assert_allclose(runs[0][:steps], runs[1][:steps], rtol=1e-3)


@every_kind
def test_leaves_frozen_layers_and_statistics_alone(name):
    model = mlp(dropout=0.3, batch_norm=True)
    model = eqx.tree_at(lambda m: m.layers[0], model, replace_fn=pt.Frozen)
    result = fit(name, 15, model)
    assert trees.count_weights(model) == 12 + 14
    assert same(result.model.layers[0], model.layers[0])
    assert not same(result.model.layers[1], model.layers[1])
    learns_statistics = any(x.backpropagates for x, _ in stages(registry.as_trainer(name)))
    assert same(result.model.norms[0].running, model.norms[0].running) != learns_statistics
    true = log_loss(jax.vmap(result.model)(DATA[0]), DATA[1])
    assert result.history["loss"][-1] == pytest.approx(true, rel=1e-3, abs=1e-7)


STATES = [*KINDS, "pso", "de", "cma-es", "l-shade", "continental-ga"]
RESUMED = {"steps": 20, "batch_size": 64, "validation": classes(60, 4), "check_every": 2}


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """Each kind of state, stopped at step 10 here and carried on in one new process."""
    folder = tmp_path_factory.mktemp("resumed")
    for name in STATES:
        stopped = fit(name, checkpoint=folder / name, callback=lambda s: s.step >= 10, **RESUMED)
        assert (stopped.steps, stopped.stop_reason) == (10, "callback")
    code = """
import sys, numpy as np, polytrain as pt, support as s
for name in sys.argv[2:]:
    r = pt.train(s.mlp(), s.classes(), "cross_entropy", name, steps=20, batch_size=64, resume=True,
                 validation=s.classes(60, 4), check_every=2, checkpoint=f"{sys.argv[1]}/{name}")
    np.savez(f"{sys.argv[1]}/{name}.npz", *s.arrays(r.model), at=r.resumed_from, **r.history)
"""
    python(code, folder, *STATES)
    return folder


@pytest.mark.xdist_group("resumed")
@pytest.mark.parametrize("name", STATES)
def test_resumes_exactly_in_a_new_process(name, resumed):
    whole, saved = fit(name, **RESUMED), np.load(resumed / f"{name}.npz")
    assert saved["at"] == 10
    assert same(whole.model, [saved[f"arr_{i}"] for i in range(4)])
    for column in set(whole.history) - {"seconds"}:
        np.testing.assert_array_equal(saved[column], whole.history[column])
