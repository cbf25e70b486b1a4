"""CSV and TSV, a block at a time.

DuckDB parses a block that is regular. Any other is first tidied, or refused, line by line.
"""

import contextlib
import csv
import dataclasses
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import duckdb
import numpy as np

from polytrain.core.errors import InputError
from polytrain.data.files.database import connect, fetch, literal
from polytrain.data.files.hints import Hints
from polytrain.data.files.layout import Dialect, Layout, find_layout
from polytrain.data.numbers import EITHER, GAPS, NUMBER_GAPS, is_number
from polytrain.data.table import Column, Table, Text

BLOCK_CHARACTERS = 1 << 25
_BLOCK_LINES = 500_000
_HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 60
_GAPS = ", ".join(map(literal, sorted(GAPS)))


def blocks(text: IO[str], hints: Hints, scratch: Path, sheet: bool = False) -> Iterator[Table]:
    """The rows of `text`. If it was written from a `sheet`, its form is known."""
    unit = "row" if sheet else "line"
    head = text.readlines(_HEAD_CHARACTERS) + list(itertools.islice(text, _HEAD_LINES))
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    try:
        layout = find_layout(head, hints, "," if sheet else None)
    except csv.Error as error:
        raise InputError(f"it does not look like a table ({error}).") from error
    layout = dataclasses.replace(
        layout, decimal=hints.decimal or (None if sheet else layout.decimal)
    )
    parser, before = _Parser(layout, hints, scratch / "block.csv"), layout.header_line
    size = min(BLOCK_CHARACTERS, _BLOCK_LINES * sum(map(len, head)) // len(head))
    for block in _whole_records(text, "".join(head[before:]), size, layout.dialect):
        count = block.count("\n")
        columns, lines = parser.parse(block, range(before + 1, before + count + 1), unit)
        yield Table(columns, len(lines), lambda row, n=lines: f"{unit} {n[row]}", layout.decimal)  # type: ignore[misc]
        before += count


def _whole_records(text: IO[str], start: str, size: int, dialect: Dialect) -> Iterator[str]:
    """Blocks that end at a line end outside quotation marks. There is always at least one."""
    while True:
        parts = [start, text.read(size), text.readline()]
        open_quote = dialect.quoted and sum(part.count('"') for part in parts if '"' in part) % 2
        while open_quote and len(parts) < 10_000 and (line := text.readline()):
            parts.append(line)
            open_quote = not line.count('"') % 2
        if not (start := text.readline()):
            yield "".join(parts).rstrip("\n\x1a") + "\n"
            return
        yield "".join(parts)


class _Parser:
    def __init__(self, layout: Layout, hints: Hints, path: Path) -> None:
        self.layout, self.path, self.database = layout, path, connect()
        pairs = zip(layout.names, layout.numeric, strict=True)
        self.numeric = [numeric and not hints.keeps_text(name) for name, numeric in pairs]

    def parse(self, block: str, lines: Any, unit: str) -> tuple[dict[str, Column], Any]:
        """The columns of a block, and the line of each row."""
        try:
            columns = self._columns(block, self.layout.dialect)
            regular = len(columns[0]) == len(lines) and not _irregular(columns)
        except duckdb.Error:
            regular = False
        if not regular:
            block, lines = _tidied(block, self.layout, lines.start - 1, unit)
            columns = self._columns(block, Dialect(","))
        return dict(zip(self.layout.names, columns, strict=True)), lines

    def _columns(self, block: str, dialect: Dialect) -> list[Column]:
        """Plain numbers as floats. A column with anything else in it stays text."""
        self.path.write_text(block, "utf-8", newline="")
        source, cells = self._source(dialect, "VARCHAR"), list(enumerate(self.numeric))
        columns = None
        if self.layout.decimal in (None, "."):
            with contextlib.suppress(duckdb.ConversionException):
                wanted = [f"coalesce(c{i}, 'nan'::DOUBLE)" if n else f"c{i}" for i, n in cells]
                columns = fetch(self.database, wanted, self._source(dialect, "DOUBLE"))
        if columns is None:  # slower, but it takes any cell
            wanted = [self._number(f"c{i}") if n else f"c{i}" for i, n in cells]
            columns = fetch(self.database, wanted, source)
        odd = [i for i, x in enumerate(columns) if not isinstance(x, Text) and np.isinf(x).any()]
        for i, text in zip(odd, fetch(self.database, [f"c{i}" for i in odd], source), strict=True):
            columns[i] = text
        return columns

    def _source(self, dialect: Dialect, number_type: str) -> str:
        quote = literal('"' if dialect.quoted else "")
        kinds = [number_type if numeric else "VARCHAR" for numeric in self.numeric]
        types = ", ".join(f"c{i}: '{kind}'" for i, kind in enumerate(kinds))
        return (
            f"read_csv({literal(self.path)}, auto_detect=false, header=false, columns={{{types}}},"
            f" sep={literal(dialect.separator)}, quote={quote}, escape={quote}, new_line='\\n',"
            " buffer_size=4200000)"
        )

    def _number(self, cell: str) -> str:
        """SQL for a cell's value: NaN for a gap, and infinity for anything that needs a look."""
        plain = {",": f"translate({cell}, ',.', '.x')", EITHER: f"replace({cell}, '.', 'x')"}
        value = f"TRY_CAST({plain.get(self.layout.decimal or '.', cell)} AS DOUBLE)"
        gap = f"{cell} IS NULL OR lower(trim({cell})) IN ({_GAPS})"
        return f"coalesce({value}, if({gap}, 'nan', 'inf')::DOUBLE)"


def _irregular(columns: list[Column]) -> bool:
    """Whether a row is all gaps, or a quotation mark was left on a cell because of spaces."""
    rows = np.arange(len(columns[0]))
    for column in columns:
        if isinstance(column, Text):
            if any(level.startswith('"') for level in column.levels):
                return True
            rows = rows[np.array([not level for level in column.levels], bool)[column.codes[rows]]]
        else:
            rows = rows[np.isnan(column[rows])]
    return len(rows) > 0


def _tidied(block: str, layout: Layout, before: int, unit: str) -> tuple[str, Any]:
    """The block as plain CSV without blank rows or trailing separators, and each row's line."""
    out, lines, width = io.StringIO(), [], len(layout.names)
    writer = csv.writer(out, lineterminator="\n")
    try:
        for line, row in layout.dialect.records(io.StringIO(block)):
            lines.append(before + line)
            if "\n" in "".join(row) and _runs_on(row, layout):
                raise csv.Error
            if len(row) < layout.named or "".join(row[width:]).strip():
                raise InputError(
                    f"{unit} {lines[-1]} has {len(row)} cells, but the header has {layout.named}. "
                    f"It begins {layout.dialect.separator.join(row)[:40]!r}. Give every row a cell "
                    "for each column, and put quotation marks around a cell that holds a separator."
                )
            writer.writerow(row[:width] + [""] * (width - len(row)))
    except csv.Error as error:
        line = lines[-1] if lines else before + 1
        raise InputError(f"a quotation mark on or after {unit} {line} is never closed.") from error
    return out.getvalue(), np.array(lines)


def _runs_on(row: list[str], layout: Layout) -> bool:
    """Whether a cell has swallowed whole rows, as it does after a stray quotation mark."""
    separator = layout.dialect.separator
    lines = [line.split(separator) for line in separator.join(row).split("\n") if line]
    numeric = [i for i in range(layout.named) if layout.numeric[i]]

    def is_a_row(cells: list[str]) -> bool:
        if len(cells) < layout.named:
            return False
        first = cells[numeric[0]].strip() if numeric else None
        return first is None or is_number(first) or first.lower() in NUMBER_GAPS

    rest = sum(map(is_a_row, lines[1:]))
    return layout.named > 1 and len(lines[0]) >= layout.named and 2 * rest > len(lines) - 1
