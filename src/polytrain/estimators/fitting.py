"""From examples and a recipe to a fitted pipeline."""

import dataclasses
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from polytrain.api.training import train
from polytrain.core.errors import DivergedError, InputError, check_number
from polytrain.core.random import key_words
from polytrain.core.trees import count_weights
from polytrain.data.examples import Examples
from polytrain.data.features import Features
from polytrain.data.targets import Classes
from polytrain.estimators.losses import loss_facts, loss_of, placed
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import Recipe, build
from polytrain.loop import Result
from polytrain.trainers import Gradient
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
    examples, held = _weighted(examples, factors), None
    if validation is None and recipe.validation_share() * len(examples) >= _FEWEST_TO_VALIDATE:
        examples, held = examples.divide(recipe.validation_share(), (seed, 1))
    features = Features.fit(examples.inputs, examples.weights, notes)
    target = examples.target.fitted(examples.truth, examples.weights)
    held = _weighted(validation(features), factors) if validation else held or None

    def arrays(rows: Examples) -> tuple[np.ndarray, ...]:
        return features.encode(rows.inputs.table), target.encode(rows.truth), rows.weights

    objective = recipe.objective_for(target)
    data, judged = arrays(examples), arrays(held) if held else None
    loss, unit = loss_of(recipe, target, data[1])
    pairing = recipe.pairing(loss, objective, features.width, target.outputs)
    name = pairing.chosen(recipe.trainer)
    trainer = pairing.checked(name, **recipe.options_for("trainer"))
    network = recipe.network(trainer, len(examples), features.width, target.outputs)
    model = build(network, jax.random.wrap_key_data(jax.device_put(key_words(seed, 2))))
    if network["settings"].get("dropout") and Gradient not in (type(x) for x, _ in stages(trainer)):
        notes.append("Dropout had no effect: only backpropagation uses it.")
    run = {
        "trainer": _plain(name),
        "objective": _plain(objective),
        **loss_facts(loss),
        "weights": count_weights(model),
        "rows": {"train": len(examples), "validation": len(held or ())},
        "notes": notes,
    }
    if announce:
        announce(run | {"network": network}, features)
    settings = {k: _plain(v) for k, v in vars(recipe).items() if k not in ("callback", "verbose")}
    settings["costs"] = run.get("costs")

    def pipeline(result: Result) -> Pipeline:
        facts = run | {k: v for k, v in vars(result).items() if k not in ("model", "history")}
        units = np.where(result.history.get("smooth", False), 1, unit)
        history = result.history | {k: units * result.history[k] for k in ("loss", "validation")}
        final = placed(target, loss, result.model, judged or data)
        learned = features, final, network, result.model
        return Pipeline(columns, named, *learned, settings, facts, history)

    try:
        result = train(
            model,
            data,
            loss,
            trainer,
            steps=recipe.max_steps,
            time_limit=recipe.time_limit,
            validation=judged,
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
