"""The mirrored evolution strategy."""

import math

import jax.numpy as jnp
import optax
from jax import Array

from polytrain.core.compiled import stored
from polytrain.core.errors import InputError, check_count, check_number
from polytrain.core.population import unscored
from polytrain.core.protocols import Scored, Searcher, SearchState, Space, Tick
from polytrain.core.random import bell
from polytrain.core.schedules import cosine

_COMPARISONS = (jnp.less, jnp.less_equal)
_GENES_PER_MEMBER = 16
_NARROWEST = 0.05  # of `sigma`, at the end of the budget


class ES(Searcher):
    """The evolution strategy of Salimans et al. (2017).

    It scores pairs `centre ± σ·ε`, estimates the gradient from their centred ranks, and gives
    that to Adam. The first pair has ε = 0, so the centre itself is always scored. `sigma` and
    `learning_rate` are in units of the space's scale, and shrink along a cosine.
    """

    population: int = 64
    sigma: float = 0.1
    learning_rate: float = 0.1

    def __check_init__(self) -> None:
        check_mirrored(self.population, 4)
        check_number("sigma", self.sigma, ends="(]")
        check_number("learning_rate", self.learning_rate, ends="(]")

    def init(self, genes: Array, space: Space) -> SearchState:
        return SearchState(unscored(genes[:1]), optax.scale_by_adam().init(genes[0]))

    def ask(self, state: SearchState, space: Space, tick: Tick) -> tuple[Array, SearchState]:
        centre, pairs = state.survivors.genes, self.population // 2
        noise = bell(tick.key, (pairs, 1, space.size))
        signs = (jnp.arange(pairs) > 0)[:, None, None] * jnp.array([[1], [-1]])
        genes = centre + self.spread(space, tick) * signs * noise
        return space.repair(genes.reshape(self.population, -1)), state

    def spread(self, space: Space, tick: Tick) -> Array:
        """σ for each gene."""
        # Stored, or the cosine would be computed again for every gene of every member.
        return stored(self.sigma * jnp.maximum(cosine(tick.progress), _NARROWEST)) * space.scale

    def tell(self, state: SearchState, asked: Scored, space: Space, tick: Tick) -> SearchState:
        centre = state.survivors.genes
        ranks = centred_ranks(asked.scores).reshape(-1, 2)
        lead = (ranks - ranks[:, ::-1]).ravel()  # over its mirror, so that the centre cancels
        slope = lead @ asked.genes / space.unit
        direction, moments = optax.scale_by_adam().update(slope, state.own)
        # With many genes per member the estimate is mostly noise, and only short steps gain.
        trust = min(1, math.sqrt(_GENES_PER_MEMBER * self.population / space.size))
        step = trust * self.learning_rate * cosine(tick.progress) * space.scale * direction
        return SearchState(centred_on(centre - step, asked, space, tick), moments)


def check_mirrored(population: int, least: int) -> None:
    check_count("population", population, least)
    if population % 2:
        raise InputError(f"ES needs an even population for its pairs, not {population}.")


def centred_on(centre: Array, asked: Scored, space: Space, tick: Tick) -> Scored:
    """The next centre of a strategy. If no score was finite, it looks somewhere else."""
    lost = jnp.isposinf(asked.scores).all()
    return unscored(jnp.where(lost, space.sample(tick.key, 1), space.repair(centre)))


def centred_ranks(scores: Array) -> Array:
    """Ranks from −½ for the lowest score to ½ for the highest. Ties share their mean rank."""
    below, through = (jnp.sum(less(scores, scores[:, None]), axis=1) for less in _COMPARISONS)
    return (below + through - 1) / (2 * (len(scores) - 1)) - 0.5
