"""Training the members of an ensemble side by side."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import map_arrays
from polytrain.core.devices import AXIS, Devices
from polytrain.core.limits import check_memory
from polytrain.core.protocols import Plan, Problem, Report, Tick, Trainer
from polytrain.trainers.then import Then
from polytrain.trainers.wrapper import Wrapper

_COPIED_BYTES = 1 << 32  # each device holds the data
_BYTES_PER_WEIGHT = 48.0


class Bagged(Wrapper):
    """Runs `inner` on each member of an `Ensemble`, with the members shared among the devices.

    The objective is `Bags`, which gives each its own rows. The history shows their mean.
    """

    def suited(self, problem: Problem) -> Self:
        return super().suited(_of_member(problem, _first(problem)))

    def halts(self, state: Any) -> dict[str, Array]:
        return {name: each.all() for name, each in jax.vmap(self.inner.halts)(state).items()}

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        table, count = problem.objective.table, len(problem.start)  # type: ignore[attr-defined]
        rows = map_arrays(lambda x: x[: data.rows], table)
        plan = self.inner.plan(_of_member(problem, _first(problem)), rows, batch_size)
        check_memory(
            _BYTES_PER_WEIGHT * trees.count_weights(problem.start),
            "This ensemble",
            count,
            "members",
        )
        copies = _COPIED_BYTES // sum(x.nbytes for x in jax.tree.leaves(table))
        most = (
            1 if problem.objective.calls_python else min(jax.local_device_count(), max(copies, 1))
        )
        devices = max(n for n in range(1, most + 1) if count % n == 0)
        return dataclasses.replace(plan, devices=devices, stacked=True)

    def init(self, problem: Problem, key: Array) -> Any:
        def one(own: Problem, number: Array, _: Any, shared: Any) -> Any:
            state = shared[0].init(own, jax.random.fold_in(shared[1], number))
            return trees.like(state, state)

        return self._each(one, problem, None, (self.inner, key))

    def step(self, state: Any, problem: Problem, batch: Batch, tick: Tick) -> tuple[Any, Report]:
        def one(own: Problem, number: Array, state: Any, shared: Any) -> tuple[Any, Array]:
            inner, bags, batch, tick = shared
            tick = tick._replace(key=jax.random.fold_in(tick.key, number))
            new, report = inner.step(state, own, bags.own(batch, number), tick)
            return trees.like(new, state), jnp.array([*report[:3], *report.own], float)

        shared = self.inner, problem.objective, batch, tick
        state, figures = self._each(one, problem, state, shared)
        loss, evaluations, passes, *own = problem.devices.whole(figures).mean(0)
        return state, Report(loss, len(figures) * evaluations, len(figures) * passes, tuple(own))

    def solution(self, state: Any, problem: Problem) -> Any:
        def one(own: Problem, _: Array, state: Any, inner: Trainer) -> Any:
            return eqx.filter(inner.solution(state, own), eqx.is_array)

        members = eqx.combine(self._each(one, problem, state, self.inner), problem.start.members)
        return dataclasses.replace(problem.start, members=members)

    def _each(self, function: Callable[..., Any], problem: Problem, state: Any, shared: Any) -> Any:
        """`function(problem, number, state, shared)` for each member, with the results stacked."""
        arrays, rest = eqx.partition(problem.start.members, eqx.is_array)
        shared, fixed = eqx.partition((_of_member(problem, None), shared), eqx.is_array)

        def local(members: Any, shared: Any) -> Any:
            common, shared = eqx.combine(shared, fixed)

            def one(member: tuple[Any, Array, Any]) -> Any:
                own = dataclasses.replace(common, start=eqx.combine(member[0], rest))
                return function(own, *member[1:], shared)

            # Other trainers branch and loop, which vmap would make every member pay for.
            return jax.vmap(one)(members) if self.backpropagates else jax.lax.map(one, members)

        if (devices := problem.devices).count > 1:
            split = PartitionSpec(AXIS)
            specs: dict = {"in_specs": (split, PartitionSpec()), "out_specs": split}
            local = jax.shard_map(local, mesh=devices.mesh, check_vma=False, **specs)
        return local((arrays, jnp.arange(len(problem.start), dtype=jnp.int32), state), shared)


def bagged(trainer: Trainer | Then) -> Trainer | Then:
    """`Bagged` around a trainer, or around each stage of a hybrid."""
    if isinstance(trainer, Then):
        first, second = bagged(trainer.first), bagged(trainer.second)
        return dataclasses.replace(trainer, first=first, second=second)
    return Bagged(trainer)


def _first(problem: Problem) -> Any:
    return map_arrays(lambda x: jax.device_get(x)[0], problem.start.members)


def _of_member(problem: Problem, member: Any) -> Problem:
    objective = problem.objective.each_member  # type: ignore[attr-defined]
    return dataclasses.replace(problem, objective=objective, start=member, devices=Devices())
