"""The reader on csv-spectrum, and `fit`, `predict` and `export` on every shared table as it stands.

python proofs/real_files.py
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from main_job import TABLES, polytrain

from polytrain.data import files

# The target, and the columns that hold text.
EXPECTED = {
    "abalone": ("rings", 1),
    "adult_test": ("income", 8),
    "adult_train": ("income", 8),
    "airfoil_self_noise": ("sound_pressure", 0),
    "bank-additional": ("y", 10),
    "breast_cancer_wdbc": ("diagnosis", 0),
    "breast_cancer_wisconsin_original": ("class", 0),
    "california_housing": ("median_house_value", 1),
    "concrete": ("strength", 0),
    "energy_efficiency": ("Y1,Y2", 0),
    "iris": ("species", 0),
    "letter": ("letter", 0),
    "mammography": ("class", 0),
    "pima": ("diabetes", 0),
    "spambase": ("spam", 0),
    "titanic": ("Survived", 3),
    "winequality-red": ("quality", 0),
    "winequality-white": ("quality", 0),
}


def spectrum():
    """Cells agree with the published JSON, except that every line end is read as a line feed."""
    for path in sorted((TABLES.parent / "csv-spectrum" / "csvs").iterdir()):
        published = (path.parents[1] / "json" / f"{path.stem}.json").read_text("utf-8")
        expected = pd.DataFrame(json.loads(published.replace("\\r\\n", "\\n"))).to_dict("list")
        columns = files.read(path, files.Hints(text=list(expected))).columns
        assert {k: [x.levels[i] for i in x.codes] for k, x in columns.items()} == expected, path
    print("csv-spectrum: every file agrees\n")


def onnx_gap(path, folder):
    """ONNX Runtime on the columns as pandas reads them, against `predict`. And its text inputs."""
    polytrain("export", folder, "--onnx", folder / "m.onnx")
    polytrain("predict", folder, path, "--out", folder / "p.csv")
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    raw = pd.read_csv(path, sep=None, engine="python", na_values="?").rename(columns=str.strip)
    texts = [each.name for each in session.get_inputs() if "string" in each.type]
    feed = {
        name: raw[[name]].fillna("").to_numpy(object)
        if name in texts
        else raw[[name]].to_numpy(float)
        for name in (each.name for each in session.get_inputs())
    }
    theirs = session.run(None, feed)[-1].reshape(len(raw), -1)
    ours = pd.read_csv(folder / "p.csv").iloc[:, -theirs.shape[1] :].to_numpy()
    return np.max(np.abs(theirs - ours) / np.maximum(np.abs(ours), 1e-6)), len(texts)


def main():
    spectrum()
    print("| Table | Loss | Network | Linear | Constant | ONNX gap |\n" + "| --- " * 6 + "|")
    passed = True
    for name, (target, texts) in EXPECTED.items():
        with tempfile.TemporaryDirectory() as folder:
            path = TABLES / f"{name}.csv"
            metrics = json.loads(
                polytrain("fit", path, "--target", target, "--out", folder, "--json")
            )
            gap, found = onnx_gap(path, Path(folder))
        loss = "rmse" if metrics["task"] == "regression" else "log_loss"
        scores = [each[loss] for each in (metrics["test"], *metrics["baselines"].values())]
        good = found == texts and gap < 1e-4 and scores[0] < scores[2]
        good &= not metrics["diagnoses"] and all(x["holds"] for x in metrics.get("intervals", ()))
        cells = [name, loss, *(f"{x:.4g}" for x in scores), f"{gap:.0e}{'' if good else ' FAILED'}"]
        print("|", " | ".join(cells), "|", flush=True)
        passed &= good
    return passed


if __name__ == "__main__":
    sys.exit(not main())
