"""The compiled programs of a run. None depends on how many steps it takes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.compiled import compiled, map_arrays
from polytrain.core.protocols import Objective, Problem, Tick, Trainer
from polytrain.core.random import as_key


class Chunk(NamedTuple):
    """The steps to take. The arrays have a fixed length, of which `count` entries are used."""

    key: Any
    first: Any
    count: Any
    progress: Any
    rows: Any  # row numbers for each step, or None for all rows
    weight_scale: Any  # makes a mini-batch's weights sum to 1 on average


def _begin(trainer: Trainer, problem: Problem, key: Any) -> tuple[Any, Any]:
    """The first state and its solution. The state is a copy, because `advance` overwrites it."""
    state = map_arrays(jnp.copy, trainer.init(problem, as_key(key)))
    return problem.devices.by_rows(state), problem.devices.whole(trainer.solution(state, problem))


def _advance(
    state: Any, trainer: Trainer, problem: Problem, data: Batch, chunk: Chunk
) -> tuple[Any, Any, Array]:
    """The new state, its solution, and a row of loss, evaluations, passes, ... for each step."""

    def step(i: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        state, log = carry
        batch = data
        if chunk.rows is not None:
            batch = data.take(chunk.rows[i])
            batch = batch._replace(weights=batch.weights * chunk.weight_scale)
        tick = Tick(jax.random.fold_in(as_key(chunk.key), chunk.first + i), chunk.progress[i])
        new, report = trainer.step(state, problem, batch, tick)
        new = jax.tree.map(lambda x, old: x.astype(old.dtype), new, state)
        row = jnp.array([*report[:3], *report.own], log.dtype)
        return problem.devices.by_rows(new), jax.lax.dynamic_update_index_in_dim(log, row, i, 0)

    log = jnp.zeros((len(chunk.progress), 3 + len(trainer.columns)))
    state, log = jax.lax.fori_loop(0, chunk.count, step, (state, log))
    solution, log = problem.devices.whole((trainer.solution(state, problem), log))
    return problem.devices.by_rows(state), solution, log


def _judge(objective: Objective, candidate: Any, batch: Batch, key: Any) -> Array:
    return objective(candidate, batch, as_key(key))


begin = compiled(_begin)
advance = compiled(_advance, donate_first=True)
judge = compiled(_judge)
