"""Targets as the losses need them, and outputs read as logits."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.errors import InputError

UNROLLED_CLASSES = 32
"""Up to this, work is spelled out class by class, which becomes one vector loop over examples.
XLA's reductions along a short axis are several times slower."""


def as_logits(output: Array) -> Array:
    """One per class. A single output is the logit of class 1 against class 0."""
    flat = output.ravel()
    return jnp.concatenate([jnp.zeros_like(flat), flat]) if flat.size == 1 else flat


def chosen(output: Array) -> Array:
    """The class with the highest logit; the first of them on a tie."""
    logits = as_logits(output)
    if len(logits) > UNROLLED_CLASSES:
        return jnp.argmax(logits)
    top, choice = logits[0], jnp.int32(0)
    for i in range(1, len(logits)):
        top, choice = jnp.maximum(top, logits[i]), jnp.where(logits[i] > top, i, choice)
    return choice


def unless_nan(output: Array, value: Array) -> Array:
    """A count hides NaN outputs, so pass them on: a broken model must not win."""
    if output.size > UNROLLED_CLASSES:
        return jnp.where(jnp.isnan(output).any(), jnp.nan, value)
    return jnp.where(
        functools.reduce(jnp.logical_or, map(jnp.isnan, output.ravel())), jnp.nan, value
    )


def count_classes(output: Any) -> int:
    return max(math.prod(output.shape), 2)


def as_values(targets: Any, output: Any) -> np.ndarray:
    shape = np.shape(targets)
    if [n for n in shape[1:] if n != 1] != [n for n in output.shape if n != 1]:
        raise InputError(
            f"The model gives outputs of shape {output.shape}, but each target has shape "
            f"{shape[1:]}. Make them equal or, for class labels, use objective='cross_entropy'."
        )
    return np.asarray(targets, output.dtype).reshape(shape[0], *output.shape)


def as_labels(targets: Any, output: Any, soft: bool = False) -> np.ndarray:
    classes = count_classes(output)
    if soft and np.shape(targets)[1:] == (classes,):
        if np.min(targets) < 0 or not np.allclose(np.sum(targets, axis=1), 1, atol=1e-3):
            raise InputError("Each row of target probabilities must be positive and sum to 1.")
        return np.asarray(targets, output.dtype)
    labels = np.ravel(targets)
    if len(output.shape) > 1 or len(labels) != len(targets):
        raise InputError(
            "Classification needs a vector of logits and one class number per example, not "
            f"outputs of shape {output.shape} and targets of shape {np.shape(targets)[1:]}."
        )
    wrong = labels[~np.isin(labels, np.arange(classes))]
    if len(wrong):
        raise InputError(
            f"The model tells {classes} classes apart, so targets must be whole numbers from 0 to "
            f"{classes - 1}, not {wrong[0]}. NeuralClassifier takes labels of any kind."
        )
    return labels.astype(np.int32)
