"""The affine layer, and the ways to start its weights."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.errors import unknown

SPARSE_INPUTS = 15


def _uniform(limit: float, shape: tuple[int, int], key: Array) -> Array:
    return jax.random.uniform(key, shape, minval=-limit, maxval=limit)


def _glorot(inputs: int, outputs: int, key: Array) -> Array:
    return _uniform(math.sqrt(6 / (inputs + outputs)), (outputs, inputs), key)


def _he(inputs: int, outputs: int, key: Array) -> Array:
    return _uniform(math.sqrt(6 / inputs), (outputs, inputs), key)


def _sparse(inputs: int, outputs: int, key: Array) -> Array:
    choosing, drawing = jax.random.split(key)
    count = min(SPARSE_INPUTS, inputs)
    _, chosen = jax.lax.top_k(jax.random.uniform(choosing, (outputs, inputs)), count)
    values = jax.random.normal(drawing, chosen.shape)
    return jnp.zeros((outputs, inputs)).at[jnp.arange(outputs)[:, None], chosen].set(values)


INITS = {"glorot": _glorot, "he": _he, "sparse": _sparse}


def dense(inputs: int, outputs: int, *, init: str = "glorot", key: Array) -> eqx.nn.Linear:
    """Equinox's linear layer, with biases of 0 and weights started by `init`.

    "glorot" (Glorot and Bengio, 2010) is uniform on ±√(6 / (inputs + outputs)), and "he" (2015) on
    ±√(6 / inputs). "sparse" (Martens, 2010) gives each unit 15 standard normal weights, and zeros.
    """
    if init not in tuple(INITS):
        raise unknown("init", init, INITS)
    weight, layer = INITS[init](inputs, outputs, key), eqx.nn.Linear(inputs, outputs, key=key)
    return eqx.tree_at(lambda m: (m.weight, m.bias), layer, (weight, jnp.zeros(outputs)))
