"""Particle swarm optimisation."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from polytrain.core.compiled import fenced
from polytrain.core.errors import check_count, check_number
from polytrain.core.population import fittest, keep_better, unscored
from polytrain.core.protocols import Scored, Searcher, SearchState, Space, Tick
from polytrain.core.random import uniform_pair


class Swarm(NamedTuple):
    position: Array
    velocity: Array
    moving: Array  # false until the starting positions have been scored


class PSO(Searcher):
    """Kennedy and Eberhart's swarm (1995), with Shi and Eberhart's inertia (1998).

        v ← w·v + c₁·r₁·(p − x) + c₂·r₂·(g − x);   x ← x + v

    `p` is a particle's own best and `g` the swarm's. `r₁` and `r₂` are drawn afresh for each
    coordinate. `v` is clamped to `max_speed` times the space's scale, and `x` to the space.
    """

    population: int = 64
    inertia: float = 0.7298
    cognitive: float = 1.49618
    social: float = 1.49618
    max_speed: float = 0.1

    def __check_init__(self) -> None:
        check_count("population", self.population, 2)
        for name in ("inertia", "cognitive", "social"):
            check_number(name, getattr(self, name))
        check_number("max_speed", self.max_speed, ends="(]")

    def init(self, genes: Array, space: Space) -> SearchState:
        return SearchState(unscored(genes), Swarm(genes, jnp.zeros_like(genes), jnp.array(False)))

    def ask(self, state: SearchState, space: Space, tick: Tick) -> tuple[Array, SearchState]:
        x, v, moving = state.own
        r1, r2 = uniform_pair(tick.key, x.shape)
        own_pull = self.cognitive * r1 * (state.survivors.genes - x)
        swarm_pull = self.social * r2 * (fittest(state.survivors).genes - x)
        limit = moving * self.max_speed * space.scale
        v = jnp.clip(self.inertia * v + own_pull + swarm_pull, -limit, limit)
        x = fenced(lambda x: space.repair(x + v), x)  # so that v is computed once
        return x, state._replace(own=Swarm(x, v, jnp.array(True)))

    def tell(self, state: SearchState, asked: Scored, space: Space, tick: Tick) -> SearchState:
        return state._replace(survivors=keep_better(state.survivors, asked))
