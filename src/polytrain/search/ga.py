"""The genetic algorithm, and its operators for real genes."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.errors import check_count, check_number
from polytrain.core.population import fittest, rows, unscored
from polytrain.core.protocols import Scored, Searcher, SearchState, Space, Tick
from polytrain.core.random import uniform_pair
from polytrain.core.schedules import cosine


class Tournament(eqx.Module):
    """Each parent is the best of `size` members, drawn with replacement."""

    size: int = 4

    def __check_init__(self) -> None:
        check_count("A tournament's size", self.size)

    def __call__(self, scores: Array, count: int, key: Array) -> Array:
        entrants = (jax.random.uniform(key, (count, self.size)) * len(scores)).astype(int)
        return entrants[jnp.arange(count), jnp.argmin(rows(scores, entrants), axis=1)]


class Blend(eqx.Module):
    """BLX-α: each gene is uniform between its parents', widened by `alpha` of their gap."""

    alpha: float = 0.4

    def __call__(self, mothers: Array, fathers: Array, key: Array) -> Array:
        share = jax.random.uniform(key, mothers.shape) * (1 + 2 * self.alpha) - self.alpha
        return mothers + share * (fathers - mothers)


class Creep(eqx.Module):
    """Moves each gene, with probability `rate`, by a uniform step of up to `size` times the scale.

    The step shrinks to nothing along a cosine as the budget is spent.
    """

    rate: float = 0.2
    size: float = 0.3

    def __check_init__(self) -> None:
        check_number("A mutation's rate", self.rate, 0, 1)

    def __call__(self, genes: Array, space: Space, tick: Tick) -> Array:
        chance, step = uniform_pair(tick.key, genes.shape)
        reach = self.size * cosine(tick.progress) * space.scale
        return genes + jnp.where(chance < self.rate, reach * (2 * step - 1), 0)


class GA(Searcher):
    """Holland's genetic algorithm (1975): select, cross, mutate, replace.

    Children replace their parents, except that the best parent takes the worst child's place.
    The default operators suit real genes; other codings bring their own.
    """

    population: int = 64
    selection: Callable[[Array, int, Array], Array] = eqx.field(default_factory=Tournament)
    crossover: Callable[[Array, Array, Array], Array] = eqx.field(default_factory=Blend)
    mutation: Callable[[Array, Space, Tick], Array] = eqx.field(default_factory=Creep)

    def __check_init__(self) -> None:
        check_count("population", self.population, 2)

    def init(self, genes: Array, space: Space) -> SearchState:
        return SearchState(unscored(genes), jnp.array(False))  # own: the founders have been scored

    def ask(self, state: SearchState, space: Space, tick: Tick) -> tuple[Array, SearchState]:
        genes, scores = state.survivors
        keys = jax.random.split(tick.key, 3)
        mothers, fathers = self.selection(scores, 2 * len(genes), keys[0]).reshape(2, -1)
        children = self.crossover(rows(genes, mothers), rows(genes, fathers), keys[1])
        children = self.mutation(children, space, tick._replace(key=keys[2]))
        children = jnp.where(state.own, space.repair(children), genes)
        return children, state._replace(own=jnp.array(True))

    def tell(self, state: SearchState, asked: Scored, space: Space, tick: Tick) -> SearchState:
        return self.inject(state._replace(survivors=asked), fittest(state.survivors))
