"""Backpropagation, with any Optax optimiser."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import optax
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import InputError, check_number
from polytrain.core.limits import check_memory
from polytrain.core.protocols import (
    GRADIENT_PRICE,
    Offer,
    Plan,
    Problem,
    Report,
    Tick,
    Trainer,
    rows_per_step,
)
from polytrain.core.replay import with_fast_convolutions
from polytrain.core.schedules import Schedule, as_schedule
from polytrain.trainers.techniques import TECHNIQUES, Techniques, drawn

_BYTES_PER_WEIGHT = 36.0  # the start, the state with two moments, a gradient and the copies kept
_DRAWS, _POOL = 128, 8  # sampling draws this many rows, by default from this many times as many


class Descent(NamedTuple):
    arrays: Any  # the candidate's weights and statistics
    optimiser: optax.OptState


class Slope(NamedTuple):
    gradient: list[Array]  # for each trainable array
    seen: Any  # the candidate, with its statistics updated
    report: Report


class Gradient(Trainer):
    """A step is one update by an Optax optimiser.

    `Gradient(optax.adam, learning_rate=1e-3, b1=0.8)` calls the factory with those settings, which
    can then change without a new compilation. A ready-made `optax.adam(1e-3)` works too.
    `schedule` scales each update by a function of the share of the budget that is spent.
    `batch_size` is the number of rows that "auto" stands for; None is all of them.
    `clip`, `l1`, `l2` and `sampling` are the settings of `Techniques`.
    """

    optimiser: Callable[..., optax.GradientTransformation] | optax.GradientTransformation
    settings: dict[str, Any]
    schedule: Schedule
    batch_size: int | None
    techniques: Techniques

    def __init__(
        self,
        optimiser: Callable[..., optax.GradientTransformation] | optax.GradientTransformation,
        learning_rate: float | optax.Schedule | None = None,
        *,
        schedule: str | Schedule = "constant",
        batch_size: int | None = 128,
        **settings: Any,
    ) -> None:
        self.techniques = Techniques(**{x: settings.pop(x) for x in TECHNIQUES if x in settings})
        if not callable(optimiser) and (settings or learning_rate is not None):
            raise InputError("A ready-made optimiser has its settings. Pass the factory instead.")
        if learning_rate is None and callable(optimiser) and _takes_a_rate(optimiser):
            learning_rate = 1e-3
        if learning_rate is not None:
            settings["learning_rate"] = learning_rate
            if not callable(learning_rate):
                check_number("learning_rate", learning_rate, ends="(]")
        self.optimiser, self.schedule = optimiser, as_schedule(schedule)
        self.settings, self.batch_size = settings, batch_size

    @property
    def needs(self) -> frozenset[Offer]:
        by_row = {Offer.PER_EXAMPLE} if self.techniques.sampling else set()
        return frozenset({Offer.GRADIENT, *by_row})

    @property
    def backpropagates(self) -> bool:
        return Offer.GRADIENT in self.needs

    @property
    def remedy(self) -> str:
        clip = ", set clip=1" * self.backpropagates
        return f"Use a smaller learning_rate{clip}, or scale the inputs and targets."

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        pool = _POOL if self.techniques.sampling else 1
        size = rows_per_step(batch_size, data.rows, self.batch_size and pool * self.batch_size)
        weights = trees.count_weights(problem.start)
        check_memory(_BYTES_PER_WEIGHT * weights, "Training this model", weights, "weights")
        check_step_memory(problem.start, size or data.rows)
        epoch = -(-data.rows // self._used(size or data.rows))
        steps = max(min(100 * epoch, 50_000), 3000, 5 * epoch)
        if self.batch_size is None:  # its own step sizes may overfit within a few dozen steps
            return Plan(size, steps, check_every=2, patience=250)
        return Plan(size, steps, check_every=min(max(epoch, 25), 2000), patience=20)

    def init(self, problem: Problem, key: Array) -> Descent:
        weights, _ = trees.split_weights(problem.start)
        return Descent(eqx.filter(problem.start, eqx.is_array), self._optax().init(weights))

    def step(
        self, state: Descent, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Descent, Report]:
        model = self.solution(state, problem)
        gradient, seen, report = self._sampled_slope(model, problem, batch, tick)
        (weights, rest), statistics = trees.split_weights(model), trees.split_weights(seen)[1]
        gradient = jax.tree.unflatten(jax.tree.structure(weights), gradient)
        gradient = self.techniques.adjusted(gradient, weights)

        def loss(weights: Any) -> Array:  # for an optimiser with a line search
            return problem.objective.training(trees.join(weights, rest), batch, tick.key)[0]

        known = {"value": report.loss, "grad": gradient, "value_fn": loss}
        updates, optimiser = self._optax().update(gradient, state.optimiser, weights, **known)
        factor = self.schedule(tick.progress)
        moved = optax.apply_updates(weights, jax.tree.map(lambda u: factor * u, updates))
        moved = self.techniques.settled(moved, weights, gradient)
        return Descent(eqx.filter(trees.join(moved, statistics), eqx.is_array), optimiser), report

    def slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        """The gradient, or an estimate of it."""

        def loss(weights: list[Array]) -> tuple[Array, Any]:
            value, seen = problem.objective.training(
                trees.with_weights(model, weights), batch, tick.key
            )
            return value, eqx.filter(seen, eqx.is_array)

        both = with_fast_convolutions(jax.value_and_grad(loss, has_aux=True), model)
        (value, seen), gradient = both(trees.weight_leaves(model))
        return Slope(gradient, seen, Report(value, 1, GRADIENT_PRICE))

    def solution(self, state: Descent, problem: Problem) -> Any:
        return eqx.combine(state.arrays, problem.start)

    def _used(self, rows: int) -> int:
        """How many rows of a batch give its gradient."""
        return min(self.batch_size or _DRAWS, rows) if self.techniques.sampling else rows

    def _sampled_slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        if not (sampling := self.techniques.sampling):
            return self.slope(model, problem, batch, tick)
        (drawing, tick), count = tick.split(), self._used(batch.rows)
        chosen, loss = drawn(sampling, count, problem.objective, model, batch, drawing.key)
        slope = self.slope(model, problem, chosen, tick)
        passes = slope.report.passes * count / batch.rows + (loss is not None)
        return slope._replace(report=Report(slope.report.loss if loss is None else loss, 1, passes))

    def _optax(self) -> optax.GradientTransformationExtraArgs:
        made = self.optimiser(**self.settings) if callable(self.optimiser) else self.optimiser
        return optax.with_extra_args_support(made)


def check_step_memory(model: Any, rows: int) -> None:
    """Refuse a batch whose activations would not fit."""
    units = sum(len(x) for x in trees.weight_leaves(model) if x.ndim > 1)
    check_memory(12.0 * units * rows, "A step", rows, "rows in a batch")


def _takes_a_rate(factory: Callable[..., Any]) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(x.name == "learning_rate" or x.kind is x.VAR_KEYWORD for x in parameters)
