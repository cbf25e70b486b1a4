import runpy
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from support import classes, people

import polytrain as pt

ODD = 'x\'"""\n); import os #'
TRAIN = people().assign(day=pd.date_range("1969-12-01", periods=240, freq="31h"))
TRAIN = TRAIN.assign(
    **{ODD: 1e9 + np.exp(TRAIN["age"] / 5), "prediction": np.tile(["Straße", "7", None, "a.b"], 60)}
)
COLUMNS = ["age", "visits", "city", "day", ODD, "prediction"]
NEW = TRAIN[COLUMNS].head(40).copy()
NEW.loc[:5, "city"] = ["KÖLN", " são  paulo ", "Oslo", None, "Ko\u0308ln", "st john’s, nl"]
NEW.loc[:5, "prediction"] = ["STRASSE", "straße", "7.0", "N/A", "axb", "70"]
NEW.loc[6, ["age", "day"]] = np.nan, pd.NaT
NEW.loc[7, "age"] = 1e200


def run_onnx(estimator, table, path):
    pt.export.to_onnx(estimator, path)
    onnx.checker.check_model(str(path), full_check=True)
    session = onnxruntime.InferenceSession(path)

    def column(x):
        if x.dtype.kind == "M":
            return ((x - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()[:, None]
        return (x if x.dtype.kind == "f" else x.fillna("").astype(object)).to_numpy()[:, None]

    if isinstance(table, np.ndarray):
        return session.run(None, {"X": table})
    return session.run(None, {each.name: column(table[each.name]) for each in session.get_inputs()})


def numpy_function(estimator, path):
    pt.export.to_numpy(estimator, path)
    assert "polytrain" not in path.read_text("utf-8").split("\n", 1)[1]
    return runpy.run_path(path)["predict"]


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "the default ensemble"])
def test_a_classifier_of_a_mixed_table(activation, tmp_path):
    settings = {"hidden": (6, 5), "activation": activation, "batch_norm": activation != "tanh"}
    settings = {} if "default" in activation else settings
    fitted = pt.NeuralClassifier(**settings, max_steps=80, random_state=0)
    fitted.fit(TRAIN[COLUMNS], TRAIN["bought"])
    predict = numpy_function(fitted, tmp_path / "m.py")
    for labels, chances in [
        run_onnx(fitted, NEW, tmp_path / "m.onnx"),
        (predict(NEW), predict(NEW, True)),
    ]:
        assert labels.tolist() == fitted.predict(NEW).tolist()
        np.testing.assert_allclose(chances, fitted.predict_proba(NEW), rtol=1e-4)


@pytest.mark.parametrize("target", ["spend", ["spend", "age"]])
def test_a_regressor_gives_the_users_units(target, tmp_path):
    fitted = pt.NeuralRegressor(hidden=(6,), max_steps=80, random_state=0)
    expected = fitted.fit(TRAIN[COLUMNS], 1e6 * TRAIN[target]).predict(NEW)
    for values in (
        *run_onnx(fitted, NEW, tmp_path / "m.onnx"),
        numpy_function(fitted, tmp_path / "m.py")(NEW),
    ):
        assert values.shape == expected.shape
        np.testing.assert_allclose(values, expected, rtol=1e-4)


@pytest.mark.parametrize("labels", [[-1, 7], [False, True]])
def test_a_model_of_a_matrix_takes_the_matrix(labels, tmp_path):
    x, y = np.c_[np.ones(200), classes()[0]], np.array(labels)[classes()[1]]
    fitted = pt.NeuralClassifier(hidden=(), max_steps=50, random_state=0).fit(x, y)
    for said in (
        run_onnx(fitted, x, tmp_path / "m.onnx")[0],
        numpy_function(fitted, tmp_path / "m.py")(x),
    ):
        assert said.dtype == y.dtype
        assert np.array_equal(said, fitted.predict(x))
    a = pt.export.to_arrays(fitted)
    assert a["inputs"].tolist() == ["x1", "x2", "x3", "x4"]
    scaled = ((x[:, 1:] - a["centre"]) / a["spread"] - a["shift"]) * a["gain"]
    assert np.array_equal(a["labels"][(scaled @ a["weights_0"] + a["biases_0"]).argmax(1)], said)


def test_without_the_extra_it_says_what_to_install(monkeypatch, tmp_path):
    fitted = pt.NeuralClassifier(hidden=(), max_steps=1).fit(*classes())
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(pt.PolytrainError, match="pip install onnx"):
        pt.export.to_onnx(fitted, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "settings", [{"activation": "step"}, {"model": "ternary"}, {"model": "link-switch"}]
)
def test_steps_switches_and_ternary_weights_are_exported(settings, tmp_path):
    x, y = classes()
    model = pt.NeuralClassifier(hidden=(8,), max_steps=20, random_state=0, **settings).fit(x, y)
    probabilities = run_onnx(model, x.astype(float), tmp_path / "m.onnx")[1]
    np.testing.assert_allclose(probabilities, model.predict_proba(x), atol=1e-5)
    assert np.array_equal(numpy_function(model, tmp_path / "m.py")(x), model.predict(x))
