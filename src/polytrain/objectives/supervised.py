"""A loss on a module's outputs, as an objective."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import shapes_of, stored
from polytrain.core.protocols import Objective, Offer
from polytrain.core.random import as_key, key_words
from polytrain.layers.stateful import BATCH_AXIS, call, observe
from polytrain.objectives import tiles
from polytrain.objectives.losses import ExampleLoss, Loss


class Supervised(Objective):
    """Scores a module by `loss` between its outputs and the targets."""

    loss: Loss

    @property
    def offers(self) -> frozenset[Offer]:
        return self.loss.offers | ({Offer.STAND_IN} if self.loss.smooth else set())

    @property
    def calls_python(self) -> bool:
        return self.loss.calls_python

    @property
    def pads(self) -> bool:
        return self.loss.pads

    @property
    def ranks(self) -> bool:
        return self.loss.ranks

    @property
    def likelihood(self) -> bool:
        return self.loss.likelihood

    def smoothed(self) -> "Supervised":
        assert self.loss.smooth
        return Supervised(self.loss.smooth)

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return self.on(candidate, batch, key)(candidate)

    def on(self, like: Any, batch: Batch, key: Array) -> Callable[[Any], Array]:
        tiled, loss = tiles.split(batch, tiles.tile_rows(like, batch)), self.loss

        def as_a_whole(model: Any) -> Array:
            outputs = jax.lax.map(tiles.forward(model, fixed_key()), tiled.inputs)
            return loss(tiles.join(outputs, batch.rows), batch.targets, batch.weights)

        def tile_by_tile(model: Any) -> Array:
            assert isinstance(loss, ExampleLoss)
            forward, losses = tiles.forward(model, fixed_key()), jax.vmap(loss.example, (-1, 0))

            def add(total: Array, tile: Batch) -> tuple[Array, None]:
                outputs = forward(tile.inputs)
                if len(tiled.weights) == 1:  # no loop is left to keep the last layer apart
                    outputs = stored(outputs)
                values = tile.weights * losses(outputs, tile.targets)
                return total + values.astype(total.dtype), None

            return jax.lax.scan(add, jnp.zeros_like(tiled.weights[0]), tiled)[0].sum()

        return tile_by_tile if isinstance(loss, ExampleLoss) else as_a_whole

    def in_one_piece(self, candidate: Any, batch: Batch, key: Array) -> Array:
        outputs = jax.vmap(lambda x: self.output(candidate, x), out_axes=-1)(batch.inputs)
        outputs = jax.tree.map(lambda x: jnp.moveaxis(stored(x), -1, 0), outputs)
        if isinstance(self.loss, ExampleLoss):  # fused with their sum, they are not vectorised
            return jnp.sum(batch.weights * stored(self.each(outputs, batch)))
        return self.loss(outputs, batch.targets, batch.weights)

    def output(self, candidate: Any, x: Any) -> Any:
        return infer(trees.set_inference(candidate, True), x)

    def each(self, outputs: Any, batch: Batch) -> Array:
        return self.loss.each(outputs, batch.targets)

    def footprint(self, candidate: Any, batch: Batch) -> int:
        tile = tiles.tile_rows(candidate, batch) * tiles.width(candidate, batch.inputs)
        return tile if isinstance(self.loss, ExampleLoss) else tile + batch.rows

    def training(self, candidate: Any, batch: Batch, key: Array) -> tuple[Array, Any]:
        def one(x: Any, key: Array) -> tuple[Any, Any]:
            output, seen = observe(candidate, x, key)
            return output, eqx.filter(seen, eqx.is_array)

        over_rows = jax.vmap(one, out_axes=(0, None), axis_name=BATCH_AXIS)
        outputs, seen = over_rows(batch.inputs, jax.random.split(key, batch.rows))
        return self.loss(outputs, batch.targets, batch.weights), eqx.combine(seen, candidate)

    def linearise(self, candidate: Any, batch: Batch) -> tuple[Array, Array]:
        loss, genes = self.loss, trees.flatten(candidate)
        assert isinstance(loss, ExampleLoss)
        like = trees.set_inference(candidate, True)

        def one(x: Any, target: Array, weight: Array) -> tuple[Any, Array]:
            weights, rest = trees.split_weights(like)
            output, pull = jax.vjp(lambda w: infer(trees.join(w, rest), x), weights)
            factor, residuals = loss.gauss_newton(output, target)
            seeds = (jnp.sqrt(weight) * factor).reshape(-1, *output.shape).astype(output.dtype)
            return jax.vmap(pull, out_axes=-1)(seeds), jnp.sqrt(weight) * residuals

        # With the examples last, Jᵀ is written once, in the layout that its products want.
        parts, residuals = jax.vmap(one, out_axes=-1)(*batch)
        columns = [x.reshape(-1, residuals.size) for x in jax.tree.leaves(parts)]
        return jnp.concatenate(columns, dtype=genes.dtype).T, residuals.ravel().astype(genes.dtype)

    def pulled_back(self, candidate: Any, moved: Any, batch: Batch) -> Array:
        def outputs(model: Any) -> Array:
            return jax.vmap(lambda x: self.output(model, x))(batch.inputs)

        slope = jax.grad(self.loss)(outputs(moved), batch.targets, batch.weights)
        _, pull = jax.vjp(
            lambda w: outputs(trees.unflatten(w, candidate)), trees.flatten(candidate)
        )
        return pull(slope)[0]

    def residuals_per_row(self, candidate: Any, batch: Batch) -> int:
        assert isinstance(self.loss, ExampleLoss)
        output = output_shape(candidate, batch.inputs)
        return len(jax.eval_shape(self.loss.gauss_newton, output, _one(batch.targets))[1])


def fixed_key() -> Array:
    """The key that a module gets outside training, so that its outputs repeat."""
    return as_key(key_words(0))


def output_shape(model: Any, inputs: Any) -> Any:
    """The shape and type of the model's output for one of these rows. Nothing is compiled."""
    return shapes_of(infer, trees.set_inference(model, True), _one(inputs))


def infer(model: Any, x: Any) -> Any:
    """The output for one example, from a model in inference mode."""
    return call(model, x, key=fixed_key())


def _one(rows: Any) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), rows)
