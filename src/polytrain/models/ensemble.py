"""The default model for a table: several small networks, averaged."""

import itertools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.compiled import compiled
from polytrain.core.errors import InputError, check_count, check_number
from polytrain.core.random import as_key
from polytrain.layers.embedding import Embedding, knots_for
from polytrain.models.mlp import MLP
from polytrain.models.sizes import MAX_WEIGHTS, checked_sizes

MAX_MEMBERS = MAX_EMBEDDINGS = 256
_QUANTILE_ROWS = 16_384


class Embedded(eqx.Module):
    """An MLP on the inputs and their embeddings, plus a linear model of the inputs.

    The MLP levels off outside the range that it was trained on. The linear part carries on.
    """

    embedding: Embedding
    body: MLP
    direct: Array

    def __call__(self, x: Array, *, key: Array | None = None) -> Array:
        return self.body(self.embedding(x), key=key) + self.direct @ x


class Ensemble(eqx.Module):
    """The mean of the outputs of `members`: one module, whose arrays have a row for each."""

    members: Any

    def __len__(self) -> int:
        return len(next(x for x in jax.tree.leaves(self.members) if hasattr(x, "shape")))

    def __call__(self, x: Array) -> Array:
        return self.each(x).mean(0)

    def each(self, x: Array) -> Array:
        """A row of outputs for each member."""
        return eqx.filter_vmap(lambda member: member(x))(self.members)

    def primed(self, inputs: np.ndarray, *_: Any) -> "Ensemble":
        """On the host: with ramps between the quantiles of these rows, staggered by member."""
        if not (isinstance(self.members, Embedded) and self.members.embedding.numbers):
            return self
        embedding, shifts = self.members.embedding, (np.arange(len(self)) + 0.5) / len(self) - 0.5
        columns = inputs[:: len(inputs) // _QUANTILE_ROWS + 1, : embedding.numbers].T
        knots = np.stack([knots_for(x, embedding.ramps, shifts) for x in columns], -1)
        stacked = knots.reshape(len(self), 3, -1).astype(embedding.scales.dtype)
        return eqx.tree_at(lambda m: m.members.embedding.knots.value, self, stacked)


def ensemble(
    in_size: int,
    out_size: int,
    members: int = 8,
    hidden: Sequence[int] | int = (96, 96, 96),
    activation: str = "relu",
    dropout: float = 0.0,
    ramps: int = 8,
    waves: int = 4,
    numbers: int | None = None,
    *,
    key: Array,
) -> Ensemble:
    """Several MLPs, averaged. Each sees the inputs, and `ramps` and `waves` of each number.

    The numbers are the first `numbers` inputs; None is all of them. See `layers.Embedding`. With
    neither ramps nor waves, the members are plain MLPs.
    """
    numbers = in_size if numbers is None else numbers
    for name, count, least, most in (
        ("members", members, 1, MAX_MEMBERS),
        ("ramps", ramps, 0, MAX_EMBEDDINGS),
        ("waves", waves, 0, MAX_EMBEDDINGS),
        ("numbers", numbers, 0, in_size),
    ):
        check_count(name, count, least)
        check_number(name, count, least, most)
    sizes = checked_sizes(in_size + (ramps + waves) * numbers, hidden, out_size)
    if members * sum(a * b for a, b in itertools.pairwise(sizes)) > MAX_WEIGHTS:
        raise InputError(
            f"That is more than {MAX_WEIGHTS:,} weights. Use fewer or smaller members."
        )
    return _made(
        key,
        members,
        (in_size, numbers, ramps, waves),
        sizes,
        {"activation": activation, "dropout": dropout},
    )


@compiled
def _made(
    key: Any, count: int, embedding: tuple[int, ...], sizes: tuple[int, ...], settings: dict
) -> Ensemble:
    def member(key: Array) -> Any:
        if not any(embedding[2:]):
            return MLP(sizes[0], sizes[-1], sizes[1:-1], **settings, key=key)
        first, second = jax.random.split(key)
        body = MLP(sizes[0], sizes[-1], sizes[1:-1], **settings, init="he", key=second)
        body = eqx.tree_at(lambda m: m.layers[-1].weight, body, replace_fn=jnp.zeros_like)
        return Embedded(
            Embedding(*embedding, key=first), body, jnp.zeros((sizes[-1], embedding[0]))
        )

    return Ensemble(eqx.filter_vmap(member)(jax.random.split(as_key(key), count)))
