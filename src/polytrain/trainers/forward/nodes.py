"""Node perturbation."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import stored
from polytrain.core.devices import cache_floats
from polytrain.core.errors import check_count, check_number
from polytrain.core.protocols import Objective, Offer, Problem, Report, Tick
from polytrain.core.random import chance
from polytrain.core.replay import Replay, with_fast_convolutions
from polytrain.layers.discrete import as_acting, is_differentiable
from polytrain.objectives import tiles
from polytrain.trainers.forward.sites import Pass, Site, weight_gradient
from polytrain.trainers.gradient import Gradient, Slope

_SIGMAS = (0.05, 0.3)  # where the loss has a slope, and where noise must carry it over steps
_BLOCK_CACHES = 32  # a block of rows holds this many caches of activations
MAX_PAIRS = 4096


class NodePerturbation(Gradient):
    """Mirrored noise on each layer's outputs estimates the gradient from forward passes alone.

    Each example runs `pairs` times with its own noise added, and as often with it subtracted. The
    change in its loss, times the noise, times a layer's input, estimates that layer's gradient
    (Widrow and Lehr, 1990), and AdamW follows it. `sigma` is the noise's standard deviation:
    by default 0.05, or 0.3 if the objective or the model has no gradient.
    """

    pairs: int
    sigma: float | None

    def __init__(
        self,
        learning_rate: float = 0.005,
        pairs: int = 32,
        sigma: float | None = None,
        weight_decay: float = 0.05,
        schedule: str = "cosine",
    ) -> None:
        check_count("pairs", pairs)
        check_number("pairs", pairs, 1, MAX_PAIRS)
        if sigma is not None:
            check_number("sigma", sigma, ends="(]")
        check_number("weight_decay", weight_decay)
        super().__init__(
            optax.adamw, learning_rate, schedule=schedule, batch_size=256, weight_decay=weight_decay
        )
        self.pairs, self.sigma = pairs, sigma

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset({Offer.PER_EXAMPLE})

    def slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        objective, acting = problem.objective, as_acting(model)
        rough = Offer.GRADIENT not in objective.offers or not is_differentiable(model)
        sigma = _SIGMAS[rough] if self.sigma is None else self.sigma
        estimate = _Estimate(objective, acting, _hartley(self.pairs), sigma, tick.key)
        each = 2 * self.pairs * estimate.nodes(jax.tree.map(lambda x: x[0], batch.inputs))
        count = -(-batch.rows // max(_BLOCK_CACHES * cache_floats() // each, 1))
        blocks = tiles.split(batch, -(-batch.rows // count))

        def add(total: Any, block: tuple[Batch, Array]) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, total, estimate(*block)), None

        zeros = jnp.zeros((), batch.weights.dtype), jax.tree.map(jnp.zeros_like, estimate.weights)
        keys = jax.random.split(tick.key, len(blocks.weights))
        value, gradient = jax.lax.scan(add, zeros, (blocks, keys))[0]
        return Slope(gradient, model, Report(value, 2 * self.pairs, 2 * self.pairs + 2))


@dataclasses.dataclass
class _Estimate:
    """The loss and the gradient of some rows."""

    objective: Objective
    model: Any
    codes: np.ndarray
    sigma: Any
    shared_key: Array

    @property
    def weights(self) -> list[Array]:
        return trees.weight_leaves(self.model)

    def nodes(self, x: Any) -> int:
        """How many numbers get noise for one example."""
        clean = Pass()
        jax.eval_shape(lambda weights: self._forward(x)(clean.markers(weights)), self.weights)
        return sum(site.value.size for site in clean.sites if not site.shares_noise) or 1

    def __call__(self, rows: Batch, key: Array) -> tuple[Array, list[Array]]:
        sites: list[Site] = []
        example = functools.partial(self._example, sites)
        keys = jax.random.split(key, rows.rows)
        output, outputs, inputs, signs = jax.vmap(example)(rows.inputs, keys)

        def losses(outputs: Any) -> Array:
            return self.objective.each(
                jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), outputs), rows
            )

        # With the examples last, the loss is one long vector loop.
        outputs = jax.tree.map(lambda x: stored(jnp.moveaxis(x, (1, 0), (-2, -1))), outputs)
        up, down = jnp.split(stored(jax.vmap(losses, -2)(outputs)), 2)
        change = jnp.where(jnp.isfinite(up - down), up - down, 0) * rows.weights
        decoded = _dealt(change.T @ self.codes / (2 * len(self.codes) * self.sigma), sites)
        errors = list(map(jnp.multiply, decoded, signs))
        value = jnp.sum(rows.weights * self.objective.each(output, rows)).astype(rows.weights.dtype)
        learn = functools.partial(weight_gradient, sites, self.weights, inputs)
        return value, with_fast_convolutions(learn, self.model)(errors)

    def _example(self, sites: list["Site"], x: Any, key: Array) -> tuple[Any, ...]:
        """The output without noise and with each pattern, the layers' inputs, and the signs."""
        forward, clean = self._forward(x), Pass()
        output = forward(clean.markers(self.weights))
        sites.extend(clean.sites)
        keys = (self.shared_key if site.shares_noise else key for site in sites)
        signs = [_signs(key, i, sites[i].value.shape) for i, key in enumerate(keys)]

        def shaken(patterns: list[Array]) -> Any:
            return forward(Pass(map(jnp.multiply, patterns, signs)).markers(self.weights))

        patterns = _dealt(self.sigma * np.concatenate([self.codes, -self.codes]), sites)
        outputs = jax.vmap(shaken, axis_size=2 * len(self.codes))(list(map(stored, patterns)))
        return output, outputs, clean.inputs, signs

    def _forward(self, x: Any) -> Replay:
        output = self.objective.output
        return Replay(lambda new: output(trees.with_weights(self.model, new), x), self.weights)


def _hartley(count: int) -> np.ndarray:
    """Orthogonal patterns of noise, so that up to `count` nodes do not disturb one another."""
    angles = 2 * np.pi * np.outer(range(count), range(count)) / count
    return np.float32(np.cos(angles) + np.sin(angles))  # type: ignore[return-value]


def _dealt(columns: Any, sites: list[Site]) -> list[Array]:
    """Deal the columns out to the nodes of all sites, round and round.

    A few outputs get columns of their own, because their large errors would drown the others'.
    """
    own = sites[-1].value.size if sites and 2 * sites[-1].value.size <= columns.shape[1] else 0
    dealt, first = [], 0
    for site in sites:
        size, pack = (
            site.value.size,
            columns[:, :own] if own and site is sites[-1] else columns[:, own:],
        )
        rounds = jnp.tile(jnp.roll(pack, -first, 1), -(-size // pack.shape[1]))
        dealt.append(rounds[:, :size].reshape(len(columns), *site.value.shape))
        first += size
    return dealt


def _signs(key: Array, site: int, shape: tuple[int, ...]) -> Array:
    return stored(jnp.where(chance(jax.random.fold_in(key, site), shape, 0.5), 1.0, -1.0))
