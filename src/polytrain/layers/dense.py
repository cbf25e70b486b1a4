"""The affine layer."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array


def dense(inputs: int, outputs: int, *, key: Array) -> eqx.nn.Linear:
    """Equinox's linear layer, started as Glorot and Bengio (2010) advise.

    Weights are uniform on ±√(6 / (inputs + outputs)), and biases are 0.
    """
    limit = math.sqrt(6 / (inputs + outputs))
    weight = jax.random.uniform(key, (outputs, inputs), minval=-limit, maxval=limit)
    layer = eqx.nn.Linear(inputs, outputs, key=key)
    return eqx.tree_at(lambda m: (m.weight, m.bias), layer, (weight, jnp.zeros(outputs)))
