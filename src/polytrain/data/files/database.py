"""DuckDB, as the readers use it. No name from a file ever goes into a query."""

import duckdb
import numpy as np

from polytrain.data.frames import as_column
from polytrain.data.table import Column, Text


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that never downloads an extension or draws a progress bar."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    return database


def literal(value: object) -> str:
    """A string, quoted for SQL. Bound parameters would make DuckDB import pandas."""
    return "'" + str(value).replace("'", "''") + "'"


def fetch(database: duckdb.DuckDBPyConnection, wanted: list[str], source: str) -> list[Column]:
    """One column for each SQL expression in `wanted`."""
    if not wanted:
        return []
    selection = ", ".join(f"{expression} AS v{i}" for i, expression in enumerate(wanted))
    arrays = database.execute(f"SELECT {selection} FROM {source}").fetchnumpy().values()
    return [
        Text.of(x.tolist()) if x.dtype == object else as_column(np.asanyarray(x)) for x in arrays
    ]
