"""NumPy's .npz and MATLAB's .mat: a vector is a column, and a matrix X gives X[0], X[1], ..."""

from pathlib import Path
from typing import Any

import numpy as np

from polytrain.core.errors import InputError
from polytrain.core.limits import check_table
from polytrain.data.files.hints import Hints
from polytrain.data.frames import as_column
from polytrain.data.table import Table


def npz(path: Path, hints: Hints) -> Table:
    try:
        with np.load(path, allow_pickle=False) as file:
            variables = dict(file)
    except Exception as error:  # zip and NumPy each fail in many ways
        raise InputError(f"it is not an .npz file of plain arrays ({error}).") from error
    return _table(variables, hints)


def mat(path: Path, hints: Hints) -> Table:
    import scipy.io

    try:
        loaded = scipy.io.loadmat(path, squeeze_me=True)
    except Exception as error:
        raise InputError(f"{error}. Save matrices from MATLAB with save(name, '-v7').") from error
    return _table(
        {name: _plain(x) for name, x in loaded.items() if not name.startswith("__")}, hints
    )


def _plain(value: Any) -> np.ndarray:
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype == object:  # a cell array, whose empty cells are empty arrays
        cells = [None if np.size(x) == 0 else np.asarray(x).tolist() for x in array.ravel()]
        return np.fromiter(cells, object).reshape(array.shape)
    return array


def _rows(variables: dict[str, np.ndarray], hints: Hints) -> int:
    """The number of examples: what a model's known width leaves, or the longest shared length."""
    for name, array in variables.items():
        width = sum(expected.startswith(f"{name}[") for expected in hints.expected)
        if width > 1 and width in array.shape:
            return array.size // width
    numeric = [set(x.shape) for x in variables.values() if x.size > 1 and x.dtype.kind in "biuf"]
    return max(set.intersection(*numeric), default=0) if numeric else 0


def _table(variables: dict[str, np.ndarray], hints: Hints) -> Table:
    """Scalars, and lists of names that are not one for each example, are passed over."""
    rows = _rows(variables, hints)
    columns, shapes = {}, {name: array.shape for name, array in variables.items()}
    variables = {name: np.atleast_1d(array) for name, array in variables.items()}
    variables = {name: x for name, x in variables.items() if rows in x.shape or rows == 1}
    if not rows or any(x.ndim > 2 or x.dtype.kind in "Vc" for x in variables.values()):
        raise InputError(
            f"its variables must be real vectors or matrices with one length in common: {shapes}."
        )
    check_table(rows, sum(array.size // rows for array in variables.values()), rows)
    for name, array in variables.items():
        matrix = (array if len(array) == rows else array.T).reshape(rows, -1)
        for i, column in enumerate(matrix.T):
            try:
                columns[f"{name}[{i}]" if matrix.shape[1] > 1 else name] = as_column(column)
            except TypeError as error:
                raise InputError(f"each cell of {name!r} must hold one value.") from error
    return Table(columns, rows)
