"""Reading, preprocessing and predicting at scale, beside pandas and scikit-learn.

python benchmarks/tables.py
"""

import resource
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import fastest, header, isolated, random_table, row, verdict


def write_table(path, rows, numbers, texts):
    """Numbers with 1% of gaps, columns of eight categories, and a target."""
    import duckdb

    cells = [f"if(random() < 0.01, NULL, round(random() * 100, 4)) AS n{i}" for i in range(numbers)]
    cells += [f"'kind ' || floor(random() * 8)::INT AS t{i}" for i in range(texts)]
    select = f"SELECT {', '.join(cells)}, (random() < 0.5)::INT AS y FROM range({rows})"
    duckdb.execute(f"SET enable_progress_bar = false; COPY ({select}) TO '{path}'")


def gigabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / 1e6


def ours(path):
    from polytrain.data import files
    from polytrain.data.features import Features
    from polytrain.data.kinds import interpret

    def run():
        typed = interpret(files.read(path, files.Hints(["y"], ["y"])).without(["y"]))
        Features.fit(typed, np.ones(typed.table.rows), []).encode(typed.table)

    before = gigabytes()
    return fastest(run, 2), gigabytes() - before


def theirs(path):
    import pandas as pd
    from sklearn import compose, impute, pipeline, preprocessing

    def run():
        frame = pd.read_csv(path).drop(columns="y")
        numbers = impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
        hot = preprocessing.OneHotEncoder(sparse_output=False, dtype=np.float32)
        compose.make_column_transformer(
            (pipeline.make_pipeline(*numbers), compose.make_column_selector("^n")),
            (hot, compose.make_column_selector("^t")),
        ).fit_transform(frame)

    before = gigabytes()
    return fastest(run, 2), gigabytes() - before


def command(*words):
    """Seconds and peak gigabytes of one run of `polytrain`."""
    full = [sys.executable, "-m", "polytrain", *map(str, words)]
    taken = fastest(lambda: subprocess.run(full, check=True, capture_output=True), 1)
    return taken, gigabytes(resource.RUSAGE_CHILDREN)


def single_row():
    import warnings

    from sklearn import neural_network, pipeline, preprocessing

    import polytrain as pt

    x, y = random_table((57, 2), 2000)
    mlp = neural_network.MLPClassifier((128, 128), max_iter=1)
    models = (
        pt.NeuralClassifier(model="mlp", max_steps=1),
        pipeline.make_pipeline(preprocessing.StandardScaler(), mlp),
    )
    with warnings.catch_warnings(action="ignore"):
        fitted = [model.fit(x, y) for model in models]
    return [
        min(timeit.repeat(lambda m=m: m.predict(x[:1]), number=200, repeat=9)) / 200 for m in fitted
    ]


def main(folder):
    path = folder / "table.csv"
    header("Rows x 50 columns", "polytrain", "pandas and scikit-learn", "Ratio")
    for rows in (100_000, 1_000_000):
        write_table(path, rows, 40, 9)
        times = isolated(ours, path), isolated(theirs, path)
        ratio = times[0][0] / times[1][0]
        row(f"{rows:,}", *(f"{s:.2f} s, {gb:.2f} GB" for s, gb in times), f"{ratio:.2f}")
    print()
    verdict("Time over the peer's", ratio, 1.5, at_most=True)
    write_table(path, 5000, 8, 2)
    isolated(command, "fit", path, "--target", "y", "--model", "mlp", "--out", folder / "run")
    write_table(path, 10_000_000, 8, 2)
    taken, peak = isolated(command, "predict", folder / "run", path, "--out", folder / "out.csv")
    verdict(f"predict on 10M rows x 10 columns, in {taken:.0f} s", peak, 1, " GB", at_most=True)
    mine, peer = isolated(single_row)
    verdict(
        f"One row in {mine * 1e6:.0f} µs, over scikit-learn's {peer * 1e6:.0f} µs",
        mine / peer,
        1,
        at_most=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
