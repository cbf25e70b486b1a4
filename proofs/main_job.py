"""`polytrain fit` and then `predict`, with every trainer at its defaults, on four real tables.

    python proofs/main_job.py [TRAINER ...] [TABLE ...]

Prints the median held-out score over seeds 0 to 4 and the slowest whole `fit` process, and fails
if either misses its bar. All of it takes about 20 minutes on two cores.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tabular"
GRADIENT, SEARCH = ["adam", "lm", "pso-bp"], ["pso", "ga", "de", "es"]
SECONDS = 60
# The file to fit, the file to predict, the target, and the bars with and without gradients.
JOBS = {
    "Spambase": ("spambase", "spambase", "spam", 0.925, 0.90),
    "Adult": ("adult_train", "adult_test", "income", 0.845, 0.82),
    "Titanic": ("titanic", "titanic", "Survived", 0.75, 0.74),
    "concrete": ("concrete", "concrete", "strength", 6.5, 9.5),
}


def polytrain(*words):
    command = [sys.executable, "-m", "polytrain", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def column(path, name):
    with path.open() as file:
        return [
            row[name].strip().rstrip(".") for row in csv.DictReader(file, skipinitialspace=True)
        ]


def one_run(train, new, target, trainer, seed):
    """The held-out score, the score of `predict`'s file worked out here, and the fit's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        start, out = time.perf_counter(), Path(folder) / "predictions.csv"
        options = ["--target", target, "--trainer", trainer, "--seed", seed, "--out", folder]
        test = json.loads(polytrain("fit", TABLES / f"{train}.csv", *options, "--json"))["test"]
        seconds = time.perf_counter() - start
        polytrain("predict", Path(folder) / "model.ptm", TABLES / f"{new}.csv", "--out", out)
        said, true = column(out, "prediction"), column(TABLES / f"{new}.csv", target)
    pairs = list(zip(said, true, strict=True))
    if "rmse" in test:
        squares = statistics.mean((float(a) - float(b)) ** 2 for a, b in pairs)
        return test["rmse"], squares**0.5, seconds
    return test["accuracy"], statistics.mean(a == b for a, b in pairs), seconds


def main(trainers, tables):
    print("| Trainer |", " | ".join(tables), "|\n" + "| --- " * (len(tables) + 1) + "|")
    passed = True
    for trainer in trainers:
        cells = []
        for *job, with_gradient, without in map(JOBS.get, tables):
            held, written, seconds = zip(
                *(one_run(*job, trainer, s) for s in range(5)), strict=True
            )
            bar, scores = without if trainer in SEARCH else with_gradient, (held, written)
            medians = [statistics.median(each) for each in scores]
            met = (max(medians) <= bar if bar > 1 else min(medians) >= bar) and max(
                seconds
            ) < SECONDS
            score = f"{medians[0]:.2f}" if bar > 1 else f"{medians[0]:.1%}"
            cells.append(f"{score}, {max(seconds):.0f} s{'' if met else ' MISSED'}")
            passed &= met
        print(f"| {trainer} |", " | ".join(cells), "|", flush=True)
    return passed


if __name__ == "__main__":
    chosen = ([x for x in each if x in sys.argv] or each for each in (GRADIENT + SEARCH, [*JOBS]))
    sys.exit(not main(*chosen))
