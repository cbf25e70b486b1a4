"""Node perturbation."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import stored
from polytrain.core.errors import check_count, check_number
from polytrain.core.protocols import Offer, Problem, Report, Tick
from polytrain.core.random import chance
from polytrain.layers.discrete import as_acting, is_differentiable
from polytrain.trainers.forward.replay import Marker, Replay, bind, plain
from polytrain.trainers.gradient import Gradient, Slope

_REARRANGING = ("transpose", "reshape", "squeeze", "broadcast_in_dim", "convert_element_type")
_PRODUCTS = ("dot_general", "conv_general_dilated", "gather", "dynamic_slice")
_SIGMAS = (0.05, 0.3)  # where the loss has a slope, and where noise must carry it over steps
_LARGEST_BARE = 1024  # weights in one array that get noise of their own for each example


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

    @property
    def copies(self) -> int:
        return self.pairs

    def slope(self, model: Any, problem: Problem, batch: Batch, tick: Tick) -> Slope:
        objective, acting, sites = problem.objective, as_acting(model), []
        weights, codes = trees.weight_leaves(acting), _hartley(self.pairs)
        rough = Offer.GRADIENT not in objective.offers or not is_differentiable(model)
        sigma = _SIGMAS[rough] if self.sigma is None else self.sigma

        def example(x: Any, key: Array) -> Any:
            forward = Replay(lambda w: objective.output(trees.with_weights(acting, w), x), weights)
            output = forward((clean := _Pass()).markers(weights))
            sites.extend(clean.sites)
            signs = [stored(_signs(site, i, key, tick.key)) for i, site in enumerate(sites)]

            def shaken(patterns: list[Array]) -> Any:
                shifts = map(jnp.multiply, patterns, signs)
                return forward(_Pass(shifts).markers(weights))

            patterns = _dealt(sigma * np.concatenate([codes, -codes]), sites)
            return output, jax.vmap(shaken)(list(map(stored, patterns))), clean.inputs, signs

        keys = jax.random.split(tick.key, batch.rows)
        output, outputs, inputs, signs = jax.vmap(example)(batch.inputs, keys)
        # With the examples last, the loss is one long vector loop.
        outputs = jax.tree.map(lambda x: stored(jnp.moveaxis(x, (1, 0), (-2, -1))), outputs)
        losses = jax.vmap(
            lambda x: objective.each(jax.tree.map(lambda y: jnp.moveaxis(y, -1, 0), x), batch), -2
        )(outputs)
        up, down = jnp.split(stored(losses), 2)
        change = jnp.where(jnp.isfinite(up - down), up - down, 0) * batch.weights
        decoded = _dealt(change.T @ codes / (2 * self.pairs * sigma), sites)
        errors = list(map(jnp.multiply, decoded, signs))
        value = jnp.sum(batch.weights * objective.each(output, batch))
        gradient = _weight_gradient(sites, weights, inputs, errors)
        return Slope(gradient, model, Report(value, 2 * self.pairs, 2 * self.pairs + 2))


class _Pass:
    """One run of the model. It notes each site and, given `shifts`, adds the next one to it."""

    def __init__(self, shifts: Iterator[Array] | None = None) -> None:
        self.shifts = shifts
        self.sites: list[_Linear] = []
        self.inputs: list[Array] = []  # what the weights were multiplied by

    def markers(self, weights: list[Array]) -> list["_Linear"]:
        return [_Linear(self, x, lambda w, _, i=i: w[i], bare=True) for i, x in enumerate(weights)]  # type: ignore[misc]


@dataclasses.dataclass(eq=False)
class _Linear(Marker):
    """An array that is linear in the weights, such as Wx + b. Where that ends, it is a site."""

    run: _Pass
    value: Array
    formula: Callable[[list[Array], list[Array]], Array]  # of the weights and `run.inputs`
    bare: bool = False  # it is weights alone
    shifted: Array | None = None

    def through(self, equation: Any, operands: list[Any], replay: Replay) -> "_Linear | None":
        name = equation.primitive.name
        linear = [isinstance(x, _Linear) for x in operands]
        if name in _REARRANGING or (name == "add" and all(linear)):
            if not jnp.issubdtype(equation.outvars[0].aval.dtype, jnp.floating):
                return None
            bare = all(getattr(x, "bare", True) for x in operands)
        elif name in _PRODUCTS and self.bare and sum(x is self for x in operands) == 1:
            linear, bare = [x is self for x in operands], False
        else:
            return None
        arrays = [x.value if own else plain(x) for x, own in zip(operands, linear, strict=True)]
        parts = [
            x.formula if own else self._kept(array)
            for x, array, own in zip(operands, arrays, linear, strict=True)
        ]

        def formula(weights: list[Array], inputs: list[Array]) -> Array:
            return bind(equation, [part(weights, inputs) for part in parts])

        return _Linear(self.run, replay.apply(equation, arrays), formula, bare)

    def array(self) -> Array:
        if self.shifted is None:
            self.run.sites.append(self)
            self.shifted = self.value
            if self.run.shifts:
                self.shifted += next(self.run.shifts).astype(self.value.dtype)
        return self.shifted

    def _kept(self, array: Array) -> Callable[[Any, list[Array]], Array]:
        at = len(self.run.inputs)
        self.run.inputs.append(array)
        return lambda _, inputs: inputs[at]


def _hartley(count: int) -> np.ndarray:
    """Orthogonal patterns of noise, so that up to `count` nodes do not disturb one another."""
    angles = 2 * np.pi * np.outer(range(count), range(count)) / count
    return np.float32(np.cos(angles) + np.sin(angles))  # type: ignore[return-value]


def _dealt(columns: Any, sites: list[_Linear]) -> list[Array]:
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


def _signs(site: _Linear, number: int, own: Array, shared: Array) -> Array:
    key = shared if site.bare and site.value.size > _LARGEST_BARE else own
    return jnp.where(chance(jax.random.fold_in(key, number), site.value.shape, 0.5), 1.0, -1.0)


def _weight_gradient(
    sites: list[_Linear], weights: list[Array], inputs: list[Array], errors: list[Array]
) -> list[Array]:
    """Each site's error times its input, summed over examples. Nothing passes between layers."""

    def at_sites(weights: list[Array]) -> list[Array]:
        def one(inputs: list[Array]) -> list[Array]:
            return [site.formula(weights, inputs) for site in sites]

        return jax.vmap(one, axis_size=len(errors[0]))(inputs)

    if not sites:
        return jax.tree.map(jnp.zeros_like, weights)
    errors = [x.astype(site.value.dtype) for x, site in zip(errors, sites, strict=True)]
    return jax.linear_transpose(at_sites, weights)([stored(x) for x in errors])[0]
