"""Calibration, intervals and importance against known truths; diagnoses on planted faults."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from support import values

import polytrain as pt
from polytrain.data.targets import Values
from polytrain.report import checks


def test_calibration_is_scikit_learn_s_curve_and_finds_overconfidence():
    generator = np.random.default_rng(0)
    true = generator.random(20_000)
    y, ones = (generator.random(20_000) < true).astype(int), np.ones(20_000)
    honest = checks.calibration(np.c_[1 - true, true], y, ones)
    observed, predicted = calibration_curve(y, true, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([honest["observed"], honest["predicted"]], [observed, predicted])
    sure = checks.calibration(np.c_[true < 0.5, true >= 0.5].astype(float), y, ones)
    assert honest["error"] < 0.015 and sure["error"] == pytest.approx(0.25, abs=0.015)


def test_importance_is_twice_the_variance_that_a_column_explains():
    x, slopes = np.random.default_rng(0).normal(size=(3000, 4)), np.array([2, 0, 1, 1])

    def loss(inputs, rows):
        return np.mean(((inputs - x[rows]) @ slopes) ** 2)

    rises = checks.importance(loss, x, np.array([0, 1, 2, 2]), weights=4)
    np.testing.assert_allclose(rises, [8, 0, 4], rtol=0.1)
    assert checks.importance(loss, x, np.arange(4), weights=10**9) is None


@given(st.integers(1, 3000), st.floats(0.01, 0.99))
def test_a_width_is_never_below_the_conformal_rank(count, coverage):
    target = Values(["y"], True).having_missed_by(-np.arange(1.0, count + 1)[:, None])
    if coverage > count / (count + 1):
        with pytest.raises(pt.InputError, match="at most"):
            target.half_widths(coverage)
    else:
        assert -1e-6 <= target.half_widths(coverage)[0] - (count + 1) * coverage <= 1 + count / 999


def test_intervals_that_are_too_narrow_are_flagged():
    generator = np.random.default_rng(0)
    target = Values(["y"], True).having_missed_by(generator.normal(size=(500, 1)))
    for spread, holds in ((1, True), (1.6, False)):
        rows = checks.intervals(target, np.zeros((500, 1)), generator.normal(0, spread, (500, 1)))
        assert [row["holds"] for row in rows] == [holds] * 4


def settings(*given):
    return [word for setting in given for word in ("--set", setting)]


DEEP = ["--hidden", ",".join(["16"] * 10)]
PLANTED = {
    "": [],
    "vanishing gradients": [*DEEP, "--trainer", "sgd", *settings("activation=sigmoid")],
    "exploding gradients": [*DEEP, *settings("init=sparse")],
    "plateau": ["--hidden", "16", "--trainer", "sgd", *settings("learning_rate=1e-7")],
    "divergence": [
        "--hidden",
        "0",
        "--trainer",
        "gd",
        *settings("learning_rate=0.9", "schedule=constant"),
    ],
    "overfitting": ["--hidden", "64,64", *settings("validation_fraction=0")],
    "overfitting, seen by validation": ["--trainer", "lm", *settings("patience=none")],
}


@pytest.mark.parametrize("fault", PLANTED)
def test_each_diagnosis_fires_on_its_fault_alone(fault, command):
    x, y = values(300)
    noise = np.random.default_rng(1).normal(0, 1 if "overfitting" in fault else 0.1, 300)
    pd.DataFrame(x).add_prefix("x").assign(y=y + noise).to_csv("a.csv", index=False)
    status, out, _ = command("fit", "a.csv", "--target", "y", "--out", "run", *PLANTED[fault])
    found, name = json.loads(Path("run/metrics.json").read_text())["diagnoses"], fault.split(",")[0]
    assert (status, [x["name"] for x in found]) == (0, [name] * bool(name)), found
    page = Path("run/report.html").read_text("utf-8")
    assert all(x["remedy"] in page and x["evidence"] in out for x in found)
    assert ("no sign of" in page) == (not found)
