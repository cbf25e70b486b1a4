"""Search over a part of a model, and masks over one."""

import itertools

import equinox as eqx
import jax
import numpy as np
import pytest
from support import arrays, classes, key, log_loss, mlp

import polytrain as pt
from polytrain.core import trees
from polytrain.spaces.parts import part_of
from polytrain.trainers import Search

DATA = classes()


@pytest.fixture(scope="module")
def trained():
    return pt.train(mlp(), DATA, steps=300).model


@pytest.mark.parametrize(
    ("over", "moved"),
    [
        ("last-layer", [False, False, True, True]),
        ("biases", [False, True, False, True]),
        ("output-biases", [False, False, False, True]),
        (lambda model: model.layers[0].weight, [True, False, False, False]),
    ],
)
def test_only_the_part_moves_and_the_loss_falls(over, moved, trained):
    result = pt.train(trained, DATA, trainer=Search(pt.search.ES(16), over=over), steps=60)
    pairs = zip(arrays(result.model), arrays(trained), strict=True)
    assert [not np.array_equal(*pair) for pair in pairs] == moved
    before = log_loss(pt.predict(trained, DATA[0]), DATA[1])
    assert result.history["loss"][-1] < result.history["loss"][0] <= before + 1e-6


def test_a_subspace_has_as_many_directions_as_genes_and_starts_at_the_model(trained):
    space = part_of(trained, 5)
    genes = space.sample(key(), 20)
    moves = jax.vmap(lambda row: trees.flatten(space.decode(row)))(genes) - trees.flatten(trained)
    assert np.linalg.matrix_rank(moves, 1e-4) == 5 and np.all(np.ptp(moves, axis=0) > 0)
    np.testing.assert_allclose(space.encode(space.decode(genes[0])), genes[0], atol=1e-5)
    assert not np.any(space.encode(trained))
    result = pt.train(trained, DATA, trainer=Search(pt.search.DE(16), over=5), steps=40)
    assert result.history["loss"][-1] < log_loss(pt.predict(trained, DATA[0]), DATA[1])


def test_the_biases_of_a_convolution_are_biases():
    layers = [eqx.nn.Conv2d(1, 3, 2, key=key()), eqx.nn.Linear(3, 2, use_bias=False, key=key())]
    sizes = [part_of(layers, over).size for over in ("biases", "last-layer", "output-biases")]
    assert sizes == [3, 6, 6]


@pytest.mark.parametrize("over", ["last", 0, 2.5, True, lambda model: model.norms])
def test_a_part_that_is_not_there_is_refused(over):
    with pytest.raises(pt.InputError, match=r"part|directions"):
        pt.train(mlp(), DATA, trainer=Search(pt.search.ES(), over=over))


def error(model, x=DATA[0]):
    return np.mean(pt.predict(model, x).argmax(1) != DATA[1])


def test_the_front_of_features_is_the_enumerated_one(trained):
    x, best = DATA[0], {}
    for mask in itertools.product([0, 1], repeat=4):
        loss = error(trained, np.where(mask, x, x.mean(0)))
        best[sum(mask)] = min(best.get(sum(mask), 1), loss)
    expected = {n: e for n, e in best.items() if all(e < best[m] for m in range(n))}
    front = pt.prune(trained, DATA, budget=500)
    assert {point.size: point.loss for point in front} == pytest.approx(expected)
    assert next(point for point in front if point.size == 2).kept.tolist() == [0, 1]
    assert [error(point.model) for point in front] == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("over", ["units", "weights"])
def test_each_point_has_the_size_and_the_loss_that_it_claims(over, trained):
    front = pt.prune(trained, DATA, over, budget=2000)
    for point in front:
        first, last = (np.asarray(layer.weight) != 0 for layer in point.model.layers)
        assert point.size == (first.any(1).sum() if over == "units" else first.sum() + last.sum())
        assert point.loss == pytest.approx(error(point.model), abs=1e-6)
    assert np.all(np.diff([point.loss for point in front]) < 0)
    assert front[-1].loss <= error(trained) + 1e-6
    assert len(front) > 3 and front[0].size == 0


def test_features_that_bypass_the_first_layer_cannot_be_pruned():
    class Skipping(eqx.Module):
        layer: eqx.nn.Linear

        def __call__(self, x):
            return self.layer(x) + x[:2]

    with pytest.raises(pt.InputError, match="through the model's first layer"):
        pt.prune(Skipping(eqx.nn.Linear(4, 2, key=key())), DATA)
    with pytest.raises(pt.InputError, match="must have a bias"):
        pt.prune(eqx.nn.Linear(4, 2, use_bias=False, key=key()), (DATA[0] + 5, DATA[1]))


def test_layers_are_pruned_in_the_order_of_their_use(trained):
    class HeadFirst(eqx.Module):
        head: eqx.nn.Linear
        body: eqx.nn.Linear

        def __call__(self, x):
            return self.head(pt.layers.tanh(self.body(x)))

    models = trained, HeadFirst(*trained.layers[::-1])
    fronts = [[(p.size, p.loss) for p in pt.prune(m, DATA, "units", budget=2000)] for m in models]
    assert fronts[0] == fronts[1]
