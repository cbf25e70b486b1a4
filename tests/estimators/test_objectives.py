"""Scorers, costs and pruning through the estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import people

import polytrain as pt
from polytrain.api import registry

FRAME = people()
X, LABELS = FRAME[["age", "visits", "city"]], FRAME["bought"]
QUICK = {"hidden": (8,), "max_steps": 100, "validation_fraction": 0, "random_state": 0}


def test_a_scorer_sees_the_users_labels():
    scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no")
    model = pt.NeuralClassifier(objective=scorer, **QUICK).fit(X, LABELS)
    assert model.history_["loss"][-1] == pytest.approx(-scorer(model, X, LABELS), abs=1e-6)


def test_a_scorer_sees_the_users_units_and_weights():
    y, weights = 100 * FRAME["spend"], np.arange(240) % 3 + 1
    model = pt.NeuralRegressor(objective="neg_mean_absolute_percentage_error", **QUICK)
    said = model.fit(X, y, weights).predict(X)
    expected = metrics.mean_absolute_percentage_error(y, said, sample_weight=weights)
    assert model.history_["loss"][-1] == pytest.approx(expected, rel=1e-4)
    with pytest.raises(pt.InputError, match="is for regression"):
        pt.NeuralClassifier(objective="r2").fit(X, LABELS)


def test_costs_by_label_are_the_matrix_in_the_order_of_the_classes():
    by_label = {"yes": {"yes": 0, "no": 7}, "no": {"yes": 1, "no": 0}}
    forms = [[0, 1], [7, 0]], by_label, pd.DataFrame(by_label).T
    fits = [pt.NeuralClassifier(costs=x, **QUICK).fit(X, LABELS).predict_proba(X) for x in forms]
    assert np.array_equal(fits[0], fits[1]) and np.array_equal(fits[0], fits[2])
    with pytest.raises(pt.InputError, match="each pair of the labels"):
        pt.NeuralClassifier(costs={"yes": {"no": 7}}).fit(X, LABELS)
    with pytest.raises(pt.InputError, match="one or the other"):
        pt.NeuralClassifier(costs=by_label, objective="f1").fit(X, LABELS)


def test_pruning_names_the_columns_that_matter_and_gives_estimators(tmp_path):
    model = pt.NeuralClassifier(**QUICK | {"max_steps": 1000}).fit(X, LABELS)
    new = people(seed=1)
    front = model.prune(new, new["bought"], budget=300)
    point = next(point for point in front if point.size == 2)
    assert point.kept.tolist() == ["age", "city"]
    point.model.save(tmp_path / "small.ptm")
    small = pt.load(tmp_path / "small.ptm")
    assert small.score(new.assign(visits=1e3), new["bought"]) == pytest.approx(1 - point.loss)


def test_a_registered_model_is_built_only_at_the_sizes_of_the_data(monkeypatch):
    def fussy(in_size, out_size, *, key):
        assert (in_size, out_size) == (1, 1)
        return pt.models.MLP(1, 1, 4, key=key)

    monkeypatch.setitem(registry._REGISTRY["model"], "fussy", fussy)
    model = pt.NeuralRegressor(model="fussy", max_steps=2).fit(X[["age"]], FRAME["spend"])
    assert model.n_steps_ == 2
