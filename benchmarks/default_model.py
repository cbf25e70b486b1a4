"""The default model beside the defaults of its peers, on every real table.

    python benchmarks/default_model.py [MODEL ...] [--keep FILE]

Each fit runs in a process of its own, so polytrain compiles every time; under
polytrain-warm, a table's three splits share one. The clock covers `fit` and `predict`, and not
imports.
`--keep` names a JSON file of results. What it holds is not run again, so a run that was cut short
can go on. All of it takes about 50 minutes on two cores.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
from common import geometric_mean, header, isolated, row, verdict
from real_tables import CONFIRMED_ON, DEVELOPED_ON, JOBS, error, split, text_columns

SEEDS = 0, 1, 2
SHARED = "polytrain-warm"
CORES = len(os.sched_getaffinity(0))


def polytrain(classes, x, y, seed):
    import polytrain as pt

    return (pt.NeuralClassifier if classes else pt.NeuralRegressor)(random_state=seed)


def catboost(classes, x, y, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": CORES}
    loss = {"loss_function": "MultiRMSE"} if y.ndim > 1 else {}
    kind = CatBoostClassifier if classes else CatBoostRegressor
    return kind(cat_features=text_columns(x), random_seed=seed, **quiet, **loss)


def realmlp(classes, x, y, seed):
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor
    from sklearn import compose, impute, pipeline

    common = {"random_state": seed, "n_threads": CORES, "device": "cpu"}
    if classes:  # its documentation's settings for log loss
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **common)
    else:
        model = RealMLP_TD_Regressor(**common)
    gaps = impute.SimpleImputer(add_indicator=True), x.columns.difference(text_columns(x))
    filled = compose.make_column_transformer(gaps, remainder="passthrough")
    return pipeline.make_pipeline(filled.set_output(transform="pandas"), model)


def lightgbm(classes, x, y, seed):
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.multioutput import MultiOutputRegressor

    kind = LGBMClassifier if classes else LGBMRegressor
    model = kind(random_state=seed, n_jobs=CORES, verbose=-1)
    return MultiOutputRegressor(model) if y.ndim > 1 else model


def sklearn(classes, x, y, seed):
    from sklearn import compose, impute, neural_network, pipeline, preprocessing

    scaler = preprocessing.StandardScaler
    hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = pipeline.make_pipeline(impute.SimpleImputer(add_indicator=True), scaler())
    inputs = compose.make_column_transformer((hot, text_columns(x)), remainder=numbers)
    if classes:
        return pipeline.make_pipeline(inputs, neural_network.MLPClassifier(random_state=seed))
    model = pipeline.make_pipeline(inputs, neural_network.MLPRegressor(random_state=seed))
    return compose.TransformedTargetRegressor(model, transformer=scaler())


MODELS = {
    "polytrain": polytrain,
    SHARED: polytrain,
    "CatBoost": catboost,
    "RealMLP-TD": realmlp,
    "LightGBM": lightgbm,
    "scikit-learn": sklearn,
}


def one_fit(model, name, seed):
    """The held-out error, and the seconds."""
    warnings.simplefilter("ignore")
    x, new, y, truth = split(name, seed)
    classes = JOBS[name].classes
    estimator = MODELS[model](classes, x, y, seed)
    start = time.perf_counter()
    estimator.fit(x, y)
    predicted = estimator.predict_proba(new) if classes else estimator.predict(new)
    return error(name, np.asarray(predicted), truth), time.perf_counter() - start


def fits(model, name, seeds):
    return [one_fit(model, name, seed) for seed in seeds]


def summarise(results):
    errors = {m: {k: np.mean(x, 0)[0] for k, x in each.items()} for m, each in results.items()}
    seconds = {m: {k: np.mean(x, 0)[1] for k, x in each.items()} for m, each in results.items()}

    def overall(model, tables=JOBS):
        return geometric_mean(errors[model][k] for k in tables), sum(
            seconds[model][k] for k in tables
        )

    header("Table", *results)
    for name in JOBS:
        row(name, *(f"{errors[m][name]:.4f}, {seconds[m][name]:.1f} s" for m in results))
    for title, tables in (
        ("Developed on", DEVELOPED_ON),
        ("Confirmed on", CONFIRMED_ON),
        ("All", JOBS),
    ):
        row(f"**{title}**", *("{:.4f}, {:.0f} s".format(*overall(m, tables)) for m in results))
    print()
    for peer, most_error, most_time in (("CatBoost", 1, 1), ("RealMLP-TD", 0.95, 0.2)):
        if {"polytrain", peer} <= set(results):
            ratios = np.divide(overall("polytrain"), overall(peer))
            verdict(f"Error over {peer}'s", ratios[0], most_error, at_most=True)
            verdict(f"Time over {peer}'s", ratios[1], most_time, at_most=True)


def main(models, keep):
    results = json.loads(keep.read_text()) if keep and keep.exists() else {}
    for name in JOBS:  # side by side, so that a slow spell of the machine falls on all alike
        for model in (m for m in models if name not in results.setdefault(m, {})):
            groups = [SEEDS] if model == SHARED else [[seed] for seed in SEEDS]
            results[model][name] = [
                x for seeds in groups for x in isolated(fits, model, name, seeds)
            ]
            if keep:
                keep.write_text(json.dumps(results))
    summarise({model: results[model] for model in MODELS if model in results})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--keep", type=Path)
    main(**vars(parser.parse_args()))
