import base64
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import people, python

import polytrain as pt

FRAME = people()
QUICK = ["--hidden", "8", "--max-steps", "1000"]
BOUGHT = ["fit", "a.csv", "--target", "bought", "--drop", "spend", *QUICK]


@pytest.fixture(autouse=True)
def _table(command):
    FRAME.to_csv("a.csv", index=False)


def succeeds(command, *words):
    status, out, err = command(*words)
    assert status == 0, err
    return json.loads(out) if "--json" in words else out + err


def test_fit_predict_and_evaluate_agree(command):
    said = succeeds(command, *BOUGHT, "--out", "run")
    assert "classification with 2 classes, because the target is text" in said
    assert sorted(p.name for p in Path("run").iterdir()) == [
        "metrics.json",
        "model.ptm",
        "report.html",
    ]
    metrics = json.loads(Path("run/metrics.json").read_text())
    expected = {
        "task": "classification",
        "model": "mlp",
        "trainer": "adam",
        "resumed_from": 0,
    }
    assert metrics | expected == metrics
    assert 0 < metrics["best_step"] <= metrics["steps"] <= 1000
    assert metrics["rows"] == {"train": 163, "validation": 29, "test": 48}
    assert metrics["test"]["accuracy"] > 0.85 > 0.6 > metrics["baselines"]["constant"]["accuracy"]
    FRAME.iloc[:, ::-1].rename(columns=str.upper).to_csv("b.csv", index=False)
    succeeds(command, "predict", "run/model.ptm", "b.csv", "--out", "p.csv")
    written = pd.read_csv("p.csv")
    assert list(written) == ["prediction", "probability_no", "probability_yes"]
    np.testing.assert_allclose(
        written.iloc[:, 1:], pt.load("run/model.ptm").predict_proba(FRAME), rtol=1e-9
    )
    assert (
        succeeds(command, "predict", "run", "a.csv", "--json")["prediction"]
        == written["prediction"].tolist()
    )
    accuracy = succeeds(command, "evaluate", "run", "a.csv", "--json")["test"]["accuracy"]
    assert accuracy == pytest.approx(np.mean(written["prediction"] == FRAME["bought"]))


def test_several_targets_weights_and_a_test_file(command):
    FRAME.assign(w=1 + np.arange(240) % 2).to_csv("a.csv", index=False)
    (other := people(50, 1)).to_csv("b.csv", index=False)
    options = [
        "--target",
        "spend,age",
        "--weight",
        "w",
        "--test",
        "b.csv",
        "--trainer",
        "lm",
        "--set",
        "damping=2",
    ]
    metrics = succeeds(command, "fit", "a.csv", *options, "--json")
    succeeds(command, "predict", "polytrain-run", "b.csv", "--out", "p.csv")
    written = pd.read_csv("p.csv")
    assert list(written) == ["prediction_spend", "prediction_age"]
    rmse = np.sqrt(np.mean((written["prediction_age"] - other["age"]) ** 2))
    assert metrics["test"]["targets"]["age"]["rmse"] == pytest.approx(rmse)
    assert (sum(metrics["rows"].values()), metrics["rows"]["test"]) == (240 + 50, 50)


def test_a_european_export_on_standard_input_gives_the_same_model(command, monkeypatch):
    clean = succeeds(command, *BOUGHT, "--json")
    messy = (
        "Kunden;;\r\n\r\n" + FRAME.to_csv(index=False, sep=";", decimal=",", na_rep="n/a").upper()
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(messy.encode("cp1252"))))
    assert succeeds(command, "fit", "-", *BOUGHT[2:], "--json")["test"] == clean["test"]


def test_groups_and_times_are_held_out_whole(command):
    group = np.arange(240) // 12
    frame = pd.DataFrame(
        {"g": group, "mark": np.cos(group * 9), "t": np.arange(240), "y": np.sin(group * 99)}
    )
    frame.to_csv("a.csv", index=False)
    fit = ["fit", "a.csv", "--target", "y", *QUICK, "--json"]
    assert succeeds(command, *fit, "--group", "g", "--drop", "t")["rows"] == {
        "train": 168,
        "validation": 24,
        "test": 48,
    }
    constant = succeeds(command, *fit, "--time", "t")["baselines"]["constant"]["mae"]
    assert constant == pytest.approx(np.abs(frame["y"][192:] - frame["y"][:192].mean()).mean())


def test_it_reports_what_it_left_out_and_what_leaks(command):
    extra = {"id": range(240), "same": 1, "bought": FRAME["bought"].mask(np.arange(240) < 3)}
    FRAME.assign(**extra).to_csv("a.csv", index=False)
    notes = " ".join(
        succeeds(command, "fit", "a.csv", "--target", "bought", *QUICK, "--json")["notes"]
    )
    for part in (
        "3 rows without a target (first: line 2)",
        "'id': it is an identifier",
        "constant: 'same'",
        "'spend' alone",
    ):
        assert part in notes


def test_labels_with_a_full_stop_match_and_foreign_ones_are_refused(command):
    succeeds(command, *BOUGHT, "--out", "run")
    FRAME.assign(bought=FRAME["bought"] + ".").to_csv("b.csv", index=False)
    assert succeeds(command, "evaluate", "run", "b.csv", "--json") == succeeds(
        command, "evaluate", "run", "a.csv", "--json"
    )
    FRAME.assign(bought="ja").to_csv("b.csv", index=False)
    status, _, err = command("evaluate", "run", "b.csv")
    assert status == 2 and "does not know, such as 'ja'" in err


def test_users_text_stays_text(command):
    name = "<script>$\\frac{'\x1b[31m"
    labels = np.array(["=1+1", "-5", "<b>x</b>"])[np.digitize(FRAME["spend"], [4, 8])]
    FRAME.assign(**{name: labels}).to_csv("a.csv", index=False)
    said = succeeds(command, "fit", "a.csv", "--target", name, *QUICK, "--out", "run")
    page = Path("run/report.html").read_text("utf-8")
    assert "<script" not in page and "<b>" not in page and "&lt;b&gt;x" in page
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    succeeds(command, "predict", "run", "a.csv", "--out", "p.csv")
    assert set(pd.read_csv("p.csv")["prediction"]) == {"'=1+1", "-5", "<b>x</b>"}
    FRAME.rename(columns={"spend": name}).to_csv("a.csv", index=False)
    said += succeeds(command, "fit", "a.csv", "--target", f"{name},age", *QUICK, "--out", "other")
    assert "\x1b" not in said and "\\x1b" in said
    images = re.findall(r"base64,([^\"]+)", Path("other/report.html").read_text("utf-8"))
    assert len(images) == 5 and b"&lt;script&gt;$" in base64.b64decode(images[1])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit a.csv --target boght", "Did you mean 'bought'?"),
        ("fit a.csv --target bought --trainer psoo", "Did you mean 'pso'?"),
        ("fit a.csv --target bought --trainer cma-es --set separable=no", "True or False"),
        (
            "fit a.csv --target bought --trainer lm --objective f1",
            "Use one of: refine, low-rank-es, es, pso, ",
        ),
        ("fit a.csv --target spend --trainer sgd --set learning_rate=1e4", "--set learning_rate="),
        ("fit a.csv --target spend --objective f1", "--task regression"),
        ("fit a.csv --target bought --task regression", "line 2: '"),
        ("fit a.csv --target bought --trainer de --set populaton=9", "Did you mean 'population'?"),
        ("fit a.csv --target bought --trainer de --set population=many", "whole number"),
        (
            "fit a.csv --target bought --trainer pso --set population=60000 --hidden 900,900",
            "population of at most",
        ),
        ("fit a.csv --target bought --hidden wide", "--hidden takes"),
        ("fit a.csv --target bought --drop bought", "both --target and --drop"),
        ("fit a.csv --target bought --out a.csv", "it is a file"),
        ("fit a.csv --target bought --resume", "--out DIR"),
        ("fit missing.csv --target y", "missing.csv: No such file"),
        ("predict a.csv a.csv", "not a whole polytrain model"),
        ("export a.csv", "Say what to write"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(words, message, command):
    status, out, err = command(*words.split())
    assert (status, out, err.count("Error:")) == (2, "", 1)
    assert message in err.splitlines()[-1]
    assert [p.name for p in Path().iterdir()] == ["a.csv"]


def test_a_job_too_large_for_the_memory_says_what_would_fit(command, monkeypatch):
    monkeypatch.setattr("polytrain.core.limits.free_memory", lambda: 10**8)
    status, _, err = command(*BOUGHT[:6], "--trainer", "pso", "--set", "population=60000")
    assert status == 2 and re.search(r"0\.1 GB is free\. Use at most 1\d,\d+ members", err)


def test_nothing_is_overwritten_unasked(command):
    first = succeeds(command, *BOUGHT, "--out", "run", "--json")
    for extra in ([], ["--seed", "1", "--resume"]):
        status, _, err = command(*BOUGHT, "--out", "run", *extra)
        assert status == 2 and "finished run" in err
    assert succeeds(command, *BOUGHT, "--out", "run", "--resume", "--json") == first
    assert command("predict", "run", "a.csv", "--out", "a.csv")[0] == 2
    assert (
        succeeds(command, *BOUGHT, "--out", "run", "--seed", "1", "--overwrite", "--json")["seed"]
        == 1
    )


def test_a_full_disk_leaves_the_earlier_result_whole(command, monkeypatch):
    succeeds(command, *BOUGHT, "--out", "run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}

    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    status, _, err = command(*BOUGHT, "--out", "run", "--seed", "1", "--overwrite")
    assert status == 2 and "No space left" in err
    assert {path: path.read_bytes() for path in before} == before


def test_list_export_and_demo(command):
    assert {"adam", "lm", "pso", "ga", "de", "es", "pso-bp"} <= set(
        succeeds(command, "list", "trainers", "--json")
    )
    assert "population=64" in succeeds(command, "list", "searchers")
    assert succeeds(command, "demo", "--json")["test"]["accuracy"] > 0.95
    succeeds(
        command,
        "export",
        "polytrain-demo",
        "--onnx",
        "m.onnx",
        "--numpy",
        "m.py",
        "--arrays",
        "m.npz",
    )
    assert np.load("m.npz")["labels"].tolist() == list(range(10))
    assert Path("m.onnx").stat().st_size > 4 * 25_000 < Path("m.py").stat().st_size


def test_help_imports_nothing_heavy():
    code = "import sys, polytrain.cli; print([m for m in ('jax', 'numpy') if m in sys.modules])"
    assert python(code) == "[]"


def test_markers_totals_and_exact_labels(command):
    frame = FRAME[["age", "spend"]].assign(
        y=(FRAME["spend"] > 6).astype(int).astype(str).mask(np.arange(240) == 5, "-")
    )
    frame.to_csv("a.csv", index=False)
    assert (
        succeeds(command, "fit", "a.csv", "--target", "y", *QUICK, "--json")["network"]["outputs"]
        == 2
    )
    pd.concat([frame[["age", "spend"]], frame[["age", "spend"]].sum().to_frame().T]).to_csv(
        "a.csv", index=False
    )
    assert "line 242: it holds the columns' totals" in succeeds(
        command, "fit", "a.csv", "--target", "age", *QUICK
    )
    FRAME.assign(y=np.tile(["a", "A", "NA"], 80)).to_csv("a.csv", index=False)
    succeeds(command, "fit", "a.csv", "--target", "y", "--exact-labels", *QUICK, "--out", "run")
    assert pt.load("run/model.ptm").classes_.tolist() == ["A", "NA", "a"]


def test_predict_names_a_missing_input_and_ignores_repeated_extra_columns(command):
    succeeds(command, *BOUGHT, "--out", "run", "--test", "a.csv")
    assert "Error: nothing.csv" in command("predict", "run", "nothing.csv", "--out", "p.csv")[2]
    Path("b.csv").write_text("note;age;visits;city;note\nx;30;1;Oslo;y\n")
    assert "rare or absent" in succeeds(command, "predict", "run", "b.csv")
    people(50, 1).to_csv("b.csv", index=False)
    assert "other data" in command(*BOUGHT, "--out", "run", "--test", "b.csv", "--resume")[2]
