"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable

import numpy as np

from polytrain.data.table import Column, Table, Text

GAPS = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}) | frozenset(
    {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
"""Lower-case markers of a missing value, in any column."""
NUMBER_GAPS = GAPS | {"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "unknown"}
"""Among numbers and dates these are gaps too; among words they may be values."""

EITHER = "?"
"""The decimal mark of a source in which even 1.200 could be read both ways."""

_WRAPPING = re.compile(r"([-+]?)[$€£¥₹₩₽₺]?\s*([-+]?[\d.,].*?)\s*([$€£¥₹₩₽₺%]?)")
_SHAPES = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NOT_DIGITS = {mark: re.compile(rf"[^-+\de{mark}]") for mark in ".,"}
_WORDS = {"true": 1.0, "false": 0.0}


def parse(cell: str, mark: str) -> float | None:
    """The value of a cell whose decimal mark is `mark`: NaN for a gap, None for a non-number.

    Thousands separators, a currency sign, a per cent sign and accountants' brackets or trailing
    minus may be there.
    """
    cell = cell.lower().replace("−", "-")
    if cell in NUMBER_GAPS or cell in _WORDS:
        return _WORDS.get(cell, math.nan)
    if cell[0] + cell[-1] == "()":
        cell = "-" + cell[1:-1].strip()
    elif cell[-1] == "-":
        cell = "-" + cell[:-1].strip()
    wrapped = _WRAPPING.fullmatch(cell)
    if not wrapped or not _SHAPES[mark].fullmatch(bare := wrapped[1] + wrapped[2]):
        return None
    try:
        digits = _NOT_DIGITS[mark].sub("", bare).replace(",", ".")
        value = float(digits + "e-2" if wrapped[3] == "%" else digits)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark. A gap is not."""
    return cell.lower() not in NUMBER_GAPS and any(parse(cell, mark) is not None for mark in ".,")


def decimal_mark(columns: Iterable[list[str]]) -> str | None:
    """The mark that columns of numbers show, by being readable with only one of the two."""
    shown = set()
    for column in columns:
        cells = [cell for cell in column if "." in cell or "," in cell]
        numeric = all(is_number(cell) or cell.lower() in NUMBER_GAPS for cell in column[:100])
        fitting = [m for m in ".," if numeric and all(parse(c, m) is not None for c in cells)]
        if len(fitting) == 1 and any(fitting[0] in cell for cell in cells):  # not 10.120.0.1
            shown.add(fitting[0])
    return shown.pop() if len(shown) == 1 else None


def read_levels(table: Table, name: str, column: Text) -> tuple[np.ndarray, np.ndarray]:
    """Each level's value, and whether it is not a number. Refuses to guess the decimal mark."""
    commas = any("," in level for level in column.levels)
    marks = ".," if commas or table.decimal in (",", EITHER) else "."
    readings = {mark: [parse(level, mark) for level in column.levels] for mark in marks}
    counts = column.counts()
    failures = {m: counts @ [value is None for value in readings[m]] for m in marks}
    fitting = [mark for mark in marks if failures[mark] == min(failures.values())]
    mark = table.decimal if table.decimal in fitting else fitting[0]
    values, stray = np.array(readings[mark], float), np.array([v is None for v in readings[mark]])
    if len(fitting) > 1 and table.decimal not in fitting and not stray.any():
        other = np.array(readings[","], float)
        if (differs := ((values != other) & ~np.isnan(values))[column.codes]).any():
            level = column.codes[differs.argmax()]
            raise table.cell_error(
                name,
                differs.argmax(),
                f"{column.levels[level]!r} could be {values[level]:g} or {other[level]:g}. Name "
                "the decimal mark with --decimal point or --decimal comma, or convert the column.",
            )
    percent = np.array([level.endswith("%") for level in column.levels])
    if percent.any():  # among percentages, a bare 15 could be 15% or 1500%
        stray |= ~percent & (np.abs(values) > 1)
    return np.where(stray, np.nan, values), stray


def as_numbers(table: Table, name: str, column: Column) -> np.ndarray:
    """A column that has to hold numbers and gaps, as floats. Any other cell is named."""
    if isinstance(column, Text):
        values, stray = read_levels(table, name, column)
        if (bad := stray[column.codes]).any():
            cell = column.levels[column.codes[bad.argmax()]]
            problem = (
                f"{cell!r} is not a number like the others. Correct it, or leave the cell empty."
            )
            raise table.cell_error(name, bad.argmax(), problem)
        return values[column.codes]
    if column.dtype.kind == "M":
        raise table.cell_error(name, 0, "this is a date, but the column must hold numbers.")
    if (infinite := np.isinf(column)).any():
        problem = "this is infinity. Use a finite number, or NaN for a gap."
        raise table.cell_error(name, infinite.argmax(), problem)
    return column
