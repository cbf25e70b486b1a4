"""The multilayer perceptron."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import Array

from polytrain.core.compiled import compiled
from polytrain.core.errors import check_number, unknown
from polytrain.core.random import as_key
from polytrain.layers import ACTIVATIONS, BatchNorm, Switched, Ternary, dense
from polytrain.models.sizes import checked_sizes


class MLP(eqx.Module):
    """Affine layers with a nonlinearity between them. The outputs are raw: logits, or values.

    Each hidden layer is affine, then batch norm, then the activation, then dropout.
    `hidden=()` gives a linear model. `init` is "glorot", "he" or "sparse"; see `layers.dense`.
    """

    layers: tuple[Any, ...]
    norms: tuple[Any, ...]
    activation: str | Callable[[Array], Array]
    dropout: eqx.nn.Dropout

    def __init__(
        self,
        in_size: int,
        out_size: int,
        hidden: Sequence[int] | int = (64, 64),
        activation: str | Callable[[Array], Array] = "relu",
        dropout: float = 0.0,
        batch_norm: bool = False,
        init: str = "glorot",
        *,
        key: Array | np.ndarray,
    ) -> None:
        check_number("dropout", dropout, 0, 1, "[)")
        if not callable(activation) and activation not in ACTIVATIONS:
            raise unknown("activation", activation, ACTIVATIONS)
        sizes = checked_sizes(in_size, hidden, out_size)
        self.layers, self.norms = _layers(key, sizes, bool(batch_norm), init)
        self.activation = activation
        self.dropout = eqx.nn.Dropout(dropout, inference=True)

    @property
    def differentiable(self) -> bool:
        return self.activation != "step" or len(self.layers) == 1

    def __call__(self, x: Array, *, key: Array | None = None) -> Array:
        return self._run(x, key, learn=False)[0]

    def observe(self, x: Array, *, key: Array) -> tuple[Array, "MLP"]:
        """The output under the batch's statistics, and the network that has seen them."""
        output, norms = self._run(x, key, learn=True)
        return output, eqx.tree_at(lambda m: m.norms, self, norms) if norms else self

    def _run(self, x: Array, key: Array | None, learn: bool) -> tuple[Array, tuple[Any, ...]]:
        norms = list(self.norms)
        activate = self.activation if callable(self.activation) else ACTIVATIONS[self.activation]
        for depth, layer in enumerate(self.layers[:-1]):
            x = layer(x)
            if norms and learn and isinstance(norms[depth], BatchNorm):
                x, norms[depth] = norms[depth].observe(x)
            elif norms:
                x = norms[depth](x)
            x = activate(x)
            if key is not None and self.dropout.p and not self.dropout.inference:
                x = self.dropout(x, key=jax.random.fold_in(key, depth))
        return self.layers[-1](x), tuple(norms)


def link_switch(
    in_size: int, out_size: int, hidden: Any = 8, activation: str = "sigmoid", *, key: Array
) -> MLP:
    """Leung's network (2003): an MLP in which a switch turns each weight and bias on or off."""
    return _with_layers(MLP(in_size, out_size, hidden, activation, key=key), Switched)


def ternary(
    in_size: int, out_size: int, hidden: Any = 64, activation: str = "relu", *, key: Array
) -> MLP:
    """An MLP in which each layer's weights take three values: −α, 0 and α."""
    return _with_layers(MLP(in_size, out_size, hidden, activation, key=key), Ternary)


@compiled
def _with_layers(model: MLP, kind: Any) -> MLP:
    return eqx.tree_at(lambda m: m.layers, model, tuple(map(kind, model.layers)))


@compiled
def _layers(key: Any, sizes: tuple[int, ...], batch_norm: bool, init: str) -> tuple[Any, Any]:
    """One program makes every array. Made one by one, each would be compiled on its own."""
    keys = jax.random.split(as_key(key), len(sizes) - 1)
    shapes = enumerate(itertools.pairwise(sizes))
    layers = tuple(
        dense(inputs, outputs, init=init, key=keys[i]) for i, (inputs, outputs) in shapes
    )
    return layers, tuple(BatchNorm(size) for size in sizes[1:-1] if batch_norm)
