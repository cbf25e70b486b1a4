"""What any gradient trainer can add: clipping, weight penalties, and rows drawn by their errors."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import check_number, unknown
from polytrain.core.protocols import Objective

SAMPLINGS = ("monte-carlo", "importance", "oddball")
_EVEN_SHARE = 0.1  # of the mean score, added to each, which bounds an importance weight


class Techniques(eqx.Module):
    """`clip` is the greatest length of the loss's gradient.

    `l1` and `l2` add l1·Σ|w| + l2·Σw² to the loss, over the weight matrices and not the biases.
    `sampling` draws each step's rows from a larger batch; see `drawn`.
    """

    clip: float | None = None
    l1: float | None = None
    l2: float | None = None
    sampling: str | None = None

    def __check_init__(self) -> None:
        for name, ends in (("clip", "(]"), ("l1", "[]"), ("l2", "[]")):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), ends=ends)
        if self.sampling not in (None, *SAMPLINGS):
            raise unknown("sampling", self.sampling, SAMPLINGS)

    def adjusted(self, gradient: Any, weights: Any) -> Any:
        """The gradient, clipped and then with the penalties' own."""
        if self.clip is not None:
            gradient, _ = optax.clip_by_global_norm(self.clip).update(gradient, optax.EmptyState())
        return jax.tree.map(self._penalised, gradient, weights)

    def settled(self, new: Any, old: Any, gradient: Any) -> Any:
        """Under `l1`, a weight stops at 0, and stays there until its gradient outweighs `l1`."""

        def settle(new: Array, old: Array, g: Array) -> Array:
            stops = jnp.where(old == 0, g == 0, jnp.sign(new) == -jnp.sign(old))
            return jnp.where(stops & (self.l1 != 0), 0, new) if new.ndim > 1 else new

        return new if self.l1 is None else jax.tree.map(settle, new, old, gradient)

    def _penalised(self, g: Array, w: Array) -> Array:
        if w.ndim > 1 and self.l2 is not None:
            g += 2 * self.l2 * w
        if w.ndim > 1 and self.l1 is not None:
            g += jnp.where(w == 0, -jnp.clip(g, -self.l1, self.l1), self.l1 * jnp.sign(w))
        return g.astype(w.dtype)


TECHNIQUES = tuple(field.name for field in dataclasses.fields(Techniques))


def drawn(
    sampling: str, count: int, objective: Objective, model: Any, batch: Batch, key: Array
) -> tuple[Batch, Any]:
    """`count` rows of the batch, with replacement, and the loss of the whole batch if it was seen.

    "monte-carlo" draws in proportion to the rows' weights alone. "importance" also favours rows
    whose loss is steep in the outputs, and weighs them less, so the gradient stays unbiased.
    "oddball" (Simpson, 2015) favours rows by their loss, and does not correct for that.
    """
    scores, loss = jnp.ones_like(batch.weights), None
    if sampling != "monte-carlo":
        outputs = jax.vmap(lambda x: objective.output(model, x))(batch.inputs)
        losses, pull = jax.vjp(lambda x: objective.each(x, batch), outputs)
        scores, loss = jnp.maximum(losses, 1e-20), jnp.sum(batch.weights * losses)
    if sampling == "importance":
        slopes = [x.reshape(batch.rows, -1) for x in jax.tree.leaves(pull(jnp.ones_like(losses)))]
        scores = jnp.linalg.norm(jnp.concatenate(slopes, 1), axis=1)
        scores += _EVEN_SHARE * scores.mean() + 1e-20
    chances = batch.weights * scores / jnp.sum(batch.weights * scores)
    rows = jax.random.choice(key, batch.rows, (count,), p=chances)
    even = jnp.full(count, batch.weights.sum())
    weights = even if sampling == "oddball" else (batch.weights / chances)[rows]
    return batch.take(rows)._replace(weights=weights / count), loss
