import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from support import classes, people, values

import polytrain as pt

QUICK = {"hidden": (8,), "max_steps": 800, "random_state": 0}
X, Y = classes(300)


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-1, 7],
        [0.5, 2.5],
        np.int32([3, 4]),
        np.array(["a", "A"], object),
    ],
)
def test_predict_returns_the_users_own_labels(labels, tmp_path):
    y = np.asarray(labels)[Y]
    fitted = pt.NeuralClassifier(**QUICK).fit(X, y)
    fitted.save(tmp_path / "m.ptm")
    for estimator in (fitted, pt.load(tmp_path / "m.ptm")):
        assert estimator.predict(X).dtype == y.dtype
        assert np.mean(estimator.predict(X) == y) > 0.9


def test_a_class_with_one_row_is_kept():
    y = np.r_[["rare"], np.array(["a", "b"])[Y[1:]]]
    fitted = pt.NeuralClassifier(**QUICK).fit(X, y)
    assert fitted.classes_.tolist() == ["a", "b", "rare"]
    np.testing.assert_allclose(fitted.predict_proba(X).sum(1), 1)


def test_frames_with_text_and_gaps_give_one_model_whatever_their_dtypes():
    frame = people()
    x, y = frame[["age", "visits", "city"]], frame["bought"]
    nullable = x.convert_dtypes().astype({"city": "category"})
    polars = pl.DataFrame({name: x[name].tolist() for name in x})
    forms = [x, nullable, x.astype(object), polars, x.to_numpy(), x.to_numpy().tolist()]
    fits = [pt.NeuralClassifier(**QUICK).fit(form, y).predict_proba(form) for form in forms]
    assert np.mean((fits[0][:, 1] > 0.5) == (y == "yes")) > 0.9
    for other in fits[1:]:
        np.testing.assert_array_equal(other, fits[0])


def test_new_frames_match_by_name():
    frame = people()
    fitted = pt.NeuralRegressor(**QUICK).fit(frame[["age", "city"]], frame["spend"])
    shuffled = frame[["city", "bought", "age"]].rename(columns=str.upper)
    np.testing.assert_array_equal(fitted.predict(shuffled), fitted.predict(frame))
    assert np.isfinite(fitted.predict(frame.assign(city="Oslo", age=None))).all()
    with pytest.raises(pt.InputError, match="lacks columns that the model uses: 'age'"):
        fitted.predict(frame[["city"]])


def test_integers_and_read_only_arrays():
    x = (10 * X).astype(np.int16)
    x.flags.writeable = False
    assert pt.NeuralClassifier(**QUICK).fit(x, Y.astype(np.int32)).score(x, Y) > 0.9


@pytest.mark.parametrize("trainer", ["adam", "lm", "pso"])
def test_unscaled_data_is_as_good_as_scaled(trainer):
    x, y = (a.astype(float) for a in values(300))
    scores = [
        pt.NeuralRegressor(trainer=trainer, **QUICK).fit(a, b).score(a, b)
        for a, b in [(x, y), (1e9 + x, 1e-6 + 1e-9 * y)]
    ]
    assert scores[0] > 0.95
    assert scores[1] == pytest.approx(scores[0], abs=0.02)


def test_without_hidden_layers_several_targets_equal_least_squares():
    y, w = np.c_[values(300)[1], 1000 * X[:, 2] + X[:, 3] ** 2], 1 + np.arange(300) % 3
    exact = {"hidden": (), "trainer": "lm", "validation_fraction": 0, "max_steps": 30}
    ours = pt.NeuralRegressor(**exact).fit(X, y, sample_weight=w).predict(X)
    expected = LinearRegression().fit(X, y, sample_weight=w).predict(X)
    np.testing.assert_allclose(ours / y.std(0), expected / y.std(0), atol=2e-3)


def test_weights_equal_repeated_rows():
    y, counts = np.arange(300) % 100 == 0, np.where(np.arange(300) % 100 == 0, 2, 1)  # 99 to 1
    exact = QUICK | {"max_steps": 20, "validation_fraction": 0, "batch_size": None}
    fits = [
        pt.NeuralClassifier(**exact).fit(X.repeat(counts, 0), y.repeat(counts)),
        pt.NeuralClassifier(**exact).fit(X, y, sample_weight=counts),
        pt.NeuralClassifier(**exact, class_weight={True: 2}).fit(X, y),
    ]
    for other in fits[1:]:
        np.testing.assert_allclose(other.history_["loss"], fits[0].history_["loss"], rtol=1e-4)


def test_balanced_weights_give_each_class_an_equal_say():
    y = np.arange(300) % 30 == 0
    linear = {"hidden": (), "trainer": "lm", "validation_fraction": 0, "max_steps": 20}
    fitted = pt.NeuralClassifier(**linear, class_weight="balanced").fit(X * 0, y)
    np.testing.assert_allclose(fitted.predict_proba(X[:1] * 0), [[0.5, 0.5]], atol=1e-3)


@pytest.mark.parametrize("objective", ["cross_entropy", "accuracy", "f1"])
def test_the_history_and_the_metrics_agree(objective):
    x, y = classes(90, 1)
    fitted = pt.NeuralClassifier(objective=objective, **QUICK | {"max_steps": 60})
    fitted.fit(X, Y, X_val=x, y_val=y)
    expected = {
        "cross_entropy": metrics.log_loss(y, fitted.predict_proba(x)),
        "accuracy": 1 - fitted.score(x, y),
        "f1": 1 - metrics.f1_score(y, fitted.predict(x)),
    }
    assert fitted.history_["validation"].min() == pytest.approx(expected[objective], abs=1e-5)


def test_preprocessing_never_sees_the_validation_rows():
    x, y = values(300)
    fitted = pt.NeuralRegressor(**QUICK).fit(x, y, X_val=x + 100, y_val=y + 100)
    scaled = fitted._pipeline.features.encode(fitted._table(x, fitted._pipeline.columns, False))
    np.testing.assert_allclose([scaled.mean(0), scaled.std(0) - 1], 0, atol=1e-5)
    assert fitted._pipeline.target.mean == pytest.approx(y.mean(), abs=1e-6)
    inner = pt.NeuralRegressor(**QUICK).fit(x, y)._pipeline
    assert inner.run["rows"] == {"train": 255, "validation": 45}
    assert inner.target.mean != pytest.approx(y.mean(), abs=1e-6)


def test_a_regressors_own_objective_is_in_the_users_units():
    x, y = values(300)
    above = pt.NeuralRegressor(objective=lambda said, y: jnp.square(said - y - 50), **QUICK)
    assert np.mean(above.fit(x, 100 * y).predict(x) - 100 * y) == pytest.approx(50, abs=3)


def test_the_example_in_the_design():
    settings = {"model": "mlp", "hidden": (32,), "activation": "tanh", "trainer": "pso"}
    fitted = pt.NeuralClassifier(**settings, objective="f1", max_steps=500, random_state=0)
    said = fitted.fit(X, Y, sample_weight=1 + Y).predict(X)
    assert metrics.f1_score(Y, said) > metrics.f1_score(Y, np.ones_like(Y)) + 0.1


def test_grid_search_and_pickle():
    grid = {"learning_rate": [1e-6, 1e-2]}
    search = GridSearchCV(pt.NeuralClassifier(**QUICK), grid, cv=2).fit(X, Y)
    assert search.best_params_ == {"learning_rate": 1e-2}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"objective": "mse"}, Y, "is for regression"),
        ({"trainer": "lm", "objective": "f1"}, Y, "Use one of"),
        ({"trainer": "pso", "learning_rate": 0.1}, Y, "no pso setting 'learning_rate'"),
        ({"class_weight": {"x": 2}}, Y, "class_weight"),
        ({"model": "cnn"}, Y, "no model 'cnn'"),
        ({}, pd.Series(["a", None, "b"] * 100), "gaps"),
        ({}, 0 * Y, "one class"),
    ],
)
def test_mistakes_are_named(settings, y, message):
    with pytest.raises(pt.InputError, match=message):
        pt.NeuralClassifier(**settings).fit(X, y)


@pytest.mark.parametrize(
    ("scale", "offset", "trainer"), [(1e-6, 0, "adam"), (1e4, 0, "sgd"), (1, 1e9, "es")]
)
def test_an_own_objective_works_in_any_units_and_is_reported_in_them(scale, offset, trainer):
    x, y = values(300)
    y = scale * y.astype(float) + offset
    squared = (lambda p, y: np.square(np.asarray(p) - y)) if offset else (lambda p, y: (p - y) ** 2)
    settings = QUICK | {"trainer": trainer, "max_steps": 150 if offset else 800}
    fitted = pt.NeuralRegressor(objective=squared, **settings).fit(x, y, X_val=x, y_val=y)
    assert fitted.score(x, y) > 0.9
    mse = np.mean((fitted.predict(x) - y) ** 2)
    assert fitted.history_["validation"].min() == pytest.approx(mse, rel=1e-3, abs=0)
    if offset:
        with pytest.raises(pt.InputError, match="Subtract the mean"):
            pt.NeuralRegressor(objective=lambda p, y: (p - y) ** 2).fit(x, y)


@pytest.mark.parametrize("y", [pd.Series(Y, dtype="boolean"), pd.Series(Y + 2**60, dtype="Int64")])
def test_nullable_labels_keep_their_type(y):
    labels = pt.NeuralClassifier(max_steps=1).fit(X, y).classes_
    assert (labels.dtype, labels.tolist()) == (y.dtype.numpy_dtype, sorted(set(y)))


def test_the_short_cut_for_float_matrices_equals_the_table_path():
    x = np.c_[np.ones(300), np.exp(3 * X[:, 0]), np.where(X[:, 1] > 1, np.nan, X[:, 1])]
    fitted = pt.NeuralClassifier(max_steps=5).fit(x, Y)
    assert np.array_equal(fitted.predict_proba(x), fitted.predict_proba(x.tolist()))
    with pytest.raises(pt.InputError, match="infinity"):
        fitted.predict(np.full((1, 3), np.inf))
