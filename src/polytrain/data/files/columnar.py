"""Parquet and JSON Lines."""

import functools
import glob
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import duckdb

from polytrain.core.errors import InputError
from polytrain.core.limits import check_table
from polytrain.data.files.database import connect, fetch, literal
from polytrain.data.files.hints import Hints
from polytrain.data.table import Table

_BLOCK_CELLS = 1 << 23


def parquet(path: Path, hints: Hints, unit: str = "row") -> Iterator[Table]:
    source = f"read_parquet({literal(glob.escape(str(path.resolve())))}, hive_partitioning=false)"
    database = connect()
    try:
        described = database.execute(f"DESCRIBE FROM {source}").fetchall()
        ((rows,),) = database.execute(f"SELECT count(*) FROM {source}").fetchall()
        check_table(0, len(described))
        names = [name.strip() for name, *_ in described]
        if len(set(names)) < len(names):
            twice = max(names, key=names.count)
            raise InputError(f"two columns are called {twice!r} but for spaces. Rename one.")
        wanted = [
            _expression(f"#{i + 1}", kind, hints.keeps_text(name))
            for i, (name, kind, *_) in enumerate(described)
        ]
        step = min(_BLOCK_CELLS // len(names) + 1, 500_000)
        for start in range(0, max(rows, 1), step):
            part = f"{source} WHERE file_row_number BETWEEN {start} AND {start + step - 1}"
            columns = dict(zip(names, fetch(database, wanted, part), strict=True))
            count = min(step, rows - start)
            where = functools.partial(_place, unit, start)
            yield Table(columns, count, where, source_rows=rows)
    except duckdb.Error as error:
        raise InputError(_first_line(error)) from error


def json_lines(text: IO[str], hints: Hints, scratch: Path) -> Iterator[Table]:
    """Through Parquet, because the columns and their types are known only after the last line."""
    plain, packed = scratch / "lines.json", scratch / "lines.parquet"
    with plain.open("w", encoding="utf-8") as copy:
        shutil.copyfileobj(text, copy)
    # Only ISO dates are converted here, so that no order of day and month is guessed.
    options = "sample_size=-1, dateformat='iso', timestampformat='iso', map_inference_threshold=-1"
    try:
        connect().execute(
            f"COPY (FROM read_json({literal(plain)}, {options})) TO {literal(packed)}"
        )
    except duckdb.Error as error:
        raise InputError(_first_line(error).replace(f' in file "{plain}"', "")) from error
    yield from parquet(packed, hints, "record")


def _expression(column: str, kind: str, as_text: bool) -> str:
    if kind == "JSON":  # values of several types
        return f"{column} ->> '$'"
    if kind == "DATE" or kind.startswith("TIMESTAMP"):
        return f"make_timestamp(epoch_us({column}))"
    if kind in ("FLOAT", "DOUBLE") or (kind.startswith("DECIMAL") and kind.endswith(")")):
        return f"{column}::DOUBLE"
    whole = kind.endswith(("INT", "INTEGER")) and not as_text
    return f"{column}::DOUBLE" if whole else f"{column}::VARCHAR"


def _place(unit: str, first: int, row: int) -> str:
    return f"{unit} {first + row + 1}"


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
