"""A fitted model of a table. The estimators and the commands are both thin covers on this."""

import dataclasses
import functools
from typing import Any

import numpy as np

from polytrain.api.prediction import Predictor
from polytrain.data.features import Features
from polytrain.data.table import Table
from polytrain.data.targets import Target

_BLOCK_CELLS = 1 << 23


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """Preprocessing, a network and the meaning of its outputs."""

    columns: list[str]  # every input column of the training table, in order
    named: bool  # those names are the user's
    features: Features
    target: Target
    network: dict[str, Any]  # what `recipe.build` needs to make the model again
    model: Any
    settings: dict[str, Any]  # the recipe's, as JSON
    run: dict[str, Any]  # trainer, objective, steps, stop_reason, rows and notes
    history: dict[str, np.ndarray]

    def predict(self, table: Table) -> np.ndarray:
        """Class probabilities, or values with one column per target."""
        return self.predict_read(self.features.read(table))

    def predict_read(self, table: Table) -> np.ndarray:
        """`predict` for a table whose columns have been read already."""
        step = _BLOCK_CELLS // self.features.width + 1
        if table.rows <= step:
            return self.from_inputs(self.features.encode(table))
        blocks = np.array_split(np.arange(table.rows), -(-table.rows // step))
        return np.concatenate([self.predict_read(table.take(rows)) for rows in blocks])

    def from_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.target.decode(self._predictor(inputs))

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}
