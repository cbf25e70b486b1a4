"""Costs, scores and networks without a gradient, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import people

import polytrain as pt
from polytrain.cli.costs import read_costs
from polytrain.cli.source import Source
from polytrain.data.targets import Classes

FRAME = people(400)
FRAME["bought"] = np.where(
    FRAME["spend"] + np.random.default_rng(0).normal(size=400) > 7, "yes", "no"
)
FIT = [
    "fit",
    "a.csv",
    "--target",
    "bought",
    "--drop",
    "spend",
    "--hidden",
    "8",
    "--max-steps",
    "300",
]


@pytest.fixture
def run(command):
    FRAME.to_csv("a.csv", index=False)

    def as_json(*words):
        status, out, err = command(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    return as_json


def test_costs_are_read_by_label_trained_on_and_reported(run):
    Path("costs.csv").write_text("\ufeffYES;true;no;why\r\n0;yes;20,5;lost\r\n1;No;0;\r\n", "utf-8")
    fitted = run(*FIT, "--costs", "costs.csv", "--out", "run")
    assert (fitted["trainer"], fitted["objective"]) == ("refine", "cost")
    assert fitted["costs"] == [[0, 1], [20.5, 0]]
    said = pt.load("run/model.ptm").predict(FRAME)
    alarms, misses = metrics.confusion_matrix(FRAME["bought"], said).ravel()[1:3]
    assert alarms > 5 * misses
    cost = run("evaluate", "run", "a.csv")["test"]["cost"]
    assert cost == pytest.approx((alarms + 20.5 * misses) / 400)
    assert Path("run/report.html").read_text("utf-8").count("loss against the step") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n5,0\n", "The classes are ['no', 'yes']"),
        ("predicted,no,yes\nno,0,1\nyes,5,0\n", "one row for each true class"),
        (",no,yes\nno,0,1\n", "one row for each true class"),
        (",no,yes\nno,0,1\nno,5,0\n", "one row for each true class"),
        (",no,yes\nno,0,\nyes,5,0\n", "In column 'yes', line 2"),
    ],
)
def test_a_costs_file_that_does_not_fit_is_explained(text, message, run, command):
    Path("costs.csv").write_text(text)
    status, _, err = command(*FIT, "--costs", "costs.csv")
    assert status == 2 and message in err


def test_costs_of_numbered_classes_are_read_as_pandas_writes_them(tmp_path):
    pd.DataFrame([[0, 1], [5, 0]]).to_csv(path := tmp_path / "costs.csv")
    assert read_costs(Source(str(path)), Classes(["y"], np.arange(2))) == [[0, 1], [5, 0]]


def test_the_cost_objective_asks_for_its_matrix(run, command):
    status, _, err = command(*FIT, "--objective", "cost")
    assert status == 2 and "--costs FILE" in err


def test_a_scorer_by_name_is_trained_on_and_reported(run):
    fitted = run(*FIT, "--objective", "average_precision", "--max-steps", "60", "--out", "run")
    assert fitted["trainer"] == "refine"
    p = pt.load("run/model.ptm").predict_proba(FRAME)[:, 1]
    expected = metrics.average_precision_score(FRAME["bought"] == "yes", p)
    assert run("evaluate", "run", "a.csv")["test"]["average_precision"] == pytest.approx(expected)


def test_the_model_for_a_recall_predicts_at_that_recall_when_saved_and_exported(run):
    words = ["--objective", "precision_at_recall", "--set", "recall=0.97"]
    run(*FIT, *words, "--set", "validation_fraction=0", "--test", "a.csv", "--out", "run")
    scores = run("evaluate", "run", "a.csv")["test"]
    assert scores["recall"] >= 0.97 and scores["precision"] == pytest.approx(
        scores["precision_at_recall"]
    )
    run("export", "run", "--numpy", "model.py")
    exec(Path("model.py").read_text("utf-8"), names := {"__name__": "model"})
    assert metrics.recall_score(
        FRAME["bought"], names["predict"](FRAME), pos_label="yes"
    ) == pytest.approx(scores["recall"])


@pytest.mark.parametrize("model", [name for name in pt.names("model") if name != "mlp"])
def test_each_model_is_fitted_saved_and_loaded(model, run):
    fitted = run(*FIT, "--model", model, "--test", "a.csv", "--out", "run")
    said = pd.DataFrame(run("predict", "run", "a.csv"))["prediction"]
    assert fitted["test"]["accuracy"] == pytest.approx(np.mean(said == FRAME["bought"]))
    assert fitted["test"]["accuracy"] > fitted["baselines"]["constant"]["accuracy"] + 0.05


def test_backpropagation_through_steps_is_refused_before_the_data_is_read(command):
    status, _, err = command(*FIT, "--set", "activation=step", "--trainer", "adam")
    assert status == 2 and "node-perturbation" in err
