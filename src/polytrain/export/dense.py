"""A dense model as plain arrays."""

import operator
import os
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from polytrain.core.compiled import map_arrays
from polytrain.core.errors import InputError
from polytrain.data.targets import Classes, Target, Values
from polytrain.estimators import model_file
from polytrain.estimators.pipeline import Pipeline
from polytrain.layers.discrete import Discrete
from polytrain.layers.embedding import Embedding
from polytrain.models import MLP, Ensemble
from polytrain.models.ensemble import Embedded


def as_pipeline(model: Any) -> Pipeline:
    """The pipeline of a fitted estimator, or of the model file at a path."""
    if isinstance(model, str | os.PathLike):
        return model_file.load(model)
    if not hasattr(model, "_pipeline"):
        raise InputError("Only a fitted estimator or a model file can be exported.")
    return model._pipeline


class Network(NamedTuple):
    """One MLP. A model's output is the mean over its networks."""

    embedding: dict[str, np.ndarray]  # and the `direct` weights of `Embedded`; or empty
    layers: list[tuple[np.ndarray, np.ndarray]]  # `(inputs, outputs)` weights, and biases
    activation: str


def networks(pipeline: Pipeline) -> list[Network]:
    """The model's one network, or the members of its ensemble."""
    models = [model := jax.device_get(pipeline.model)]
    if isinstance(model, Ensemble):
        models = [map_arrays(operator.itemgetter(i), model.members) for i in range(len(model))]
    return [_network(x, pipeline.target) for x in models]


def _network(model: Any, target: Target) -> Network:
    """With batch norm and the target's threshold folded in."""
    embedding = {}
    if isinstance(model, Embedded):
        embedding = _spelled_out(model.embedding) | {"direct": np.asarray(model.direct).T}
        model = model.body
    acting = [x.linear() if isinstance(x, Discrete) else x for x in getattr(model, "layers", ())]
    plain = isinstance(model, MLP) and all(isinstance(x, eqx.nn.Linear) for x in acting)
    if not (plain and isinstance(model.activation, str)):
        raise InputError(
            "Only MLPs (ensemble, mlp, ternary or link-switch) with a named activation can be "
            "exported."
        )
    layers = [(np.array(layer.weight).T, np.array(layer.bias)) for layer in acting]
    for (weights, biases), norm in zip(layers, model.norms, strict=False):
        mean, variance = map(np.asarray, norm.running.value)
        factor = np.asarray(norm.gain) / np.sqrt(variance + norm.epsilon)
        weights *= factor
        biases[:] = (biases - mean) * factor + norm.bias
    if isinstance(target, Classes):
        layers[-1][1][-1] -= target.threshold
    return Network(embedding, layers, model.activation)


def _spelled_out(embedding: Embedding) -> dict[str, np.ndarray]:
    """The arrays of an embedding, with one entry for each input, ramp or wave."""
    scale, ramps, waves = embedding.heights(np)
    middle, slope, mean = embedding.knots.value
    numbers = np.arange(embedding.numbers)
    return {
        "scale": scale,
        "ramp_input": np.tile(numbers, embedding.ramps),
        "ramp_middle": middle,
        "ramp_slope": slope,
        "ramp_mean": mean,
        "ramp_height": ramps,
        "wave_input": np.tile(numbers, embedding.waves),
        "wave_frequency": np.asarray(embedding.frequency),
        "wave_phase": np.asarray(embedding.phase),
        "wave_height": waves,
    }


def to_arrays(model: Any) -> dict[str, np.ndarray]:
    """The scaling, weights and biases of a fitted estimator or model file, by name.

    `inputs` names the network's inputs. docs/export.md gives the arithmetic.
    """
    pipeline = as_pipeline(model)
    target, each = pipeline.target, networks(pipeline)
    arrays = {"inputs": np.array(pipeline.features.input_names), **vars(pipeline.features.scaling)}
    join: Any = np.stack if isinstance(pipeline.model, Ensemble) else operator.itemgetter(0)
    arrays |= {name: join([x.embedding[name] for x in each]) for name in each[0].embedding}
    for depth, layers in enumerate(zip(*(x.layers for x in each), strict=True)):
        weights, biases = zip(*layers, strict=True)
        arrays |= {f"weights_{depth}": join(weights), f"biases_{depth}": join(biases)}
    arrays["activation"] = np.array(each[0].activation)
    if isinstance(target, Values):
        return arrays | {"target_mean": target.mean, "target_deviation": target.deviation}
    return arrays | {"labels": np.array(target.labels.tolist())}
