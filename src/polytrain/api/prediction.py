"""`polytrain.predict`."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from polytrain.api.inputs import as_model, as_rows, count_rows, output_of
from polytrain.core.compiled import compiled
from polytrain.core.devices import Devices
from polytrain.objectives.supervised import infer

_TILE_PRODUCTS = 1 << 21
_TILES_IN_FLIGHT = 64


def predict(model: Any, inputs: Any) -> Any:
    """A model's raw outputs for each row of `inputs`, with dropout off and statistics fixed.

    Rows go through in tiles of one size, so memory is bounded and any number of rows shares one
    compiled program.
    """
    model, inputs = as_model(model), as_rows(inputs, "inputs")
    output_of(model, inputs)
    return Predictor(model)(inputs)


class Predictor:
    """`predict` for a model and inputs that are known to be sound."""

    def __init__(self, model: Any) -> None:
        self.model = Devices().put(model)
        size = sum(x.size for x in jax.tree.leaves(model) if eqx.is_array(x))
        self.rows = min(max(1 << (_TILE_PRODUCTS // max(size, 1)).bit_length(), 64), 512)

    def __call__(self, inputs: Any) -> Any:
        rows, outputs = count_rows(inputs), []
        for start in range(0, max(rows, 1), self.rows):
            outputs.append(_forward(self.model, jax.tree.map(self._tile(start), inputs)))
            if len(outputs) % _TILES_IN_FLIGHT == 0:
                outputs[-_TILES_IN_FLIGHT:] = jax.device_get(outputs[-_TILES_IN_FLIGHT:])
        return jax.tree.map(lambda *tiles: np.concatenate(tiles)[:rows], *outputs)

    def _tile(self, start: int) -> Any:
        def cut(x: np.ndarray) -> np.ndarray:
            tile = x[start : start + self.rows]
            if len(tile) == self.rows:
                return tile
            return np.concatenate([tile, np.zeros((self.rows - len(tile), *x.shape[1:]), x.dtype)])

        return cut


@compiled
def _forward(model: Any, inputs: Any) -> Any:
    return jax.vmap(lambda x: infer(model, x))(inputs)
