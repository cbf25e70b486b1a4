"""The networks that need search, on real data. Each figure is the median of ten seeds.

python proofs/searched_networks.py
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

import polytrain as pt

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEEDS = range(10)


def sunspots(model, trainer, lags):
    """Trained on the years up to 1884, and tested a year ahead on 1885 to 1979."""
    series = pd.read_csv(DATA / "timeseries" / "sunspots_yearly.csv")["SUNACTIVITY"][:280]
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1)
    (x, y), (new, truth) = ((part[:, :-1], part[:, -1]) for part in np.split(windows, [-95]))
    settings = {"model": model, "trainer": trainer, "objective": "mae"}
    fits = [pt.NeuralRegressor(**settings, random_state=seed).fit(x, y) for seed in SEEDS]
    error = np.median([np.abs(fit.predict(new) - truth).mean() for fit in fits])
    persistence = np.abs(new[:, -1] - truth).mean()
    print(f"sunspots, {model} by {trainer}: MAE {error:.1f}; persistence {persistence:.1f}")
    return error < persistence, fits


def links_are_off(fits):
    switches = [
        np.concatenate([np.r_[x.switches.weight.ravel(), x.switches.bias] for x in f.model_.layers])
        for f in fits
    ]
    off = np.median([np.sum(each <= 0) for each in switches])
    print(f"  {off:.0f} of its {len(switches[0])} links are off")
    return off > 0


def iris():
    frame = pd.read_csv(DATA / "tabular" / "iris.csv")
    x, y = frame.drop(columns="species"), frame["species"]

    def accuracy(seed):
        model = pt.NeuralClassifier(model="polynomial", trainer="ga", random_state=seed)
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        return cross_val_score(model, x, y, cv=folds).mean()

    print(f"Iris, polynomial by ga: {(score := np.median(list(map(accuracy, SEEDS)))):.1%}")
    return score >= 0.94


def pruned(over):
    """The smallest point within 2% of the whole model on the choosing rows, scored on others."""
    frame = pd.read_csv(DATA / "tabular" / "spambase.csv").drop_duplicates()

    def one(seed):
        train, rest = train_test_split(frame, test_size=0.4, random_state=seed)
        choose, test = train_test_split(rest, test_size=0.5, random_state=seed)
        model = pt.NeuralClassifier(hidden=(32,), random_state=seed)
        model.fit(train.drop(columns="spam"), train["spam"])
        front = model.prune(choose, choose["spam"], over, seed=seed)
        point = next(x for x in front if 1 - x.loss >= model.score(choose, choose["spam"]) - 0.02)
        return point.size, point.model.score(test, test["spam"]), model.score(test, test["spam"])

    size, small, whole = np.median(list(map(one, SEEDS)), axis=0)
    total = {"features": 57, "units": 32, "weights": 59 * 32}[over]
    print(f"Spambase, {size:.0f} of {total} {over}: {small:.1%}; all of them {whole:.1%}")
    return size < total / 2 and small > whole - 0.05


if __name__ == "__main__":
    beaten, fits = sunspots("link-switch", "leung-ga", 3)
    held = [beaten, links_are_off(fits), iris()]
    held += [sunspots(model, "hgapso", 9)[0] for model in ("elman", "recurrent-fuzzy")]
    held += map(pruned, ("features", "units", "weights"))
    print("All hold." if all(held) else "SOME FAIL.")
    sys.exit(not all(held))
