"""What every registered searcher must do."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import compilations, key, minimise, tick

import polytrain as pt
from polytrain.api import registry
from polytrain.search import Scored

pytestmark = pytest.mark.parametrize("name", pt.names("searcher"))

BOX = pt.spaces.Box(np.full(10, -5.0), 5.0)
SHIFT = np.linspace(-3.5, 3.9, 10, dtype=np.float32)


class Sphere(eqx.Module):
    """Its settings are arrays, so that the tests share one compiled program per searcher."""

    centre: np.ndarray
    nan_above: np.ndarray = eqx.field(default_factory=lambda: np.float32(np.inf))
    grain: np.ndarray = eqx.field(default_factory=lambda: np.float32(0))

    def __call__(self, x):
        value = jnp.sum((x - self.centre) ** 2)
        value = jnp.where(self.grain > 0, jnp.floor(value / self.grain), value)
        return jnp.where(x[0] > self.nan_above, jnp.nan, value)


def test_beats_random_search_on_a_shifted_optimum(name):
    result = minimise(Sphere(SHIFT), BOX, name, 200)
    guesses = np.random.default_rng(0).uniform(-5, 5, (result.evaluations, 10))
    assert np.sum((result.model - SHIFT) ** 2) < 1e-3 * np.sum((guesses - SHIFT) ** 2, 1).min()


def test_has_no_bias_to_the_centre(name):
    def digits(centre):
        runs = [minimise(Sphere(centre), BOX, name, 50, seed) for seed in range(7)]
        return np.median([np.log10(r.history["loss"][0] / r.history["loss"][-1]) for r in runs])

    assert digits(SHIFT) == pytest.approx(digits(0 * SHIFT), rel=0.3)


def test_repeats_by_seed_with_ties_and_leaves_numpy_alone(name):
    plateaus = Sphere(SHIFT, grain=np.float32(20))
    first = minimise(plateaus, BOX, name, 30, seed=1)
    np.random.seed(123)  # noqa: NPY002
    second, other = (minimise(plateaus, BOX, name, 30, seed) for seed in (1, 2))
    assert np.random.random() == np.random.RandomState(123).random()  # noqa: NPY002
    assert np.array_equal(first.model, second.model)
    assert not np.array_equal(first.model, other.model)


def test_survives_nan_in_half_the_space(name):
    for seed in range(4):  # some of these start on NaN
        result = minimise(Sphere(SHIFT, nan_above=np.float32(0.1)), BOX, name, 200, seed)
        assert np.sum((result.model - SHIFT) ** 2) < 0.1


def test_says_so_when_nothing_is_finite(name):
    with pytest.raises(pt.DivergedError, match="no candidate had a finite loss"):
        minimise(Sphere(SHIFT, nan_above=np.float32(-9)), BOX, name, 5)


def test_reports_the_true_best_and_counts_every_evaluation(name):
    log = []

    def logged(x):
        value = jnp.sum(jnp.cos(3 * x) + 0.1 * x**2)
        jax.debug.callback(lambda v: log.append(float(v)), value)
        return value

    result = minimise(logged, BOX, name, 6)
    jax.effects_barrier()
    assert result.evaluations == len(log)
    assert result.history["loss"][-1] == min(log)
    assert float(logged(result.model)) == pytest.approx(result.history["loss"][-1], abs=1e-5)


def test_keeps_its_bounds_under_wild_settings(name):
    wild = {"inertia": 2.0, "weight": 2.0, "learning_rate": 5.0, "sigma": 3.0}
    known = registry.settings_of("searcher", name)
    searcher = registry.make("searcher", name, **{k: v for k, v in wild.items() if k in known})

    def punished(x):  # a candidate outside the box, or NaN, would be the best of all
        return jnp.where(jnp.all((x >= 0.1) & (x <= 0.7)), -jnp.sum(x), -1e9)

    result = minimise(punished, pt.spaces.Box([0.1] * 3, 0.7), searcher, 2000)
    assert -2.1 <= result.history["loss"][-1] < -2.05
    assert np.all(np.asarray(result.model, float) <= 0.7)


@pytest.mark.parametrize("size", [1, 1000, 100_000])
def test_works_at_any_size(name, size):
    space, searcher = pt.spaces.Box(np.full(size, -1.0), 1.0), registry.make("searcher", name)
    losses = minimise(Sphere(np.float32(0.3)), space, searcher, 12).history["loss"]
    assert losses[-1] < losses[0]


def test_refuses_at_once_what_cannot_fit(name):
    space = pt.spaces.Box(np.zeros(100_000), 1.0)
    with compilations() as seen, pytest.raises(pt.InputError, match="population of at most"):
        minimise(jnp.sum, space, registry.make("searcher", name, population=1_000_000), 1)
    assert not seen


def test_asks_for_its_start_first_and_takes_in_newcomers(name):
    searcher, genes = registry.make("searcher", name, population=8), BOX.sample(key(), 8)
    asked, state = searcher.ask(searcher.init(genes, BOX), BOX, tick())
    assert asked.shape == genes.shape
    assert (asked == genes[0]).all(axis=1).any()
    state = searcher.tell(state, Scored(asked, jnp.arange(1.0, 9)), BOX, tick())
    state = searcher.inject(state, Scored(jnp.asarray(SHIFT)[None], jnp.zeros(1)))
    assert np.array_equal(state.survivors.genes[state.survivors.scores.argmin()], SHIFT)
