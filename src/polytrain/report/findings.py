"""The checks and diagnoses of a fitted pipeline, as the entries of metrics.json."""

import dataclasses
from typing import Any

import numpy as np

from polytrain.api import registry
from polytrain.api.prediction import Predictor
from polytrain.data.examples import Examples
from polytrain.data.targets import Classes, Target
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import first_model
from polytrain.report import checks
from polytrain.report.diagnoses import Figures, diagnose, gain
from polytrain.trainers.then import stages

_FEWEST_ROWS = 10  # for the test loss to mean something


def examined(
    pipeline: Pipeline, inputs: np.ndarray, predicted: np.ndarray, test: Examples
) -> dict[str, Any]:
    """`inputs` and `predicted` are those of the `test` rows."""
    findings: dict[str, Any] = {}
    target, known = pipeline.target, test.weights > 0
    if isinstance(target, Classes):
        known &= test.truth >= 0  # a label that is new has no probability to check
    if not known.any():
        return {}
    inputs, predicted, truth, weights = (
        x[known] for x in (inputs, predicted, test.truth, test.weights)
    )
    if isinstance(target, Classes):
        findings["calibration"] = checks.calibration(predicted, truth, weights)
    else:
        findings["intervals"] = checks.intervals(target, predicted, truth)

    def error(inputs: np.ndarray, rows: np.ndarray) -> float:
        losses = _losses(target, pipeline.from_inputs(inputs), truth[rows], weights[rows])
        return float(losses if isinstance(target, Classes) else np.sqrt(losses).mean())

    rises = checks.importance(error, inputs, pipeline.features.sources, pipeline.run["weights"])
    if rises is not None:
        ranked = sorted(
            zip(pipeline.features.names, rises.tolist(), strict=True), key=lambda x: -x[1]
        )
        findings["importance"] = dict(ranked)
    figures = _figures(pipeline, inputs, _losses(target, predicted, truth, weights))
    return findings | {"diagnoses": [dataclasses.asdict(x) for x in diagnose(figures)]}


def _losses(target: Target, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Any:
    """The log loss, or the mean squared error of each target."""
    if isinstance(target, Classes):
        given = predicted[np.arange(len(truth)), truth]
        return np.average(-np.log(np.maximum(given, np.finfo(float).eps)), weights=weights)
    return np.average((predicted - truth) ** 2, 0, weights)


def _figures(pipeline: Pipeline, inputs: np.ndarray, test: Any) -> Figures:
    history, run, target = pipeline.history, pipeline.run, pipeline.target
    smooth = history.get("smooth", 0 * history["step"]) > 0
    plain = run["objective"] in ("cross_entropy", "mse")
    rows = smooth if smooth.any() else ~smooth
    curves = history["step"][rows], history["loss"][rows], history["validation"][rows]
    constant, gains = run["constant_loss"] if plain or smooth.any() else None, None
    if not isinstance(target, Classes):
        test = np.mean(test / np.where(target.deviation > 0, target.deviation, 1) ** 2)
    parts = stages(registry.as_trainer(run["trainer"]))
    ensemble = pipeline.network["name"] == "ensemble"  # which starts at 0, and so has no gain
    learns = run["constant_loss"] != 0 and pipeline.features.names and not ensemble
    if learns and any(x.backpropagates for x, _ in parts):
        start = first_model(pipeline.network, pipeline.settings["random_state"])
        gains = gain(Predictor(start), inputs), gain(Predictor(pipeline.model), inputs)
    comparable = plain and pipeline.settings["class_weight"] is None and len(inputs) >= _FEWEST_ROWS
    return Figures(
        *curves, run["best_step"], constant, float(test) if comparable else None, gains, ensemble
    )
