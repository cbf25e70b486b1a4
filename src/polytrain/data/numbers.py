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

_WRAPPING = re.compile(r"([-+]?)[$€£¥]?\s*([-+]?[\d.,].*?)\s*([$€£¥%]?)")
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

    Thousands separators, a currency sign, a per cent sign and accountants' brackets may be there.
    """
    cell = cell.lower().replace("−", "-")
    if cell in NUMBER_GAPS or cell in _WORDS:
        return _WORDS.get(cell, math.nan)
    if cell[0] + cell[-1] == "()":
        cell = "-" + cell[1:-1].strip()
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


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells show they use, if some are numbers with only one of the two."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark in votes if parse(cell, mark) is not None]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
    # Versions and lists of codes cast a few stray votes.
    return next((mark for mark, n in votes.items() if n > 0.9 * sum(votes.values())), None)


def read_levels(table: Table, name: str, column: Text) -> tuple[np.ndarray, np.ndarray]:
    """Each level's value, and whether it is not a number. Refuses to guess the decimal mark."""
    commas = any("," in level for level in column.levels)
    marks = ".," if commas or table.decimal == "," else "."
    readings = {mark: [parse(level, mark) for level in column.levels] for mark in marks}
    counts = column.counts()
    failures = {m: counts @ [value is None for value in readings[m]] for m in marks}
    fitting = [mark for mark in marks if failures[mark] == min(failures.values())]
    mark = table.decimal if table.decimal in fitting else fitting[0]
    values, stray = np.array(readings[mark], float), np.array([v is None for v in readings[mark]])
    if len(fitting) > 1 and table.decimal is None and not stray.any():
        other = np.array(readings[","], float)
        if (differs := (values != other) & ~np.isnan(values)).any():
            row = np.argmax(differs[column.codes])
            level = column.codes[row]
            raise table.cell_error(
                name,
                row,
                f"{column.levels[level]!r} could be {values[level]:g} or {other[level]:g}. Name "
                "the decimal mark with --decimal point or --decimal comma, or convert the column.",
            )
    return values, stray


def as_numbers(table: Table, name: str, column: Column) -> np.ndarray:
    """A column that has to hold numbers and gaps, as floats. Any other cell is named."""
    if isinstance(column, Text):
        values, stray = read_levels(table, name, column)
        if (bad := stray[column.codes]).any():
            cell = column.levels[column.codes[bad.argmax()]]
            problem = f"{cell!r} is not a number. Correct it, or leave the cell empty."
            raise table.cell_error(name, bad.argmax(), problem)
        return values[column.codes]
    if column.dtype.kind == "M":
        raise table.cell_error(name, 0, "this is a date, but the column must hold numbers.")
    if (infinite := np.isinf(column)).any():
        problem = "this is infinity. Use a finite number, or NaN for a gap."
        raise table.cell_error(name, infinite.argmax(), problem)
    return column
