"""Saving and loading a pipeline. docs/model-file.md describes the format."""

import dataclasses
import os
from typing import Any

import equinox as eqx
import jax
import numpy as np

from polytrain.api import registry
from polytrain.core.errors import InputError
from polytrain.data.features import DATE_PERIODS, Features
from polytrain.data.scaling import Scaling
from polytrain.data.targets import Classes, Target, Values
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import build
from polytrain.storage import archive
from polytrain.storage.trees import fill, named_arrays

_KIND = "model"
_AS_THEY_ARE = ("columns", "named", "network", "settings", "run")
_MOST_LAYERS = 1000


def save(pipeline: Pipeline, path: str | os.PathLike[str]) -> None:
    features, target = pipeline.features, pipeline.target
    facts = {name: getattr(pipeline, name) for name in _AS_THEY_ARE} | {
        "network": _storable(pipeline.network),
        "features": {k: v for k, v in vars(features).items() if k != "scaling"},
        "target": {"task": target.task, "names": target.names} | _target_facts(target),
        "history": list(pipeline.history),
    }
    arrays = named_arrays(pipeline.model, "network") | named_arrays(pipeline.history, "history")
    arrays |= {"errors": target.errors} if isinstance(target, Values) else {}
    archive.write(path, _KIND, facts, arrays | named_arrays(vars(features.scaling), "scaling"))


def load(path: str | os.PathLike[str]) -> Pipeline:
    facts, arrays = archive.read(path, _KIND)
    try:
        name = facts["network"]["name"]
        if name in registry.names("model"):
            return _assemble(facts, arrays)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise archive.damaged(path, _KIND, error) from error
    raise InputError(f"{path} holds a {name!r} model. Register that name, and then load it.")


def _assemble(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Pipeline:
    scaling = {field.name: arrays[f"scaling/{field.name}"] for field in dataclasses.fields(Scaling)}
    features = Features(**facts["features"], scaling=Scaling(**scaling))
    target, network = _target(facts["target"], arrays), facts["network"]
    scaled = len(features.numbers) + len(features.dates) * (1 + 2 * len(DATE_PERIODS))
    if (
        {x.shape for x in scaling.values()} != {(scaled,)}
        or (features.width, target.outputs) != (network["inputs"], network["outputs"])
        or np.size(network["settings"].get("hidden")) > min(len(arrays), _MOST_LAYERS)
    ):
        raise ValueError("its sizes disagree")
    # Only shapes are built, so sizes that the file declares but does not hold cost nothing.
    shapes = eqx.filter_eval_shape(lambda: build(network, jax.random.key(0)))
    return Pipeline(
        features=features,
        target=target,
        model=fill(shapes, arrays, "network"),
        history={name: arrays[f"history/{name}"] for name in facts["history"]},
        **{name: facts[name] for name in _AS_THEY_ARE},
    )


def _storable(network: dict[str, Any]) -> dict[str, Any]:
    settings = {name: np.asarray(value) for name, value in network["settings"].items()}
    if code := [name for name, value in settings.items() if value.dtype == object]:
        raise InputError(f"A model file holds no code. Give {code[0]} by name in order to save.")
    return network | {"settings": {name: value.tolist() for name, value in settings.items()}}


def _target_facts(target: Target) -> dict[str, Any]:
    if isinstance(target, Values):
        units = {"mean": target.mean.tolist(), "deviation": target.deviation.tolist()}
        return {"flat": target.flat, **units}
    labels = target.labels
    plain = labels.astype(str) if labels.dtype.kind in "MS" else labels
    values = [x.item() if isinstance(x, np.generic) else x for x in plain.tolist()]
    if not all(isinstance(value, str | int | float) for value in values):
        raise InputError(
            "Only labels that are text, numbers, booleans or NumPy dates can be saved."
        )
    dtype = labels.dtype
    spelled = dtype.kind if dtype.kind in "SU" else dtype.str
    return {"labels": values, "dtype": spelled, "threshold": target.threshold}


def _target(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Target:
    if facts["task"] == Values.task:
        mean, deviation = np.array([facts["mean"], facts["deviation"]], float)
        errors = arrays.get("errors", np.zeros(0)).reshape(-1, len(mean))
        return Values(facts["names"], facts["flat"], mean, deviation, errors)
    if np.dtype(facts["dtype"]).itemsize > 8:
        raise ValueError("its labels have an unknown type")
    labels = np.array(facts["labels"], facts["dtype"])
    return Classes(facts["names"], labels, float(facts.get("threshold", 0)))
