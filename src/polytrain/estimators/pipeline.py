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

    def predict_matrix(self, matrix: Any) -> np.ndarray | None:
        """A short cut for some rows of floats in the order of `columns`; None for anything else."""
        if not (
            type(matrix) is np.ndarray
            and self._positions is not None
            and (matrix.dtype.kind, matrix.shape[1:]) == ("f", (len(self.columns),))
            and 0 < len(matrix) * self.features.width <= _BLOCK_CELLS
            and not np.isinf(matrix).any()
        ):
            return None
        inputs = np.empty((len(matrix), self.features.width), np.float32)
        self.features.scaling(matrix[:, self._positions], inputs)
        return self.from_inputs(inputs)

    def from_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.target.decode(self._predictor(inputs))

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.model)

    @functools.cached_property
    def _positions(self) -> np.ndarray | None:
        """Where in `columns` the inputs are, if they are all plain numbers."""
        numbers, position = self.features.numbers, {name: i for i, name in enumerate(self.columns)}
        plain = numbers and numbers == self.features.names
        return np.array([position[name] for name in numbers]) if plain else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
