"""Update rules that Optax lacks, as Optax transformations."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

_RPROP_STEPS = (1e-6, 50.0)


def delta_bar_delta(
    learning_rate: float, gain: float, loss: float, memory: float
) -> optax.GradientTransformation:
    """Jacobs (1988). A rate gains while the gradient agrees in sign with its running average."""

    def rule(g: Array, rate: Array, average: Array) -> tuple[Array, ...]:
        agreement = jnp.sign(g) * jnp.sign(average)
        rate = jnp.where(agreement < 0, rate * (1 - loss), rate + gain * agreement)
        return -rate * g, rate, (1 - memory) * g + memory * average

    return _per_weight(rule, learning_rate)


def quickprop(learning_rate: float, growth: float) -> optax.GradientTransformation:
    """Fahlman (1988). Each weight jumps to the lowest point of a parabola through two slopes."""

    def rule(g: Array, step: Array, before: Array) -> tuple[Array, ...]:
        ratio = g / jnp.where(before == g, 1, before - g)
        no_bottom = jnp.sign(before) * g >= jnp.abs(before)  # the slope has not flattened
        ratio = jnp.where(no_bottom, growth, jnp.minimum(ratio, growth))
        step = jnp.where(step == 0, -learning_rate * g, ratio * step)
        return step, step, g

    return _per_weight(rule, 0)


def rprop(learning_rate: float, grow: float, shrink: float) -> optax.GradientTransformation:
    """Riedmiller and Braun (1993), as PyTorch has it. Optax's applies each step one step late."""

    def rule(g: Array, size: Array, before: Array) -> tuple[Array, ...]:
        agreement = jnp.sign(g) * before
        factor = jnp.where(agreement > 0, grow, jnp.where(agreement < 0, shrink, 1))
        size = jnp.clip(size * factor, *_RPROP_STEPS)
        direction = jnp.where(agreement < 0, 0, jnp.sign(g))
        return -size * direction, size, direction

    return _per_weight(rule, learning_rate)


def _per_weight(rule: Callable[..., tuple[Array, ...]], first: Any) -> optax.GradientTransformation:
    """`update, a, b = rule(gradient, a, b)` for each array, with a from `first` and b from 0."""

    def init(weights: Any) -> Any:
        return optax.tree.full_like(weights, first), optax.tree.zeros_like(weights)

    def update(gradient: Any, state: Any, weights: Any = None) -> Any:
        results = jax.tree.map(rule, gradient, *state)
        updates, *kept = jax.tree.transpose(jax.tree.structure(gradient), None, results)
        return updates, tuple(kept)

    return optax.GradientTransformation(init, update)
