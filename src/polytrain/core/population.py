"""Operations on rows of scored genes, shared by the searchers and their trainer."""

import jax.numpy as jnp
from jax import Array

from polytrain.core.protocols import Scored
from polytrain.core.trees import select


def unscored(genes: Array) -> Scored:
    """Rows whose scores are not known yet."""
    return Scored(genes, jnp.full(len(genes), jnp.inf, float))


def keep_better(old: Scored, new: Scored) -> Scored:
    """Row by row, the better of two. Ties go to `new`, so that a search can cross a plateau."""
    return select(new.scores <= old.scores, new, old)


def fittest(scored: Scored) -> Scored:
    """The best row, as a population of one."""
    index = jnp.argmin(scored.scores)[None]
    return Scored(rows(scored.genes, index), scored.scores[index])


def rows(genes: Array, index: Array) -> Array:
    """`genes[index]` for indices that are known to be in range."""
    return genes.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
