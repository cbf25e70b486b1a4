"""Scores of predictions against the truth. Each agrees with scikit-learn's of the same name."""

from typing import Any

import numpy as np

from polytrain.api import registry
from polytrain.data.targets import Classes, Target
from polytrain.objectives import (
    AUCShortfall,
    BalancedErrorRate,
    F1Shortfall,
    MCCShortfall,
    PrecisionShortfall,
)
from polytrain.objectives.scorer import Scorer, scorer_names

TITLES = {
    "cost": "Mean cost",
    "precision_at_recall": "Precision at the recall",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "mcc": "MCC",
    "auc": "AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def score(
    target: Target,
    predicted: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    run: dict[str, Any] | None = None,
    calibrated: bool = False,
) -> dict:
    """`predicted` holds class probabilities or values. A score that is undefined is None.

    The objective of `run` is among the scores. Under costs, `calibrated` probabilities choose the
    class that is cheapest on average, and others the likeliest.
    """
    weights, run = weights / weights.sum(), run or {}
    own = _by_scorer(run.get("objective"), target, predicted, truth, weights)
    if isinstance(target, Classes):
        cheapest = calibrated and "costs" in run
        said = np.argmax(-predicted @ run["costs"] if cheapest else predicted, axis=1)
        scores = own | _class_scores(predicted, said, truth, weights, run)
        # Their threshold was never placed for the recall.
        return scores | dict.fromkeys({"precision", "recall"} & set(scores) if calibrated else ())
    return own | _target_scores(target, predicted, truth, weights)


def _target_scores(
    target: Target, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> dict:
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
    if name in ("rmse", "mae", "cost") or name not in TITLES:
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:z.3f}"


def score_rows(metrics: dict[str, Any], model: str) -> list[list[str]]:
    """A table of strings: a header, the model's scores, and the baselines'."""
    every = {model: metrics["test"], **metrics.get("baselines", {})}
    names = [name for name in metrics["test"] if name not in (*TITLES, "targets")]
    names += [name for name in TITLES if name in metrics["test"]]
    rows = [["", *(TITLES.get(name, name) for name in names)]]
    for who, scores in every.items():
        for target, own in scores.get("targets", {"": scores}).items():
            label = f"{who}: {target}" if target else who
            rows.append([label, *(show(name, (scores | own)[name]) for name in names)])
    return rows


def _class_scores(
    probabilities: np.ndarray, said: np.ndarray, truth: np.ndarray, weights: np.ndarray, run: dict
) -> dict:
    count = probabilities.shape[1]
    truth = np.where(truth < 0, count, truth)  # labels that the model does not know
    tallies = [(truth, weights * (said == truth)), (said, weights), (truth, weights)]
    hits, chosen, true = (np.bincount(*pair, count + 1) for pair in tallies)
    known = slice(2 if count == 2 else None)
    logits = np.log(np.maximum(probabilities, np.finfo(float).tiny))
    given = np.pad(probabilities, [(0, 0), (0, 1)])[np.arange(len(truth)), truth]
    scores: dict[str, Any] = {
        "accuracy": float(np.average(said == truth, weights=weights / weights.max())),
        "balanced_accuracy": float(BalancedErrorRate.score(hits, chosen, true, np)),
        "f1": float(F1Shortfall.score(hits[known], chosen[known], true[known], np)),
        "mcc": float(MCCShortfall.score(hits, chosen, true, np)),
        "log_loss": float(-weights @ np.log(np.maximum(given, np.finfo(float).eps))),
    }
    if count == 2 or run.get("objective") == "auc":
        scores["auc"] = AUCShortfall().score(logits, truth, weights)
    if "recall" in run:
        best = PrecisionShortfall(run["recall"]).score(logits, truth, weights)
        shares = (float(hits[1] / whole[1]) if whole[1] else None for whole in (chosen, true))
        scores |= {"precision_at_recall": best, "precision": next(shares), "recall": next(shares)}
    if "costs" in run:
        costs = np.vstack([run["costs"], np.full(count, np.max(run["costs"]))])
        scores["cost"] = float(weights @ costs[truth, said])
    return scores


def _by_scorer(
    name: Any, target: Target, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> dict:
    """The score of scikit-learn's that the objective names, if it does."""
    if not name or name in registry.names("objective") or name not in scorer_names():
        return {}
    if isinstance(target, Classes) and truth.min() < 0:
        return {name: None}
    raw = np.log(predicted + 1e-300) if isinstance(target, Classes) else target.encode(predicted)
    value = -Scorer(name, target).judge.or_nan(raw, target.encode(truth), weights)
    return {name: value if np.isfinite(value) else None}


def _value_scores(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict:
    squared, variance = weights @ (predicted - truth) ** 2, weights @ (truth - weights @ truth) ** 2
    return {
        "rmse": float(np.sqrt(squared)),
        "mae": float(weights @ np.abs(predicted - truth)),
        "r2": float(1 - squared / variance) if np.ptp(truth) else None,
    }
