"""The evolution strategy with low-rank noise."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.custom_batching import sequential_vmap

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import stored
from polytrain.core.devices import cache_floats
from polytrain.core.errors import check_count, check_number
from polytrain.core.protocols import Objective, Offer, Plan, Problem, Report, Tick
from polytrain.core.random import bell
from polytrain.core.replay import Marker, Replay, bind, plain
from polytrain.layers.discrete import as_acting
from polytrain.search.es import check_mirrored
from polytrain.spaces.weights import spread
from polytrain.trainers.gradient import Gradient, Slope

MAX_POPULATION, MAX_RANK = 1 << 20, 256
_BLOCK_CACHES = 16  # a block of members holds this many caches of activations
_ROWS_OF_A_COUNT = 1024  # a score such as F1 means little on a small batch
_WIDEST_LEAD = 3  # times the usual one; a larger lead over the mirror counts no more

Factors = tuple[Array, Array]
"""Of shapes (rank, rows) and (rank, columns). The noise is Aᵀ times B."""


class LowRankES(Gradient):
    """An evolution strategy whose members differ by thin matrices, as in EGGROLL (Sarkar, 2025).

    A member adds ±σABᵀ/√rank to each matrix or kernel W, and computes Wx ± σA(Bᵀx), so all share
    the large product. A and B are drawn again from their seed for the update, which is AdamW's.
    `sigma` is in units of 1/√fan-in.
    """

    population: int
    rank: int
    sigma: float

    def __init__(
        self,
        learning_rate: float = 0.005,
        population: int = 256,
        rank: int = 1,
        sigma: float = 0.2,
        weight_decay: float = 0.05,
        schedule: str = "cosine",
    ) -> None:
        check_mirrored(population, 2)
        check_number("population", population, 2, MAX_POPULATION)
        check_count("rank", rank)
        check_number("rank", rank, 1, MAX_RANK)
        check_number("sigma", sigma, ends="(]")
        check_number("weight_decay", weight_decay)
        super().__init__(
            optax.adamw, learning_rate, schedule=schedule, batch_size=128, weight_decay=weight_decay
        )
        self.population, self.rank, self.sigma = population, rank, sigma

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset()

    def weight_budget(self, rows: int, outputs: int) -> int:
        """Only the first layer's product is shared, so one hidden layer suits it."""
        return 1 << 15

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        if batch_size == "auto" and Offer.PER_EXAMPLE not in problem.objective.offers:
            batch_size = _ROWS_OF_A_COUNT
        return super().plan(problem, data, batch_size)

    def slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        acting, (scoring, drawing) = as_acting(model), jax.random.split(tick.key)
        weights, pairs = trees.weight_leaves(acting), self.population // 2
        keys = jax.random.split(drawing, pairs)
        leads, value = _leads(
            keys, problem.objective, acting, batch, scoring, self.rank, self.sigma
        )

        def add(total: list[Array], block: tuple[Array, Array]) -> tuple[list[Array], None]:
            noise = jax.vmap(lambda key: draw(key, weights, self.rank))(block[0])
            return [x + _weighted(block[1], *n, x) for x, n in zip(total, noise, strict=True)], None

        keys = _blocks(keys, _numbers_drawn(weights, self.rank))
        leads = jnp.pad(_standardised(leads) / pairs, (0, keys.size - pairs)).reshape(keys.shape)
        gradient = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), (keys, leads))[0]
        return Slope(gradient, model, Report(value, self.population, self.population + 1))


def _leads(
    keys: Array, objective: Objective, model: Any, batch: Batch, key: Array, rank: int, sigma: Any
) -> tuple[Array, Array]:
    """By how much each pair's first member scores above its mirror; and the model's own score."""
    weights = trees.weight_leaves(model)

    def score(weights: list[Array]) -> Array:
        return objective.in_one_piece(trees.with_weights(model, weights), batch, key)

    def lead(key: Array) -> Array:
        noise = list(zip(weights, draw(key, weights, rank), strict=True))
        pair = jax.vmap(lambda step: replay([Shaken(x, factors, step) for x, factors in noise]))
        scores = pair(sigma * jnp.array([1.0, -1.0]))
        up, down = jnp.where(jnp.isnan(scores), jnp.inf, scores)
        return jnp.where(up == down, 0, up - down)

    replay, survey = Replay(score, weights), [Shaken(x) for x in weights]
    value = replay(survey)
    written = sum(x.weight.size for x in survey if x.whole)
    each = 2 * (replay.widest + written) + _numbers_drawn(weights, rank)
    return jax.lax.map(jax.vmap(lead), _blocks(keys, each)).ravel()[: len(keys)], value


def _blocks(rows: Array, each: int) -> Array:
    """Rows that take `each` numbers, in equal blocks. The last is filled up from the first."""
    count = -(-len(rows) // max(_BLOCK_CACHES * cache_floats() // max(each, 1), 1))
    return jnp.concatenate([rows, rows[: -len(rows) % count]]).reshape(count, -1)


def _numbers_drawn(weights: list[Array], rank: int) -> int:
    return rank * sum(sum(_as_matrix(x)) for x in weights)


def draw(key: Array, weights: list[Array], rank: int) -> list[Factors]:
    """One member's noise for each array, of variance 1/fan-in. A vector's has full rank."""

    def factors(key: Array, x: Array) -> Factors:
        rows, columns = _as_matrix(x)
        rank_here = 1 if columns == 1 else rank
        left, right = jax.random.split(key)
        scaled = bell(left, (rank_here, rows)) * (spread(x.shape) / math.sqrt(rank_here))
        if columns == 1:
            return stored(scaled.astype(x.dtype)), jnp.ones((1, 1), x.dtype)
        return stored(scaled.astype(x.dtype)), stored(bell(right, (rank, columns)).astype(x.dtype))

    return list(map(factors, jax.random.split(key, len(weights)), weights))


def _as_matrix(x: Array) -> tuple[int, int]:
    return math.prod(x.shape[:1]), math.prod(x.shape[1:])


@dataclasses.dataclass(eq=False)
class Shaken(Marker):
    """`weight` plus `step` times its noise. Without noise, it finds out how the weight is used."""

    weight: Array
    noise: Factors | None = None
    step: Any = 0
    whole: bool = False  # some operation needed the sum written out
    parent: "Shaken | None" = None  # of which this is the transpose

    def array(self) -> Array:
        (self.parent or self).whole = True
        if self.noise is None:
            return self.weight
        noise = sum(map(jnp.outer, *self.noise), jnp.zeros((), self.weight.dtype))
        noise = noise.reshape(self.weight.shape)
        return self.weight + (self.step * noise).astype(noise.dtype)

    def through(self, equation: Any, operands: list[Any], replay: Replay) -> Any:
        if equation.params.get("permutation") == (1, 0):
            flipped = replay.apply(equation, [self.weight])
            noise = self.noise and (self.noise[1], self.noise[0])
            return Shaken(flipped, noise, self.step, parent=self.parent or self)
        if (axes := _free_axes(equation, operands, self)) is None:
            return None
        arrays = [self.weight if x is self else plain(x) for x in operands]
        shared = replay.apply(equation, arrays)
        if self.noise is None:
            return shared
        free, at = axes
        left, right = self.noise[::-1] if free else self.noise
        thin = right.T if free else right.reshape(-1, *self.weight.shape[1:])
        product = functools.partial(bind, equation)
        if self.weight.ndim > 2 and not replay.is_shared(arrays[0]):
            product = sequential_vmap(product)  # vmap would make a slow, grouped convolution
        few = product([thin if x is self.weight else x for x in arrays])
        few = jnp.moveaxis(stored(few) * self.step, at, 0).astype(shared.dtype)
        others = [axis for axis in range(shared.ndim) if axis != at]
        terms = zip(left, few, strict=True)
        return shared + sum(jnp.expand_dims(a, others) * jnp.expand_dims(b, at) for a, b in terms)


def _free_axes(equation: Any, operands: list[Any], own: Shaken) -> tuple[int, int] | None:
    """If this is a layer's product: the weight's axis of units, and the same in the result."""
    name, settings, weight = equation.primitive.name, equation.params, own.weight
    if sum(x is own for x in operands) != 1 or weight.ndim < 2 or weight.size == len(weight):
        return None
    side = int(operands[0] is not own)
    if name == "dot_general" and weight.ndim == 2 and min(weight.shape) > 1:
        summed, batched = (axes[side] for axes in settings["dimension_numbers"])
        if len(summed) == 1 and not batched:
            return 1 - summed[0], side * (equation.outvars[0].aval.ndim - 1)
    if name == "conv_general_dilated" and side:
        layout = settings["dimension_numbers"]
        groups = settings["feature_group_count"] * settings["batch_group_count"]
        if layout.rhs_spec[0] == 0 and groups == 1:
            return 0, layout.out_spec[1]
    return None


def _standardised(leads: Array) -> Array:
    """In units of their own size, so that neither the objective's scale nor an outlier matters."""
    sizes = jnp.where(jnp.isfinite(leads), jnp.abs(leads), 0)
    usual = sizes.sum() / jnp.maximum(jnp.count_nonzero(sizes), 1)
    return jnp.clip(leads / jnp.where(usual > 0, usual, 1), -_WIDEST_LEAD, _WIDEST_LEAD)


def _weighted(leads: Array, left: Array, right: Array, like: Array) -> Array:
    """The sum of the members' noise, each times its lead."""
    left = stored((leads[:, None, None] * left).reshape(-1, left.shape[-1]).T)
    return (left @ right.reshape(-1, right.shape[-1])).reshape(like.shape).astype(like.dtype)
