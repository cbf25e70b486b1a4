"""Deciding whether a column of text holds numbers, dates or categories."""

import dataclasses
import re

import numpy as np

from polytrain.data import dates, numbers
from polytrain.data.table import Column, Table, Text, as_text, fold

_SAMPLE = 500
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|key)|index|idx|row.?(no|num(ber)?|id)?|no\.?|#|unnamed.*)|.*[a-z]I[Dd]"
)


@dataclasses.dataclass(frozen=True)
class Typed:
    """A table's columns, each read as what it holds."""

    table: Table  # numbers and dates (as days since 1970) are floats; categories are folded text
    date_orders: dict[str, str | None]  # for each date column: "dmy", "mdy", or None if unknown
    notes: list[str]

    def take(self, rows: np.ndarray) -> "Typed":
        return dataclasses.replace(self, table=self.table.take(rows))


def interpret(table: Table, date_order: str | None = None) -> Typed:
    """Read every column, and leave out identifiers and free text."""
    columns: dict[str, Column] = {}
    orders: dict[str, str | None] = {}
    notes: list[str] = []
    for name in table.columns:
        remarks: list[str] = []
        column = read_column(table, name, date_order, orders, remarks)
        if name not in orders and (reason := _useless(name, column)):
            notes.append(f"Left out {name!r}: {reason}.")
        else:
            columns[name] = column
            notes += remarks
    return Typed(table.holding(columns), orders, notes)


def read_column(
    table: Table, name: str, date_order: str | None, orders: dict[str, str | None], notes: list[str]
) -> Column:
    """One column as floats or folded text. A column of dates is entered in `orders`."""
    column = table.columns[name]
    if _holds_dates(column):
        days, orders[name] = dates.as_days(table, name, column, date_order)
        return days
    column = numbers_or_text(table, name, column, notes)
    return as_categories(column) if isinstance(column, Text) else column


def numbers_or_text(table: Table, name: str, column: Column, notes: list[str]) -> Column:
    """Floats if the column holds numbers. One that nearly does is refused, naming the odd cell."""
    if not isinstance(column, Text):
        return numbers.as_numbers(table, name, column)
    if column.categorical or not _has_numbers(column):
        return column
    values, stray = numbers.read_levels(table, name, column)
    counts, real = column.counts(), ~np.isnan(values)
    if not (odd := counts @ stray):
        return values[column.codes]
    row = np.argmax(stray[column.codes])
    cell = column.levels[column.codes[row]]
    if odd <= max(2, 0.05 * (counts @ real)) < counts @ real or stray.sum() <= 5 < real.sum() / 4:
        raise table.cell_error(
            name,
            row,
            f"{cell!r} is not a number, but most of the column is. Correct it or leave the cell "
            "empty. If these are categories, say so with --categorical or a categorical dtype.",
        )
    notes.append(f"{name!r} is not read as numbers, because {table.where(int(row))} has {cell!r}.")
    return column


def category(cell: str) -> str:
    """What identifies a category: not case, spacing or a trailing ".0". Gaps are all ""."""
    key = fold(cell)
    return "" if key in numbers.GAPS else re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)


def as_categories(column: Column) -> Text:
    return as_text(column).merged(category)


def _sample(column: Text) -> list[str]:
    """Evenly spaced cells that are not gaps."""
    filled = np.array([level.lower() not in numbers.NUMBER_GAPS for level in column.levels])
    codes = column.codes[filled[column.codes]]
    return [column.levels[code] for code in codes[:: len(codes) // _SAMPLE + 1]]


def _has_numbers(column: Text) -> bool:
    """Whether a fifth or more of the cells are numbers."""
    cells = _sample(column)
    return 5 * sum(map(numbers.is_number, cells)) >= len(cells)


def _holds_dates(column: Column) -> bool:
    if not isinstance(column, Text):
        return column.dtype.kind == "M"
    cells = [] if column.categorical else _sample(column)
    found = sum(any(dates.parse(cell, o) is not None for o in dates.ORDERS) for cell in cells)
    return found > 0.8 * len(cells)


def _useless(name: str, column: Column) -> str | None:
    if isinstance(column, Text):
        if column.categorical or len(column.levels) <= max(20, len(column) / 2):
            return None
        words = np.mean([level.count(" ") + 1 for level in column.levels[:_SAMPLE]])
        return "it is free text" if words >= 3 else "it is an identifier: most values are unique"
    if _IDENTIFIER.fullmatch(name) and np.all(column % 1 == 0):
        mostly_unique = len(np.unique(column)) > 0.9 * len(column)
        return "it is an identifier: most values are unique" if mostly_unique else None
    return None
