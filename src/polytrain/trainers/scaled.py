"""The default ensemble's trainer."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import check_number
from polytrain.core.protocols import Plan, Problem, Tick
from polytrain.trainers.gradient import Gradient, Slope

_VECTOR_PACE = 0.1
_LEAST_NOISE = 0.1  # or a network that separates the classes would grow ever surer
_MOST_NOISE, _SPARE_ROWS, _ONSET = 0.6, 100, 0.2
_LOOKS, _PATIENCE = 25, 10
_STEPS_PER_ROOT = 20  # of the number of rows
_FEWEST_STEPS, _FEWEST_EPOCHS = 400, 3


class ScaledAdam(Gradient):
    """One short cycle of Adam under a Gaussian prior, both scaled to each layer's width.

    A matrix's unit is √(2 / fan-in), the spread of He's start. Its rate is `learning_rate` units,
    and its penalty `prior`/2·noise·Σ(w / unit)² / (rows + 100). So a noisy target is fitted simply,
    until the rows outweigh that. The noise is the batch's loss, up to 0.6, plus 0.1 for a
    likelihood. Vectors have a tenth of the rate and no penalty.

    A deep network that is pulled to zero cannot leave it. The bound on the noise, the 100 rows, and
    a penalty that sets in over the first fifth of the run all prevent that.
    """

    prior: float

    def __init__(self, learning_rate: float, prior: float, schedule: str, **more: Any) -> None:
        check_number("prior", prior)
        super().__init__(_scaled_adam, learning_rate, schedule=schedule, **more)
        self.prior = prior

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        plan = super().plan(problem, data, batch_size)
        epoch = data.rows / (plan.batch_size or data.rows)
        steps = max(_STEPS_PER_ROOT * data.rows**0.5, _FEWEST_EPOCHS * epoch, _FEWEST_STEPS)
        between = math.ceil(steps / _LOOKS)
        return dataclasses.replace(
            plan, steps=_LOOKS * between, check_every=between, patience=_PATIENCE, enough=True
        )

    def slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        slope = super().slope(model, problem, batch, tick)
        objective, rows = problem.objective, batch.rows / problem.coverage
        noise = jnp.minimum(jnp.abs(slope.report.loss), _MOST_NOISE)
        noise += _LEAST_NOISE * objective.likelihood
        pull = self.prior * noise * jnp.minimum(tick.progress / _ONSET, 1) / (rows + _SPARE_ROWS)
        pairs = zip(slope.gradient, trees.weight_leaves(model), strict=True)
        return slope._replace(
            gradient=[g + pull / _unit(w) ** 2 * w if w.ndim > 1 else g for g, w in pairs]
        )


def _scaled_adam(learning_rate: float) -> optax.GradientTransformation:
    def scaled(update: Array, weight: Any) -> Array:
        return (_unit(weight) if weight.ndim > 1 else _VECTOR_PACE) * update

    rate = optax.scale_by_learning_rate(learning_rate)
    return optax.chain(optax.scale_by_adam(b2=0.95), optax.stateless_with_tree_map(scaled), rate)


def _unit(matrix: Array) -> float:
    return math.sqrt(2 * len(matrix) / matrix.size)
