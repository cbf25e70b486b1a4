"""Cells, which map an input and a state to the next state."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.layers.activations import tanh
from polytrain.layers.dense import dense


class ElmanCell(eqx.Module):
    """h ← tanh(Wx + Uh + b), as in Elman (1990). It is called as Equinox's cells are."""

    linear: eqx.nn.Linear  # on the input and then the state
    hidden_size: int = eqx.field(static=True)

    def __init__(self, input_size: int, hidden_size: int, *, key: Array) -> None:
        self.linear = dense(input_size + hidden_size, hidden_size, key=key)
        self.hidden_size = hidden_size

    def __call__(self, x: Array, hidden: Array, *, key: Array | None = None) -> Array:
        return tanh(self.linear(jnp.concatenate([x, hidden])))


class FuzzyCell(eqx.Module):
    """The rules of Juang's TSK-type recurrent fuzzy network (2002), each with a memory hᵢ.

    Rule i fires with φᵢ = sigmoid(hᵢ)·exp(−Σⱼ (xⱼ − mᵢⱼ)²/σᵢⱼ²), and then h ← Wφ.
    """

    centres: Array
    log_widths: Array
    feedback: Array
    hidden_size: int = eqx.field(static=True)

    def __init__(self, input_size: int, rules: int, *, key: Array) -> None:
        placing, linking = jax.random.split(key)
        self.centres = jax.random.uniform(placing, (rules, input_size), minval=-1, maxval=1)
        self.log_widths = jnp.full((rules, input_size), 0.5 * jnp.log(input_size))
        self.feedback = jax.random.uniform(linking, (rules, rules), minval=-1, maxval=1)
        self.hidden_size = rules

    def log_firing(self, x: Array, hidden: Array) -> Array:
        """log φ, which stays finite far from every rule."""
        distances = (x - self.centres) * jnp.exp(-self.log_widths)
        return jax.nn.log_sigmoid(hidden) - jnp.sum(distances**2, axis=1)

    def __call__(self, x: Array, hidden: Array, *, key: Array | None = None) -> Array:
        return self.feedback @ jnp.exp(self.log_firing(x, hidden))
