"""The report: one HTML page that needs no other file."""

import math
from typing import Any

import jinja2
import numpy as np

from polytrain import __version__
from polytrain.data.targets import Classes
from polytrain.estimators.pipeline import Pipeline
from polytrain.loop.status import STOP_REASONS
from polytrain.report import plots
from polytrain.report.scores import score_rows, show
from polytrain.report.words import describe_loss, describe_network

_CLASSES_SHOWN = 30
_TARGETS_SHOWN = 6
_COLUMNS_SHOWN = 20


def render(
    pipeline: Pipeline, metrics: dict[str, Any], predicted: np.ndarray, truth: np.ndarray
) -> str:
    """The page for a fit, given its metrics and its predictions for the test rows."""
    target = pipeline.target
    parts: dict[str, Any] = {}
    if isinstance(target, Classes):
        parts["confusion"] = _confusion(target, predicted.argmax(axis=1), truth)
        if bins := metrics.get("calibration"):
            what = repr(str(target.labels[1])) if target.outputs == 2 else "the likeliest class"
            parts["reliability"] = plots.reliability(bins, what)
    else:
        each = list(zip(predicted.T, truth.T, target.names, strict=True))[:_TARGETS_SHOWN]
        parts["fits"] = [
            (one[2], plots.predicted_against_true(*one), plots.residuals(*one)) for one in each
        ]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("polytrain.report"), autoescape=True)
    return templates.get_template("report.html").render(
        metrics=metrics,
        scores=score_rows(metrics, "network"),
        network=describe_network(pipeline.network, metrics["weights"]),
        stopped=STOP_REASONS[metrics["stop_reason"]],
        curves=_curves(pipeline, metrics["best_step"], metrics["objective"]),
        features=pipeline.features,
        show=show,
        importance=_importance(metrics.get("importance", {})),
        version=__version__,
        **parts,
    )


def _curves(pipeline: Pipeline, best_step: int, objective: str) -> list[str]:
    """A picture for each loss that was trained on."""
    history, classes = pipeline.history, isinstance(pipeline.target, Classes)
    smooth = history.get("smooth", 0 * history["step"]) > 0
    titles = ["cross_entropy" if classes else "mse", objective]
    pictures = []
    for rows, title in zip((smooth, ~smooth), titles, strict=True):
        if rows.any():
            part = {name: column[rows] for name, column in history.items()}
            kept = best_step if best_step in part["step"] else None
            pictures.append(plots.learning_curves(part, kept, describe_loss(title)))
    return pictures


def _importance(rises: dict[str, float]) -> list[tuple[str, str, float]]:
    """The leading columns, each with its figure, in common decimals, and its bar's length."""
    top = max([*rises.values(), 0]) or 1
    decimals = max(2 - math.floor(math.log10(top)), 0)
    shown = list(rises.items())[:_COLUMNS_SHOWN]
    return [(name, f"{x:z,.{decimals}f}", round(100 * max(x, 0) / top, 1)) for name, x in shown]


def _confusion(target: Classes, said: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Counts by true and predicted class. Classes past the commonest share one row and column."""
    common = np.argsort(-np.bincount(truth[truth >= 0], minlength=target.outputs), kind="stable")
    shown = np.sort(common[:_CLASSES_SHOWN])
    position = np.full(target.outputs + 1, len(shown))
    position[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
    np.add.at(counts, (position[truth], position[said]), 1)
    labels = [str(label) for label in target.labels[shown]]
    labels += ["(other)"] if counts[-1].any() or counts[:, -1].any() else []
    return {"labels": labels, "counts": counts[: len(labels), : len(labels)].tolist()}
