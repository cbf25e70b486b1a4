"""Scores a population: across devices, and on each a few candidates at a time."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec

from polytrain.core.batch import Batch
from polytrain.core.devices import AXIS, cache_floats
from polytrain.core.protocols import Problem, Space
from polytrain.core.trees import select


def score(
    genes: Array,
    problem: Problem,
    space: Space,
    batch: Batch,
    key: Array,
    live: Array | None = None,
) -> Array:
    """The `cleaned` score of each row of `genes`. All share the batch and the key."""
    shared, fixed = eqx.partition((problem.objective, space, batch, key), eqx.is_array)

    def local(genes: Array, shared: tuple, live: Array | None) -> Array:
        objective, space, batch, key = eqx.combine(shared, fixed)
        like = space.decode(genes[0])
        scorer = objective.on(like, batch, key)
        block = max(cache_floats() // objective.footprint(like, batch), space.together)
        blank = jnp.zeros((len(genes), *objective.shape))
        return _in_blocks(lambda row: scorer(space.decode(row)), genes, block, blank, live)

    def own_part(genes: Array, shared: tuple, live: Array | None) -> Array:
        each = -(-len(whole) // devices.count)
        first = each * jax.lax.axis_index(AXIS)
        if not devices.splits(whole):
            genes = jnp.pad(genes, [(0, each * devices.count - len(genes)), (0, 0)], "edge")
            genes = jax.lax.dynamic_slice_in_dim(genes, first, each)
        scores = local(genes, shared, None if live is None else jnp.clip(live - first, 0, each))
        return jax.lax.all_gather(scores, AXIS, tiled=True)[: len(whole)]

    devices, whole = problem.devices, genes
    if devices.count == 1:
        return cleaned(local(genes, shared, live), live)
    everywhere = PartitionSpec()
    rows = PartitionSpec(AXIS) if devices.splits(genes) else everywhere
    specs: dict = {"in_specs": (rows, everywhere, everywhere), "out_specs": everywhere}
    sharded = jax.shard_map(own_part, mesh=devices.mesh, check_vma=False, **specs)
    return cleaned(sharded(genes, shared, live), live)


def cleaned(scores: Array, live: Array | None) -> Array:
    """+inf for a row that holds NaN or +inf, and for the rows from `live` on."""
    valid = (scores < jnp.inf).reshape(len(scores), -1).all(1)
    if live is not None:
        valid &= jnp.arange(len(scores)) < live
    return select(valid, scores, jnp.full_like(scores, jnp.inf))


def _in_blocks(
    function: Callable[[Array], Array], genes: Array, most: int, blank: Array, live: Any
) -> Array:
    """`vmap(function)` over equal blocks of rows. The last may overlap the one before it."""
    count = len(genes)
    blocks = -(-count // most)
    size = -(-count // blocks)

    def fill(i: Array, scores: Array) -> Array:
        start = jnp.minimum(i * size, count - size)
        block = jax.vmap(function)(jax.lax.dynamic_slice_in_dim(genes, start, size))
        return jax.lax.dynamic_update_slice_in_dim(scores, block.astype(scores.dtype), start, 0)

    needed = blocks if live is None or blocks == 1 else (live + size - 1) // size
    return jax.lax.fori_loop(0, needed, fill, blank)
