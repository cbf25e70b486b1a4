"""An objective for an ensemble whose members each see their own rows."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.protocols import Objective, Offer
from polytrain.core.seeds import generator


class Bags(Objective):
    """The mean over the members of `each_member`, on their own rows of `table`.

    A batch's inputs are row numbers, with a column for each member, and its targets are the weights
    of those rows. So the data are held once. A candidate has its `members` stacked.
    """

    each_member: Objective
    table: Batch

    @property
    def offers(self) -> frozenset[Offer]:
        return self.each_member.offers

    @property
    def calls_python(self) -> bool:
        return self.each_member.calls_python

    @property
    def pads(self) -> bool:
        return self.each_member.pads

    def smoothed(self) -> "Bags":
        return Bags(self.each_member.smoothed(), self.table)

    def own(self, batch: Batch, member: Any) -> Batch:
        """One member's rows."""
        rows = self.table.take(batch.inputs[:, member])
        return rows._replace(weights=batch.weights * batch.targets[:, member])

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        arrays, rest = eqx.partition(candidate.members, eqx.is_array)

        def score(member: tuple[Any, Array]) -> Array:
            return self.each_member(eqx.combine(member[0], rest), self.own(batch, member[1]), key)

        return jax.lax.map(score, (arrays, np.arange(len(candidate), dtype=np.int32))).mean()


def dealt(bags: list[np.ndarray], weights: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and targets that give each member its bag of row numbers, in its own order.

    A smaller bag repeats some rows, which then share their weight.
    """
    length = max(map(len, bags))
    rows = [np.resize(generator(seed, 4, i).permutation(bag), length) for i, bag in enumerate(bags)]
    shares = [weights[own] / np.bincount(own)[own] for own in rows]
    return np.column_stack(rows), np.column_stack([own / own.mean() for own in shares])
