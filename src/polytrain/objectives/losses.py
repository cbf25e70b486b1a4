"""What a loss is, and the losses that have a gradient."""

import abc
import contextlib
import functools
import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer, Scoring
from polytrain.objectives.targets import UNROLLED_CLASSES, as_labels, as_logits, as_values

_SMOOTH = frozenset({Offer.PER_EXAMPLE, Offer.GRADIENT})


class Loss(Scoring):
    """Compares a batch of outputs with its targets. Lower is better."""

    task: ClassVar[str | None] = None  # "classification", "regression" or either

    @property
    def smooth(self) -> "Loss | None":
        """A loss with a gradient, on the same targets, that brings a model near a low score."""
        return self if Offer.GRADIENT in self.offers else None

    def check(self, rows: Batch, output: Any) -> None:
        """On the host: refuse prepared rows, with their weights, that cannot be scored."""

    def each(self, outputs: Any, targets: Any) -> Array:
        """With `PER_EXAMPLE`: the loss of each row."""
        raise NotImplementedError

    def prepare(self, targets: Any, output: Any) -> Any:
        """On the host: check the targets against the shape of one output, and tidy them."""
        return targets

    @abc.abstractmethod
    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        """The loss of the batch."""


class ExampleLoss(Loss):
    """A loss that is a weighted sum over examples, and so can be scored a tile at a time."""

    @property
    def pads(self) -> bool:
        return True

    @abc.abstractmethod
    def example(self, output: Array, target: Array) -> Array:
        """The loss of one example."""

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        """With `RESIDUALS`: `(F, r)` such that in `output` the gradient is Fᵀr, the Hessian FᵀF."""
        raise NotImplementedError

    def each(self, outputs: Any, targets: Any) -> Array:
        return jax.vmap(self.example)(outputs, targets)

    def __call__(self, outputs: Any, targets: Any, weights: Array) -> Array:
        return jnp.sum(weights * self.each(outputs, targets))


class SquaredError(ExampleLoss):
    """The mean over outputs of (output − target)²."""

    task = "regression"

    @property
    def offers(self) -> frozenset[Offer]:
        return _SMOOTH | {Offer.RESIDUALS}

    def prepare(self, targets: Any, output: Any) -> Any:
        return as_values(targets, output)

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
        return as_values(targets, output)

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

    @property
    def likelihood(self) -> bool:
        return True

    def prepare(self, targets: Any, output: Any) -> Any:
        return as_labels(targets, output, soft=True)

    def example(self, output: Array, target: Array) -> Array:
        logits = as_logits(output)
        if target.ndim or len(logits) > UNROLLED_CLASSES:
            return -jnp.sum(_shares(target, logits) * jax.nn.log_softmax(logits))
        each = [logits[i] for i in range(len(logits))]
        top = jax.lax.stop_gradient(functools.reduce(jnp.maximum, each))
        total = functools.reduce(jnp.add, [jnp.exp(logit - top) for logit in each])
        return jnp.log(total) + (top - jax.lax.select_n(target, *each))

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        """The closed-form Cholesky factor of diag(p) − ppᵀ, which has one row less than classes."""
        logits = as_logits(output)
        exact = jax.nn.softmax(logits)
        p, gradient = jnp.maximum(exact, 1e-12), exact - _shares(target, logits)
        later = np.triu(np.ones((len(p) - 1, len(p)), p.dtype), 1)
        after = later @ p  # the probability of all later classes
        tail = p[:-1] + after
        root = jnp.sqrt(p[:-1] * after / tail)
        factor = root[:, None] * (np.eye(*later.shape, dtype=p.dtype) - later * p / after[:, None])
        residuals = (after * gradient[:-1] - p[:-1] * (later @ gradient)) / (tail * root)
        return factor[:, -output.size :], residuals


class _StandIn(ExampleLoss):
    """`loss` on targets that it has not prepared."""

    loss: ExampleLoss
    shape: tuple[int, ...] = eqx.field(static=True)
    dtype: Any = eqx.field(static=True)

    @property
    def offers(self) -> frozenset[Offer]:
        return self.loss.offers

    @property
    def likelihood(self) -> bool:
        return self.loss.likelihood

    def example(self, output: Array, target: Array) -> Array:
        return self.loss.example(output, target.reshape(self.shape).astype(self.dtype))

    def gauss_newton(self, output: Array, target: Array) -> tuple[Array, Array]:
        return self.loss.gauss_newton(output, target.reshape(self.shape).astype(self.dtype))


def stand_in_for(output: Any, targets: Any) -> Loss | None:
    """Cross-entropy or squared error, whichever suits these targets, if either does."""
    if not (isinstance(targets, np.ndarray) and hasattr(output, "shape")):
        return None
    losses = [CrossEntropy(), SquaredError()]
    for loss in losses if targets.dtype.kind in "biu" else reversed(losses):
        with contextlib.suppress(InputError):
            prepared = loss.prepare(targets, output)
            return _StandIn(loss, prepared.shape[1:], prepared.dtype)
    return None


def _shares(target: Array, logits: Array) -> Array:
    return target if target.ndim else jax.nn.one_hot(target, len(logits), dtype=logits.dtype)
