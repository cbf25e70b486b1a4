"""Scores a population: across devices, and on each a few candidates at a time."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec

from polytrain.core.batch import Batch
from polytrain.core.devices import AXIS, cache_floats
from polytrain.core.protocols import Problem, Space


def score(genes: Array, problem: Problem, space: Space, batch: Batch, key: Array) -> Array:
    """The score of each row of `genes`. All share the batch and the key. NaN becomes +inf."""
    shared, fixed = eqx.partition((problem.objective, space, batch, key), eqx.is_array)

    def local(genes: Array, shared: tuple) -> Array:
        objective, space, batch, key = eqx.combine(shared, fixed)
        like = space.decode(genes[0])
        scorer = objective.on(like, batch, key)
        block = cache_floats() // objective.footprint(like, batch)
        return _in_blocks(lambda row: scorer(space.decode(row)), genes, max(block, 2))

    def own_part(genes: Array, shared: tuple) -> Array:
        if not devices.splits(whole):
            each = -(-len(genes) // devices.count)
            genes = jnp.pad(genes, [(0, each * devices.count - len(genes)), (0, 0)], "edge")
            genes = jax.lax.dynamic_slice_in_dim(genes, each * jax.lax.axis_index(AXIS), each)
        return jax.lax.all_gather(local(genes, shared), AXIS, tiled=True)[: len(whole)]

    devices, whole = problem.devices, genes
    if devices.count == 1:
        scores = local(genes, shared)
    else:
        rows = PartitionSpec(AXIS) if devices.splits(genes) else PartitionSpec()
        specs: dict = {"in_specs": (rows, PartitionSpec()), "out_specs": PartitionSpec()}
        scores = jax.shard_map(own_part, mesh=devices.mesh, check_vma=False, **specs)(genes, shared)
    return jnp.where(jnp.isnan(scores), jnp.inf, scores)


def _in_blocks(function: Callable[[Array], Array], genes: Array, most: int) -> Array:
    """`vmap(function)` over equal blocks of rows. The last may overlap the one before it."""
    count = len(genes)
    blocks = -(-count // most)
    size = -(-count // blocks)

    def fill(i: Array, scores: Array) -> Array:
        start = jnp.minimum(i * size, count - size)
        block = jax.vmap(function)(jax.lax.dynamic_slice_in_dim(genes, start, size))
        return jax.lax.dynamic_update_slice_in_dim(scores, block.astype(scores.dtype), start, 0)

    return jax.lax.fori_loop(0, blocks, fill, jnp.zeros(count))
