"""Pruning a fitted pipeline."""

import dataclasses
from typing import Any

import numpy as np

from polytrain.api.pruning import Pruned, prune
from polytrain.core.errors import InputError, unknown
from polytrain.data.table import Table
from polytrain.data.targets import Classes
from polytrain.estimators.holding import Holdout
from polytrain.estimators.losses import loss_of, placed
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import Recipe

_LIMITS = ("budget", "time_limit", "seed")


def prune_pipeline(
    old: Pipeline, table: Table, truth: np.ndarray, over: str, objective: Any, **limits: Any
) -> list[Pruned]:
    """The front, with a pipeline at each point.

    "auto" is the objective that it was fitted on, with the error rate in place of cross-entropy.
    """
    if old.network["name"] != "mlp" or not old.features.names:
        raise InputError("Only a model='mlp' that uses some columns can be pruned.")
    if strange := set(limits) - set(_LIMITS):
        raise unknown("argument of prune called", strange.pop(), _LIMITS)
    recipe = Recipe(objective=objective)
    if isinstance(objective, str) and objective in ("auto", old.run["objective"]):
        recipe = _as_fitted(old)
    rows = old.features.encode(table), old.target.encode(truth), np.ones(len(truth))
    plain = old.target
    if isinstance(plain, Classes):
        plain = dataclasses.replace(plain, threshold=0)
    else:  # the intervals were the whole network's
        plain = dataclasses.replace(plain, errors=plain.errors[:0])
    loss, unit = loss_of(recipe, plain, rows[1])
    names = np.array(old.features.names, object)

    def as_pipeline(point: Pruned) -> Pruned:
        target = placed(plain, loss, lambda: Holdout(rows, None).outputs(point.model))
        new = dataclasses.replace(old, model=point.model, target=target)
        kept = names[point.kept] if over == "features" else point.kept
        return Pruned(point.size, unit * point.loss, kept, new)

    return list(
        map(as_pipeline, prune(old.model, rows, over, loss, groups=old.features.sources, **limits))
    )


def _as_fitted(old: Pipeline) -> Recipe:
    name = old.run["objective"]
    if name.startswith("<"):
        raise InputError(f"The model was fitted on {name}. Pass that again, as objective=.")
    options = {"recall": old.run["recall"]} if "recall" in old.run else None
    name = "accuracy" if name == "cross_entropy" else name
    return Recipe(objective=name, costs=old.run.get("costs"), options=options)
