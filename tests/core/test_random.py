"""Statistical tests of the fast generator. Seeds are fixed, so none of them can flake."""

import jax
import numpy as np
import pytest
from scipy import stats
from support import key

from polytrain.core.random import as_key, bell, uniform_pair

N = 1 << 20


def even(cells, count):
    """Counts must be neither too uneven nor too even."""
    p = stats.chisquare(np.bincount(np.ravel(cells).astype(int), minlength=count)).pvalue
    return 1e-4 < p < 1 - 1e-4


def bits(key, shape=(N,)):
    return np.asarray(jax.random.bits(key, shape))


@pytest.mark.parametrize("seed", range(3))
def test_every_byte_is_uniform_and_independent_of_its_neighbours(seed):
    words = bits(key(seed))
    for shift in (0, 8, 16, 24):
        byte = words >> shift & 255
        for lag in (1, 2, 64, 1922, 65_536):
            assert even(byte[:-lag] * 256 + byte[lag:], 65_536)


def test_triples_fill_the_cube_and_gaps_are_geometric():
    u = np.asarray(jax.random.uniform(key(), (N, 3)))
    assert even((u * 32).astype(int) @ [1024, 32, 1], 32**3)
    gaps = np.diff(np.flatnonzero(u.ravel() < 0.01))
    assert (gaps.mean(), gaps.std()) == pytest.approx((100, 99.5), rel=0.02)


def test_the_same_position_is_independent_across_steps_and_splits():
    folded = jax.vmap(lambda i: jax.random.fold_in(key(), i))(np.arange(1 << 16))
    for keys in (folded, jax.random.split(key(), 1 << 16)):
        words = np.asarray(jax.vmap(lambda k: jax.random.bits(k, (4,)))(keys)) >> 27
        assert even(words[:-1] * 32 + words[1:], 1024)
        assert len(np.unique(jax.random.key_data(keys), axis=0)) == 1 << 16


def test_neighbouring_seeds_give_unrelated_numbers():
    split = [jax.random.split(as_key(jax.random.key(seed)))[0] for seed in range(4)]
    for keys in (split, [key(seed) for seed in range(4)]):
        for other in keys[1:]:
            flipped = np.bitwise_count(bits(keys[0], (1 << 16,)) ^ bits(other, (1 << 16,)))
            assert flipped.mean() == pytest.approx(16, abs=0.1)


def test_a_pair_is_uniform_and_independent():
    a, b = map(np.asarray, uniform_pair(key(), (N,)))
    assert even((a * 128).astype(int) * 128 + (b * 128).astype(int), 128**2)
    assert a.min() > 0 and a.max() < 1


def test_bell_has_the_moments_of_four_uniforms():
    x = np.asarray(bell(key(), (N,)), float)
    np.testing.assert_allclose(stats.describe(x)[2:], [0, 1, 0, -0.3], atol=0.01)
