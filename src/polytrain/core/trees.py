"""Which arrays of a model are weights, and how they map to one flat vector."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array


class Frozen(eqx.Module):
    """Keeps a layer, or any tree of arrays, out of training under every trainer.

    >>> model = eqx.tree_at(lambda m: m.layers[0], model, replace_fn=Frozen)  # doctest: +SKIP
    """

    value: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)


def _is_frozen(node: Any) -> bool:
    return isinstance(node, Frozen)


def split_weights(model: Any) -> tuple[Any, Any]:
    """The floating-point arrays that are not `Frozen`, and the rest. `join` is the inverse."""
    return eqx.partition(model, eqx.is_inexact_array, is_leaf=_is_frozen)


def join(weights: Any, rest: Any) -> Any:
    """The model made of `weights` and `rest`."""
    return eqx.combine(weights, rest, is_leaf=_is_frozen)


def weight_leaves(model: Any) -> list[Array]:
    """The trainable arrays, in a fixed order."""
    return [x for x in jax.tree.leaves(model, _is_frozen) if eqx.is_inexact_array(x)]


def with_weights(model: Any, weights: Iterable[Array]) -> Any:
    """`model`, with these in place of its `weight_leaves`."""
    new = iter(weights)
    return jax.tree.map(
        lambda x: next(new) if eqx.is_inexact_array(x) else x, model, is_leaf=_is_frozen
    )


def count_weights(model: Any) -> int:
    """How many trainable numbers a model has."""
    return sum(x.size for x in weight_leaves(model))


def flatten(model: Any) -> Array:
    """The trainable numbers as one vector, of float32 at least."""
    vector = jnp.concatenate([jnp.ravel(x) for x in weight_leaves(model)])
    return vector.astype(jnp.promote_types(vector.dtype, jnp.float32))


def unflatten(vector: Array, model: Any) -> Any:
    """`model`, with its trainable numbers taken from `vector`."""
    leaves = weight_leaves(model)
    ends = itertools.accumulate(x.size for x in leaves)
    parts = zip(leaves, ends, strict=True)
    return with_weights(
        model, (vector[end - x.size : end].reshape(x.shape).astype(x.dtype) for x, end in parts)
    )


def set_inference(model: Any, on: bool) -> Any:
    """Switch dropout and Equinox's batch norm. Frozen layers always stay in inference mode."""

    def switch(path: Any, leaf: Any) -> Any:
        if _is_frozen(leaf):
            return Frozen(set_inference(leaf.value, True))
        return on if path and getattr(path[-1], "name", None) == "inference" else leaf

    return jax.tree.map_with_path(switch, model, is_leaf=_is_frozen)


def holds(tree: Any, wanted: Callable[[Any], bool]) -> bool:
    """Whether a tree is, or has at any depth, such a node."""
    return any(map(wanted, jax.tree.leaves(tree, wanted)))


def like(new: Any, old: Any) -> Any:
    """The arrays of `new` in the types of `old`, as a loop or a branch needs."""
    return jax.tree.map(lambda x, y: jnp.asarray(x).astype(jnp.result_type(y)), new, old)


def when(condition: Array, change: Callable[[Any], Any], state: Any) -> Any:
    """`change(state)` if the condition holds, at no cost if it does not."""
    state = like(state, state)
    return jax.lax.cond(condition, lambda x: like(change(x), x), lambda x: x, state)


def select(condition: Array, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over two trees of arrays. A vector `condition` chooses row by row."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, a.ndim)), a, b)

    return jax.tree.map(choose, if_true, if_false)
