"""A dense model as plain arrays."""

import os
from typing import Any

import equinox as eqx
import numpy as np

from polytrain.core.errors import InputError
from polytrain.data.targets import Classes, Values
from polytrain.estimators import model_file
from polytrain.estimators.pipeline import Pipeline
from polytrain.layers.discrete import Discrete
from polytrain.models import MLP


def as_pipeline(model: Any) -> Pipeline:
    """The pipeline of a fitted estimator, or of the model file at a path."""
    if isinstance(model, str | os.PathLike):
        return model_file.load(model)
    if not hasattr(model, "_pipeline"):
        raise InputError("Only a fitted estimator or a model file can be exported.")
    return model._pipeline


def dense_layers(pipeline: Pipeline) -> tuple[list[tuple[np.ndarray, np.ndarray]], str]:
    """Each layer's `(inputs, outputs)` weights and its biases, with batch norm folded in."""
    model = pipeline.model
    acting = [x.linear() if isinstance(x, Discrete) else x for x in getattr(model, "layers", ())]
    plain = isinstance(model, MLP) and all(isinstance(x, eqx.nn.Linear) for x in acting)
    if not (plain and isinstance(model.activation, str)):
        raise InputError(
            "Only an MLP (mlp, ternary or link-switch) with a named activation can be exported."
        )
    layers = [(np.array(layer.weight).T, np.array(layer.bias)) for layer in acting]
    for (weights, biases), norm in zip(layers, model.norms, strict=False):
        mean, variance = map(np.asarray, norm.running.value)
        factor = np.asarray(norm.gain) / np.sqrt(variance + norm.epsilon)
        weights *= factor
        biases[:] = (biases - mean) * factor + norm.bias
    if isinstance(pipeline.target, Classes):
        layers[-1][1][-1] -= pipeline.target.threshold
    return layers, model.activation


def to_arrays(model: Any) -> dict[str, np.ndarray]:
    """The scaling, weights and biases of a fitted estimator or model file, by name.

    `inputs` names the rows of `weights_0`. docs/export.md gives the arithmetic.
    """
    pipeline = as_pipeline(model)
    target, (layers, activation) = pipeline.target, dense_layers(pipeline)
    arrays = {"inputs": np.array(pipeline.features.input_names), **vars(pipeline.features.scaling)}
    for depth, (weights, biases) in enumerate(layers):
        arrays |= {f"weights_{depth}": weights, f"biases_{depth}": biases}
    arrays["activation"] = np.array(activation)
    if isinstance(target, Values):
        return arrays | {"target_mean": target.mean, "target_deviation": target.deviation}
    return arrays | {"labels": np.array(target.labels.tolist())}
