"""Runs any module over many rows in the layout that a CPU likes.

Rows go through in tiles that stay in cache. Within a tile the examples lie along the last axis,
so that every layer is a plain matrix product and every elementwise step a long vector loop.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.compiled import map_arrays
from polytrain.core.devices import cache_floats
from polytrain.core.replay import with_fast_convolutions
from polytrain.core.trees import set_inference
from polytrain.layers.stateful import call

_LANES = 16
_LONGEST_BIAS = 8192


def width(model: Any, inputs: Any) -> int:
    """About how many numbers the widest layer holds for one example."""
    arrays = [x for x in jax.tree.leaves(model) if hasattr(x, "shape") and x.shape]
    units = max((x.shape[0] for x in arrays), default=1)
    if _are_vectors(inputs):
        return units
    return 8 * max(units, *(math.prod(x.shape[1:]) for x in jax.tree.leaves(inputs)))


def tile_rows(model: Any, batch: Batch) -> int:
    """Rows per tile: at most a quarter of the cache, in tiles of equal size."""
    most = min(max(cache_floats() // (4 * width(model, batch.inputs)), 256), cache_floats() // 256)
    count = -(-batch.rows // most)
    return batch.rows if count == 1 else -(-batch.rows // (count * _LANES)) * _LANES


def split(batch: Batch, rows: int) -> Batch:
    """Arrays of shape `(tiles, rows, ...)`. The last tile is filled with weightless copies."""
    extra = -batch.rows % rows

    def tiled(x: Array, fill: Callable[[Array], Array] = lambda x: x) -> Array:
        x = jnp.concatenate([x, fill(x[:extra])]) if extra else x
        return x.reshape(-1, rows, *x.shape[1:])

    inputs, targets = jax.tree.map(tiled, batch[:2])
    return Batch(inputs, targets, tiled(batch.weights, jnp.zeros_like))


def join(tiles: Any, rows: int) -> Any:
    """The first `rows` rows in a stack of `forward`'s outputs."""
    return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 1).reshape(-1, *x.shape[1:-1])[:rows], tiles)


def forward(model: Any, key: Array) -> Callable[[Any], Any]:
    """The model in inference mode, from rows of inputs to outputs with the examples last."""
    model = set_inference(model, True)

    def run(inputs: Any) -> Any:
        if not _are_vectors(inputs):
            return jax.vmap(lambda x: call(model, x, key=key), out_axes=-1)(inputs)
        # Where an unmapped bias meets a mapped array, vmap moves the examples to the front and
        # XLA then picks slow transposed products. Mapped biases keep them last, and cost nothing.
        leaves, structure = jax.tree.flatten(model)
        rows = len(jax.tree.leaves(inputs)[0])
        biases = [x if _is_bias(x) else None for x in leaves]
        biases = map_arrays(lambda x: jnp.broadcast_to(x[:, None], (len(x), rows)), biases)

        def one(biases: list[Any], x: Any) -> Any:
            mixed = [old if new is None else new for old, new in zip(leaves, biases, strict=True)]
            return call(jax.tree.unflatten(structure, mixed), x, key=key)

        return jax.vmap(one, in_axes=-1, out_axes=-1)(biases, jax.tree.map(jnp.transpose, inputs))

    return with_fast_convolutions(run, model)


def _is_bias(x: Any) -> bool:
    return isinstance(x, jax.Array) and x.ndim == 1 and len(x) <= _LONGEST_BIAS


def _are_vectors(inputs: Any) -> bool:
    return all(x.ndim <= 2 for x in jax.tree.leaves(inputs))
