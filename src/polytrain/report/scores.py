"""Scores of predictions against the truth. Each agrees with scikit-learn's of the same name."""

from typing import Any

import numpy as np

from polytrain.data.targets import Classes, Target

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def score(target: Target, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict:
    """`predicted` holds class probabilities or values. A score that is undefined is None."""
    weights = weights / weights.sum()
    if isinstance(target, Classes):
        return _class_scores(predicted, truth, weights)
    each = [_value_scores(*pair, weights) for pair in zip(predicted.T, truth.T, strict=True)]
    if len(each) == 1:
        return each[0]
    columns = {name: [scores[name] for scores in each] for name in each[0]}
    means = {name: None if None in x else float(np.mean(x)) for name, x in columns.items()}
    return means | {"targets": dict(zip(target.names, each, strict=True))}


def show(name: str, value: float | None) -> str:
    """A score as people read it."""
    if value is None:
        return "n/a"
    if name.endswith("accuracy"):
        return f"{value:.1%}"
    if name in ("rmse", "mae"):
        return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:.4g}"
    return f"{value:z.3f}"


def score_rows(metrics: dict[str, Any], model: str) -> list[list[str]]:
    """A table of strings: a header, the model's scores, and the baselines'."""
    every = {model: metrics["test"], **metrics.get("baselines", {})}
    names = [name for name in TITLES if name in metrics["test"]]
    rows = [["", *(TITLES[name] for name in names)]]
    for who, scores in every.items():
        for target, own in scores.get("targets", {"": scores}).items():
            label = f"{who}: {target}" if target else who
            rows.append([label, *(show(name, own[name]) for name in names)])
    return rows


def _class_scores(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict:
    count = probabilities.shape[1]
    truth = np.where(truth < 0, count, truth)  # labels that the model does not know
    said = probabilities.argmax(axis=1)
    hits = np.bincount(truth, weights * (said == truth), count + 1)
    true, chosen = np.bincount(truth, weights, count + 1), np.bincount(said, weights, count + 1)
    scored = [1] if count == 2 else np.flatnonzero(true + chosen)
    given = np.pad(probabilities, [(0, 0), (0, 1)])[np.arange(len(truth)), truth]
    scores = {
        "accuracy": float(np.average(said == truth, weights=weights / weights.max())),
        "balanced_accuracy": float(np.mean(hits[true > 0] / true[true > 0])),
        "f1": float(np.mean(2 * hits[scored] / np.maximum(true + chosen, 1e-300)[scored])),
        "log_loss": float(-weights @ np.log(np.maximum(given, np.finfo(float).eps))),
    }
    return scores | ({"auc": _auc(probabilities[:, 1], truth == 1, weights)} if count == 2 else {})


def _auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float | None:
    rank = np.unique(scores, return_inverse=True)[1]
    yes, no = np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)
    pairs = yes.sum() * no.sum()
    return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else None


def _value_scores(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict:
    squared, variance = weights @ (predicted - truth) ** 2, weights @ (truth - weights @ truth) ** 2
    return {
        "rmse": float(np.sqrt(squared)),
        "mae": float(weights @ np.abs(predicted - truth)),
        "r2": float(1 - squared / variance) if np.ptp(truth) else None,
    }
