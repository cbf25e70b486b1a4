"""Tables from arrays and data frames."""

import datetime as dt
import numbers
from typing import Any

import numpy as np

from polytrain.core.errors import InputError
from polytrain.data.table import Column, Table, Text

_CELLS = (str, numbers.Number, np.generic, dt.date, dt.time, type(None))


def as_column(values: np.ndarray) -> Column:
    """A vector of any type as a column. A masked entry is a gap."""
    kind = values.dtype.kind
    if kind == "m":
        values = values / np.timedelta64(1, "s")
    if kind in "biufm":
        return np.ma.filled(values.astype(float, copy=False), np.nan)
    if kind == "M":
        return np.ma.filled(values.astype("datetime64[us]"), np.datetime64("NaT", "us"))
    return _text((values.astype(str) if kind == "S" else values).tolist())


def _text(cells: list[Any], categorical: bool = False) -> Text:
    types = set(map(type, cells))
    if gaps := {t for t in types if t.__name__ in ("NAType", "NaTType")}:
        cells = [None if type(cell) in gaps else cell for cell in cells]
    if odd := [t.__name__ for t in types - gaps if not issubclass(t, _CELLS)]:
        raise TypeError(
            f"Each cell of the argument must be a string, a date or a number, not {odd}."
        )
    return Text.of(cells, categorical)


def from_matrix(matrix: np.ndarray, names: list[str]) -> Table:
    columns = {name: as_column(column) for name, column in zip(names, matrix.T, strict=True)}
    return Table(columns, len(matrix))


def from_frame(data: Any) -> Table | None:
    """A pandas, Polars or Arrow frame as a table, or None if `data` is not a frame."""
    if not hasattr(data, "columns"):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(data, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"Give each column a name of its own. {error}") from error
    columns = {}
    for series in frame.iter_columns():
        if series.dtype.is_numeric() or series.dtype == nw.Boolean:
            column = as_column(np.asarray(series.cast(nw.Float64).to_numpy(), float))
        elif series.dtype in (nw.Datetime, nw.Duration):
            column = as_column(series.to_numpy())
        else:
            column = _text(series.to_list(), series.dtype in (nw.Categorical, nw.Enum))
        columns[str(series.name)] = column
    return Table(columns, len(frame))
