"""Factors for a step size, as functions of the share of the budget that is spent."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from polytrain.core.errors import unknown

Schedule = Callable[[Array], Any]


def constant(progress: Array) -> float:
    return 1.0


def cosine(progress: Array) -> Array:
    """From 1 down to 0 along half a cosine."""
    return 0.5 + 0.5 * jnp.cos(jnp.pi * progress)


def one_cycle(progress: Array) -> Array:
    """Up from near 0 over the first tenth, and then down along half a cosine."""
    return jnp.minimum(0.04 + 9.6 * progress, cosine(jnp.maximum(progress - 0.1, 0) / 0.9))


def stairs(progress: Array) -> Array:
    """1, then a tenth from half-way, then a hundredth from three quarters."""
    return jnp.where(progress < 0.5, 1, jnp.where(progress < 0.75, 0.1, 0.01))


class Linear(eqx.Module):
    """From `start` to `end` in a straight line."""

    start: float = 0.9
    end: float = 0.4

    def __call__(self, progress: Array) -> Array:
        return self.start + (self.end - self.start) * progress


class Exponential(eqx.Module):
    """From 1 down to `end`, by the same factor at each step."""

    end: float = 0.05

    def __call__(self, progress: Array) -> Array:
        return self.end**progress


def as_schedule(schedule: str | Schedule) -> Schedule:
    """A schedule from its name; a function passes through."""
    named: dict[str, Schedule] = {
        "constant": constant,
        "cosine": cosine,
        "exponential": Exponential(),
        "linear": Linear(1.0, 0.0),
        "one-cycle": one_cycle,
        "stairs": stairs,
    }
    if callable(schedule):
        return schedule
    if schedule not in named:
        raise unknown("schedule", schedule, named)
    return named[schedule]
