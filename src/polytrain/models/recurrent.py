"""Networks that read a series a step at a time, and answer after the last."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.compiled import compiled
from polytrain.core.random import as_key
from polytrain.layers import ElmanCell, FuzzyCell, dense
from polytrain.models.sizes import checked_sizes, one_width


class Elman(eqx.Module):
    """An `ElmanCell` and a linear read-out of its last state.

    An example has shape `(time, in_size)`, or `(time,)` if `in_size` is 1.
    """

    cell: ElmanCell
    readout: eqx.nn.Linear

    def __init__(self, in_size: int, out_size: int, hidden: Any = 8, *, key: Array) -> None:
        width = one_width(hidden)
        checked_sizes(in_size, (width, width), out_size)
        self.cell, self.readout = _parts(key, ElmanCell, in_size, width, width, out_size)

    def __call__(self, series: Array) -> Array:
        return self.readout(_last_state(self.cell, _as_steps(series)))


class RecurrentFuzzy(eqx.Module):
    """Juang's TSK-type recurrent fuzzy network (2002), with `hidden` rules. See `FuzzyCell`.

    Rule i concludes aᵢ·x + bᵢ + cᵢhᵢ, and the output is their mean, weighted by their firing.
    An example is shaped as for `Elman`.
    """

    cell: FuzzyCell
    conclusions: eqx.nn.Linear  # a and b, for each output and rule
    recall: Array  # c

    def __init__(self, in_size: int, out_size: int, hidden: Any = 4, *, key: Array) -> None:
        rules = one_width(hidden)
        checked_sizes(in_size, (rules, rules), out_size)
        parts = _parts(key, FuzzyCell, in_size, rules, in_size, out_size * rules)
        self.cell, self.conclusions = parts
        self.recall = self.conclusions.bias * 0

    def __call__(self, series: Array) -> Array:
        steps = _as_steps(series)
        x, memory = steps[-1], _last_state(self.cell, steps[:-1])
        shape = -1, len(memory)
        answers = self.conclusions(x).reshape(shape) + self.recall.reshape(shape) * memory
        return answers @ jax.nn.softmax(self.cell.log_firing(x, memory))


def elman(in_size: int, out_size: int, hidden: Any = 8, *, key: Array) -> Elman:
    """An Elman network that reads a row's columns, in order, as one series."""
    return Elman(1, out_size, hidden, key=key)


def recurrent_fuzzy(in_size: int, out_size: int, hidden: Any = 4, *, key: Array) -> RecurrentFuzzy:
    """Recurrent fuzzy rules that read a row's columns, in order, as one series."""
    return RecurrentFuzzy(1, out_size, hidden, key=key)


def _as_steps(series: Array) -> Array:
    return series[:, None] if series.ndim == 1 else series


def _last_state(cell: Any, steps: Array) -> Array:
    first = jnp.zeros(cell.hidden_size, jax.tree.leaves(cell)[0].dtype)
    return jax.lax.scan(lambda state, x: (cell(x, state), None), first, steps)[0]


@compiled
def _parts(key: Any, cell: Any, channels: int, width: int, *readout: int) -> tuple[Any, Any]:
    first, second = jax.random.split(as_key(key))
    return cell(channels, width, key=first), dense(*readout, key=second)
