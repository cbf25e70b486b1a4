"""Training on F1 and on costs, beside cross-entropy with a threshold tuned on validation rows.

With "develop" as the first argument it uses other tables, on which `refine` was designed.
"""

import sys
import time

import numpy as np
import pandas as pd
from common import TABLES, header, row
from scipy import stats
from sklearn.model_selection import train_test_split

import polytrain as pt

COSTS = np.array([[0, 1], [10, 0]])  # a miss costs ten false alarms
SPLITS = 10


def table(file, target, positive, drop=(), **reading):
    frame = pd.read_csv(TABLES / file, na_values="?", skipinitialspace=True, **reading)
    return frame.drop(columns=[target, *drop]), positive(frame[target]).to_numpy(int)


REPORTED = {
    "mammography": lambda: table("mammography.csv", "class", lambda y: y == "'1'"),
    "bank": lambda: table("bank-additional.csv", "y", lambda y: y == "yes", ["duration"], sep=";"),
    "Adult": lambda: table("adult_train.csv", "income", lambda y: y == ">50K"),
}
DEVELOPED = {
    "wine": lambda: table("winequality-white.csv", "quality", lambda y: y >= 8, sep=";"),
    "abalone": lambda: table("abalone.csv", "rings", lambda y: y >= 14),
    "Pima": lambda: table("pima.csv", "diabetes", lambda y: y == 1),
    "housing": lambda: table("california_housing.csv", "median_house_value", lambda y: y > 4e5),
}


def merit(aim, truth, said):
    """F1, or minus the mean cost, of each row of decisions."""
    hits, alarms, misses = said @ truth, said @ (1 - truth), (1 - said) @ truth
    if aim == "f1":
        return 2 * hits / (2 * hits + alarms + misses)
    return -(COSTS[0, 1] * alarms + COSTS[1, 0] * misses) / len(truth)


def tuned_threshold(aim, truth, probabilities):
    levels = np.unique(probabilities)
    cuts = np.r_[0, (levels[1:] + levels[:-1]) / 2, 1]
    return cuts[merit(aim, truth, 1.0 * (probabilities > cuts[:, None])).argmax()]


def one_split(x, y, seed, trainers):
    """(merit on the test rows, seconds) for each aim and method. All share the rows."""
    rest, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
    train, held = train_test_split(rest, test_size=0.15, stratify=y[rest], random_state=seed)

    def fit(**settings):
        began = time.perf_counter()
        model = pt.NeuralClassifier(model="mlp", random_state=seed, **settings)
        model.fit(x.iloc[train], y[train], X_val=x.iloc[held], y_val=y[held])
        return model, time.perf_counter() - began

    smooth, seconds = fit()
    on_held, on_test = (smooth.predict_proba(x.iloc[rows])[:, 1] for rows in (held, test))
    found = {}
    for aim, settings in {"f1": {"objective": "f1"}, "cost": {"costs": COSTS}}.items():
        cuts = {"tuned threshold": tuned_threshold(aim, y[held], on_held), "threshold 0.5": 0.5}
        for name, cut in cuts.items():
            found[aim, name] = merit(aim, y[test], 1.0 * (on_test > cut)), seconds
        for name in trainers:
            model, spent = fit(trainer=name, **settings)
            found[aim, name] = merit(aim, y[test], model.predict(x.iloc[test])), spent
    return found


def main(tables, trainers):
    methods, lowest = ["tuned threshold", "threshold 0.5", *trainers], 1
    header("Table", "Score", *methods)
    for name, load in tables.items():
        x, y = load()
        splits = [one_split(x, y, seed, trainers) for seed in range(SPLITS)]
        for aim in ("f1", "cost"):
            cells, base = [], np.array([split[aim, methods[0]][0] for split in splits])
            for method in methods:
                scores, seconds = np.array([split[aim, method] for split in splits]).T
                p = stats.ttest_rel(scores, base).pvalue if np.any(scores != base) else 1
                mark = "" if p >= 0.05 else " ▲" if scores.mean() > base.mean() else " ▼"
                cells.append(f"{abs(scores.mean()):.3f}{mark}, {np.median(seconds):.1f} s")
                if method == "auto" and scores.mean() < base.mean():
                    lowest = min(lowest, p)
            row(name, aim, *cells)
    met = "met" if lowest >= 0.05 else "MISSED"
    print(f"Where auto is behind, the least p is {lowest:.2f} (target 0.05 or more: {met})")


if __name__ == "__main__":
    if sys.argv[1:2] == ["develop"]:
        main(DEVELOPED, ["auto", *sys.argv[2:]])
    else:
        main(REPORTED, ["auto", "es", "low-rank-es"])
