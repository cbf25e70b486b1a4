"""Starting again from a plateau."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import check_count, check_number
from polytrain.core.protocols import Plan, Problem, Report, Tick
from polytrain.trainers.wrapper import Wrapper

_TRIES = 3  # the default budget, in the inner trainer's
_SMOOTHING = 0.02  # of the losses of mini-batches


class Tries(NamedTuple):
    inner: Any
    best: Any  # the arrays of the best candidate of the finished tries
    best_loss: Array
    loss: Array  # of this try
    mark: Array  # its loss when it last made progress
    waited: Array  # steps since then
    restarts: Array


class Restarts(Wrapper):
    """Starts `inner` again whenever it stalls, and keeps the try with the least training loss.

    A try has stalled after `stall` steps in which its loss fell by less than the share
    `tolerance`: by default 200 steps, or 20 for a trainer whose loss never rises. The next starts
    from `fresh(key)`. By default each array is drawn with the mean and spread that it began with.
    """

    stall: int | None = None
    tolerance: float = 0.01
    fresh: Callable[[Array], Any] | None = None

    def __check_init__(self) -> None:
        check_number("tolerance", self.tolerance, 0, 1, "[)")
        if self.stall is not None:
            check_count("stall", self.stall)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("restarts", *self.inner.columns)

    def halts(self, state: Tries) -> dict[str, Array]:
        return {k: x for k, x in self.inner.halts(state.inner).items() if k == "target"}

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        plan = self.inner.plan(problem, data, batch_size)
        # Validation cannot improve while a new try catches up, so it is given the time.
        patience = max(plan.steps // plan.check_every, plan.patience)
        return dataclasses.replace(plan, steps=_TRIES * plan.steps, patience=patience)

    def init(self, problem: Problem, key: Array) -> Tries:
        inner, unknown = self.inner.init(problem, key), jnp.full((), jnp.inf, float)
        best = eqx.filter(self.inner.solution(inner, problem), eqx.is_array)
        return Tries(inner, best, unknown, unknown, unknown, jnp.int32(0), jnp.int32(0))

    def step(
        self, state: Tries, problem: Problem, batch: Batch, tick: Tick
    ) -> tuple[Tries, Report]:
        def restart(state: Tries) -> Tries:
            drawing, starting = tick.split()
            start = (self.fresh or functools.partial(_redrawn, problem.start))(drawing.key)
            new = self.init(dataclasses.replace(problem, start=start), starting.key)
            best = eqx.filter(self.solution(state, problem), eqx.is_array)
            least = jnp.minimum(state.best_loss, state.loss)
            return new._replace(best=best, best_loss=least, restarts=state.restarts + 1)

        stall = self.stall or (20 if self.inner.reports_solution else 200)
        halts = self.inner.halts(state.inner).values()
        state = trees.when(
            functools.reduce(jnp.logical_or, halts, state.waited >= stall), restart, state
        )
        inner, report = self.inner.step(state.inner, problem, batch, tick)
        loss = report.loss
        if problem.noisy:
            smoothed = state.loss + _SMOOTHING * (loss - state.loss)
            loss = jnp.where(state.loss < jnp.inf, smoothed, loss)
        progress = loss + self.tolerance * jnp.abs(loss) < state.mark
        mark, waited = (
            jnp.where(progress, loss, state.mark),
            jnp.where(progress, 0, state.waited + 1),
        )
        state = state._replace(inner=inner, loss=loss, mark=mark, waited=waited)
        return state, report._replace(own=(state.restarts, *report.own))

    def solution(self, state: Tries, problem: Problem) -> Any:
        now, rest = eqx.partition(self.inner.solution(state.inner, problem), eqx.is_array)
        return eqx.combine(trees.select(state.best_loss < state.loss, state.best, now), rest)


def _redrawn(model: Any, key: Array) -> Any:
    def draw(i: int, x: Array) -> Array:
        return x.mean() + x.std() * jax.random.normal(jax.random.fold_in(key, i), x.shape, x.dtype)

    return trees.with_weights(model, [draw(*x) for x in enumerate(trees.weight_leaves(model))])
