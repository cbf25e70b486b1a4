import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

import polytrain as pt
from polytrain.data import instances


def by_the_book(x, y):
    d = np.linalg.norm(x[:, None] - x, axis=2) + np.diag(np.full(len(x), np.inf))
    kept = [i for i in range(len(x)) if np.sum(y[np.argsort(d[i])[:3]] == y[i]) >= 2]
    while True:
        enemy = {i: min(d[i, j] for j in kept if y[j] != y[i]) for i in kept}
        reach = {i: {j for j in kept if d[i, j] < enemy[i]} for i in kept}
        stay = [i for i in kept if len(reach[i]) <= sum(i in reach[j] for j in kept)]
        if stay == kept:
            return kept
        kept = stay


@pytest.mark.parametrize("seed", range(4))
def test_equals_the_definition_in_blocks_of_any_size(seed, monkeypatch):
    monkeypatch.setattr(instances, "_BLOCK_CELLS", 1000)
    x = np.random.default_rng(seed).normal(size=(120, 3))
    y = x[:, 0] + x[:, 2] / 2 > 0
    assert pt.select_instances(x[:, :2], y).tolist() == by_the_book(x[:, :2], y)


def test_half_of_iris_or_less_serves_a_nearest_neighbour_about_as_well():
    x, y = load_iris(return_X_y=True)
    shares, losses = [], []
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(x, y):
        kept = train[pt.select_instances(x[train], y[train])]
        whole, part = (KNeighborsClassifier(1).fit(x[r], y[r]) for r in (train, kept))
        shares.append(len(kept) / len(train))
        losses.append(whole.score(x[test], y[test]) - part.score(x[test], y[test]))
    assert np.mean(shares) <= 0.5 and np.mean(losses) <= 0.05


def test_a_class_of_one_row_survives_and_bad_input_is_refused():
    x = np.arange(9.0)[:, None]
    assert 4 in pt.select_instances(x, list("aaaabaaaa"))
    with pytest.raises(pt.InputError, match="a row for each label"):
        pt.select_instances(x, [0, 1])
