"""From examples and a recipe to a fitted pipeline."""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from polytrain.api import registry
from polytrain.api.training import train
from polytrain.core.errors import DivergedError, InputError, check_number
from polytrain.core.trees import count_weights
from polytrain.data.examples import Examples
from polytrain.data.features import Features
from polytrain.data.targets import Classes, Values
from polytrain.estimators.choosing import Sizes, default_trainer
from polytrain.estimators.holding import Folds, Holdout, Rows
from polytrain.estimators.losses import constant_loss, loss_facts, loss_of, placed
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import Recipe, first_model
from polytrain.loop import Result
from polytrain.trainers.then import stages

_FEWEST_TO_VALIDATE = 10


def fit(
    examples: Examples,
    columns: list[str],
    recipe: Recipe,
    validation: Callable[[Features], Examples] | None = None,
    *,
    named: bool = True,
    announce: Callable[[dict[str, Any], Features], None] | None = None,
    **checkpointing: Any,
) -> Pipeline:
    """Fit the preprocessing and then the network, both on the training rows alone.

    Validation rows come from `validation` or else out of `examples`, unless there are too few.
    `announce` hears what is about to be trained.
    """
    seed, notes = recipe.random_state, list(examples.inputs.notes)
    factors = _class_factors(examples, recipe.class_weight)
    examples, held, share = _weighted(examples, factors), None, recipe.validation_share()
    ensemble = recipe.model_name == "ensemble"
    if not (validation or ensemble) and share * len(examples) >= _FEWEST_TO_VALIDATE:
        examples, held = examples.divide(share, (seed, 1))
    features = Features.fit(examples.inputs, examples.weights, notes)
    target = examples.target.fitted(examples.truth, examples.weights)
    held = _weighted(validation(features), factors) if validation else held or None

    def arrays(rows: Examples) -> Rows:
        return features.encode(rows.inputs.table), target.encode(rows.truth), rows.weights

    objective, data = recipe.objective_for(target), arrays(examples)
    numbers, classes = len(features.scaling.centre), isinstance(target, Classes)
    sizes = Sizes(len(examples), features.width, numbers, target.outputs, classes)
    loss, unit = loss_of(recipe, target, data[1])
    if recipe.automatic:
        name, why = default_trainer(objective, data, sizes)
        trainer = registry.as_trainer(name)
    else:
        pairing, why = recipe.pairing(loss, objective, features.width, target.outputs), None
        name = pairing.chosen(recipe.trainer)
        trainer = pairing.checked(name, **recipe.options_for("trainer"))
    network = recipe.network(trainer, sizes)
    model = first_model(network, seed)
    rows: Holdout | Folds = Holdout(data, arrays(held) if held else None)
    if ensemble:
        rows = _folds(rows, examples, len(model), 0 if validation else share, seed)
    if network["settings"].get("dropout") and not any(x.backpropagates for x, _ in stages(trainer)):
        notes.append("Dropout had no effect: only backpropagation uses it.")
    run = {
        "trainer": _plain(name),
        "objective": _plain(objective),
        "choice": why and f"Chose an ensemble trained by {name}, because {why}.",
        **loss_facts(loss),
        "constant_loss": constant_loss(loss.smooth, *data[1:]),
        "weights": count_weights(model),
        "rows": rows.counts,
        "notes": notes,
    }
    if announce:
        announce(run | {"network": network}, features)
    settings = {k: _plain(v) for k, v in vars(recipe).items() if k not in ("callback", "verbose")}
    settings["costs"] = run.get("costs")

    def pipeline(result: Result) -> Pipeline:
        facts = run | {k: v for k, v in vars(result).items() if k not in ("model", "history")}
        if (effective := result.history.get("effective_parameters")) is not None:
            kept = np.searchsorted(result.history["step"], result.best_step)
            facts["effective_parameters"] = float(np.nan_to_num(effective[kept]))
        units = np.where(result.history.get("smooth", False), 1, unit)
        history = result.history | {k: units * result.history[k] for k in ("loss", "validation")}
        outputs = functools.partial(rows.outputs, result.model)
        final = placed(target, loss, outputs)
        if isinstance(final, Values) and rows.counts["validation"]:
            predicted, true, _ = outputs()
            final = final.having_missed_by(predicted - true)
        learned = features, final, network, result.model
        return Pipeline(columns, named, *learned, settings, facts, history)

    try:
        result = train(
            **rows.job(model, loss, trainer, seed),
            steps=recipe.max_steps,
            time_limit=recipe.time_limit,
            seed=seed,
            batch_size=recipe.batch_size,
            patience=recipe.patience,
            callback=recipe.callback,
            progress=bool(recipe.verbose),
            **checkpointing,
        )
    except DivergedError as error:
        error.result = error.result and pipeline(error.result)
        raise
    return pipeline(result)


def _folds(rows: Any, examples: Examples, members: int, share: float, seed: int) -> Folds:
    """A division for each member, if together they set enough rows aside."""
    if min(members * share, 1) * len(examples) >= _FEWEST_TO_VALIDATE:
        kept, aside = zip(*examples.folds(share, (seed, 1), members), strict=True)
        if all(map(len, aside)):
            return Folds(rows.training, list(kept), list(aside))
    return Folds.alike(rows, members)


def _class_factors(examples: Examples, class_weight: Any) -> np.ndarray | None:
    """A weight for each class, from "balanced" or a mapping of labels."""
    if class_weight is None:
        return None
    if not isinstance(examples.target, Classes):
        raise InputError("class_weight is for classification. Leave it out.")
    labels = examples.target.labels.tolist()
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(examples.truth, examples.weights, len(labels))
        return totals.sum() / len(labels) / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, dict) or (
        set(class_weight) - set(labels) and set(labels) - set(class_weight)
    ):
        raise InputError(
            f"class_weight must be 'balanced' or map some of the labels {labels[:20]} to weights, "
            f"not {class_weight!r}."
        )
    for weight in class_weight.values():
        check_number("A class weight", weight)
    return np.array([class_weight.get(label, 1.0) for label in labels])


def _weighted(examples: Examples, factors: np.ndarray | None) -> Examples:
    """With class weights applied, and without the rows that weigh nothing."""
    if factors is not None:
        examples = dataclasses.replace(examples, weights=examples.weights * factors[examples.truth])
    if not examples.weights.any():
        raise InputError("Every row has weight zero. At least one weight must be positive.")
    return examples if examples.weights.all() else examples.take(np.flatnonzero(examples.weights))


def _plain(value: Any) -> Any:
    """A setting as JSON can hold it. An object leaves only its name, in angle brackets."""

    def fallback(x: Any) -> Any:
        if isinstance(x, np.generic | np.ndarray):
            return x.tolist()
        return f"<{getattr(x, '__name__', type(x).__name__)}>"

    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        value = {"pairs": list(value.items())}
    return json.loads(json.dumps(value, default=fallback))
