"""Noticing a column that gives the target away."""

import numpy as np

from polytrain.core.seeds import generator
from polytrain.data.examples import Examples
from polytrain.data.table import Text
from polytrain.data.targets import Classes

_SAMPLE = 4000
_FEWEST_ROWS = 40
_LEFT_UNEXPLAINED = 0.01


def find_leaks(examples: Examples) -> list[str]:
    """Columns by which sorting puts nearly every row next to one with the same target."""
    rows = generator().permutation(len(examples))[:_SAMPLE]
    truth, columns = examples.truth[rows], examples.inputs.table.take(rows).columns
    classes = isinstance(examples.target, Classes)

    def roughness(ordered: np.ndarray) -> np.ndarray:
        steps = np.diff(ordered, axis=0)
        return (steps != 0).sum(axis=0) if classes else (steps**2).sum(axis=0)

    least = roughness(np.sort(truth, axis=0))
    allowed = _LEFT_UNEXPLAINED * (roughness(truth) - least)
    if len(rows) < _FEWEST_ROWS or len(columns) < 2:
        return []
    values = {name: x.codes if isinstance(x, Text) else x for name, x in columns.items()}
    orders = {name: np.argsort(x, kind="stable") for name, x in values.items()}
    return [name for name, by in orders.items() if np.any(roughness(truth[by]) - least < allowed)]
