"""NumPy's .npz and MATLAB's .mat: a vector is a column, and a matrix X gives X[0], X[1], ..."""

from pathlib import Path
from typing import Any

import numpy as np

from polytrain.core.errors import InputError
from polytrain.core.limits import check_table
from polytrain.data.frames import as_column
from polytrain.data.table import Table


def npz(path: Path) -> Table:
    try:
        with np.load(path, allow_pickle=False) as file:
            variables = dict(file)
    except Exception as error:  # zip and NumPy each fail in many ways
        raise InputError(f"it is not an .npz file of plain arrays ({error}).") from error
    return _table(variables)


def mat(path: Path) -> Table:
    import scipy.io

    try:
        loaded = scipy.io.loadmat(path, squeeze_me=True)
    except Exception as error:
        raise InputError(f"{error}. Save matrices from MATLAB with save(name, '-v7').") from error
    return _table({name: _plain(x) for name, x in loaded.items() if not name.startswith("__")})


def _plain(value: Any) -> np.ndarray:
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype == object:  # a cell array, whose empty cells are empty arrays
        cells = [None if np.size(x) == 0 else np.asarray(x).tolist() for x in array.ravel()]
        return np.fromiter(cells, object).reshape(array.shape)
    return array


def _table(variables: dict[str, np.ndarray]) -> Table:
    """Examples lie along the length that all variables share. Scalars are passed over."""
    variables = {name: array for name, array in variables.items() if array.size > 1}
    shapes = {name: array.shape for name, array in variables.items()}
    shared = set.intersection(*map(set, shapes.values())) - {1} if shapes else set()
    if not shared or any(x.ndim > 2 or x.dtype.kind in "Vc" for x in variables.values()):
        raise InputError(
            f"its variables must be real vectors or matrices with one length in common: {shapes}."
        )
    rows, columns = max(shared), {}
    check_table(rows, sum(array.size // rows for array in variables.values()), rows)
    for name, array in variables.items():
        matrix = (array if len(array) == rows else array.T).reshape(rows, -1)
        for i, column in enumerate(matrix.T):
            try:
                columns[f"{name}[{i}]" if matrix.shape[1] > 1 else name] = as_column(column)
            except TypeError as error:
                raise InputError(f"each cell of {name!r} must hold one value.") from error
    return Table(columns, rows)
