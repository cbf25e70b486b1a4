"""Losses that compare raw outputs with targets."""

import abc
import functools
import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer

_UNROLLED_CLASSES = 32
_SMOOTH = frozenset({Offer.PER_EXAMPLE, Offer.GRADIENT})


class Loss(eqx.Module):
    """Compares a batch of outputs with its targets. Lower is better."""

    task: ClassVar[str | None] = None  # "classification", "regression" or either

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset()

    def prepare(self, targets: Any, output: Any) -> Any:
        """On the host: check the targets against the shape of one output, and tidy them."""
        return targets

    @abc.abstractmethod
    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        """The loss of the batch."""


class ExampleLoss(Loss):
    """A loss that is a weighted sum over examples, and so can be scored a tile at a time."""

    @abc.abstractmethod
    def example(self, output: Array, target: Array) -> Array:
        """The loss of one example."""

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        """With `RESIDUALS`: `(F, r)` such that in `output` the gradient is Fᵀr, the Hessian FᵀF."""
        raise NotImplementedError

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        return jnp.sum(weights * jax.vmap(self.example)(outputs, targets))


class SquaredError(ExampleLoss):
    """The mean over outputs of (output − target)²."""

    task = "regression"

    @property
    def offers(self) -> frozenset[Offer]:
        return _SMOOTH | {Offer.RESIDUALS}

    def prepare(self, targets: Any, output: Any) -> Any:
        return _values(targets, output)

    def example(self, output: Array, target: Array) -> Array:
        return jnp.mean((output - target) ** 2)

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        root = math.sqrt(2 / output.size)
        return root * jnp.eye(output.size, dtype=output.dtype), root * (output - target).ravel()


class AbsoluteError(ExampleLoss):
    """The mean over outputs of |output − target|."""

    task = "regression"

    @property
    def offers(self) -> frozenset[Offer]:
        return _SMOOTH

    def prepare(self, targets: Any, output: Any) -> Any:
        return _values(targets, output)

    def example(self, output: Array, target: Array) -> Array:
        return jnp.mean(jnp.abs(output - target))


class CrossEntropy(ExampleLoss):
    """−log softmax(output)[target]. A target is a class number or a row of probabilities.

    A single output is the logit of class 1 against class 0.
    """

    task = "classification"

    @property
    def offers(self) -> frozenset[Offer]:
        return _SMOOTH | {Offer.RESIDUALS}

    def prepare(self, targets: Any, output: Any) -> Any:
        return _labels(targets, output, soft=True)

    def example(self, output: Array, target: Array) -> Array:
        logits = _logits(output)
        if target.ndim or len(logits) > _UNROLLED_CLASSES:
            return -jnp.sum(_shares(target, logits) * jax.nn.log_softmax(logits))
        # Spelled out class by class, this becomes one vector loop over examples; XLA's
        # reductions along a short axis are several times slower.
        each = [logits[i] for i in range(len(logits))]
        top = jax.lax.stop_gradient(functools.reduce(jnp.maximum, each))
        total = functools.reduce(jnp.add, [jnp.exp(logit - top) for logit in each])
        return jnp.log(total) + (top - jax.lax.select_n(target, *each))

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        """The closed-form Cholesky factor of diag(p) − ppᵀ, which has one row less than classes."""
        logits = _logits(output)
        exact = jax.nn.softmax(logits)
        p, gradient = jnp.maximum(exact, 1e-12), exact - _shares(target, logits)
        later = np.triu(np.ones((len(p) - 1, len(p)), p.dtype), 1)
        after = later @ p  # the probability of all later classes
        tail = p[:-1] + after
        root = jnp.sqrt(p[:-1] * after / tail)
        factor = root[:, None] * (np.eye(*later.shape, dtype=p.dtype) - later * p / after[:, None])
        residuals = (after * gradient[:-1] - p[:-1] * (later @ gradient)) / (tail * root)
        return factor[:, -output.size :], residuals


class ErrorRate(ExampleLoss):
    """1 − accuracy."""

    task = "classification"

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.PER_EXAMPLE})

    def prepare(self, targets: Any, output: Any) -> Any:
        return _labels(targets, output)

    def example(self, output: Array, target: Array) -> Array:
        return _unless_nan(output, (_chosen(output) != target).astype(output.dtype))


class F1Shortfall(Loss):
    """1 − F1: that of class 1 when there are two classes, and the mean over classes otherwise."""

    task = "classification"

    def prepare(self, targets: Any, output: Any) -> Any:
        return _labels(targets, output)

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        count = len(_logits(outputs[0]))
        classes = np.arange(1 if count == 2 else 0, count)[:, None]
        said, true = jax.vmap(_chosen)(outputs) == classes, targets == classes
        hits, both = (said & true) @ weights, said @ weights + true @ weights
        f1 = jnp.sum(2 * hits / jnp.where(both > 0, both, 1)) / jnp.maximum(jnp.sum(both > 0), 1)
        return _unless_nan(outputs, 1 - f1)


def _logits(output: Array) -> Array:
    flat = output.ravel()
    return jnp.concatenate([jnp.zeros_like(flat), flat]) if flat.size == 1 else flat


def _chosen(output: Array) -> Array:
    return jnp.argmax(_logits(output))


def _shares(target: Array, logits: Array) -> Array:
    return target if target.ndim else jax.nn.one_hot(target, len(logits), dtype=logits.dtype)


def _unless_nan(outputs: Array, value: Array) -> Array:
    """A count hides NaN outputs, so pass them on: a broken model must not win."""
    return jnp.where(jnp.isnan(outputs).any(), jnp.nan, value)


def _values(targets: Any, output: Any) -> np.ndarray:
    shape = np.shape(targets)
    if [n for n in shape[1:] if n != 1] != [n for n in output.shape if n != 1]:
        raise InputError(
            f"The model gives outputs of shape {output.shape}, but each target has shape "
            f"{shape[1:]}. Make them equal or, for class labels, use objective='cross_entropy'."
        )
    return np.asarray(targets, output.dtype).reshape(shape[0], *output.shape)


def _labels(targets: Any, output: Any, soft: bool = False) -> np.ndarray:
    classes = max(math.prod(output.shape), 2)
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
