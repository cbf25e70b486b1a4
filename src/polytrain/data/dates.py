"""Dates as people write them."""

import contextlib
import datetime as dt
import re

import numpy as np

from polytrain.data.numbers import NUMBER_GAPS
from polytrain.data.table import Column, Table, Text

ORDERS = ("dmy", "mdy")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?,?\2 ?"
    r"(\d{1,4})(?:,?[ t](\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?)?"
)
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)


def parse(cell: str, order: str) -> float | None:
    """Days since 1970: NaN for a gap, None for a non-date. A time zone is converted to UTC."""
    if cell.lower() in NUMBER_GAPS:
        return np.nan
    with contextlib.suppress(ValueError, OverflowError):
        if cell[4:5] == "-":
            with contextlib.suppress(ValueError):
                moment = dt.datetime.fromisoformat(cell + "-01" if len(cell) == 7 else cell)
                offset = moment.utcoffset() or dt.timedelta()
                return (moment.replace(tzinfo=None) - offset - _EPOCH) / _DAY
        if match := _DATE.fullmatch(cell.lower()):
            return _assemble(match, order)
    return None


def _assemble(match: re.Match[str], order: str) -> float:
    first, separator, second, third, hour, minute, seconds, half = match.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    short = len(year) == 2 and (separator == "/" or month.isalpha() or len(day + month) == 4)
    if len(year) != 4 and not short:  # a version number, more likely
        raise ValueError(year)
    century = 0 if not short else 1900 if int(year) >= 69 else 2000
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    hours = int(hour or 0) if not half else int(hour) % 12 + 12 * (half == "pm")
    moment = dt.datetime(int(year) + century, number, int(day), hours, int(minute or 0))
    return (moment + dt.timedelta(seconds=float(seconds or 0)) - _EPOCH) / _DAY


def as_days(
    table: Table, name: str, column: Column, order: str | None
) -> tuple[np.ndarray, str | None]:
    """A column that has to hold dates, as days since 1970, and the order of day and month in it.

    `order` settles a column that reads both ways. Without it, such a column is refused.
    """
    if not isinstance(column, Text):
        if column.dtype.kind == "M":
            return (column - np.datetime64(0, "s")) / np.timedelta64(1, "D"), order
        if not np.isnan(column).all():
            raise table.cell_error(name, np.argmin(np.isnan(column)), "this is not a date.")
        return column, order
    readings = {o: [parse(level, o) for level in column.levels] for o in ORDERS}
    stray = {o: np.array([v is None for v in readings[o]])[column.codes] for o in ORDERS}
    days = {o: np.array(readings[o], float)[column.codes] for o in ORDERS}
    best = min(ORDERS, key=lambda o: (stray[o].sum(), o != order))
    differs = (days["dmy"] != days["mdy"]) & ~np.isnan(days[best])
    if stray[best].any():
        row, problem = (
            stray[best].argmax(),
            "is not a date like the others. Correct it, or empty it.",
        )
    elif differs.any() and order is None and not any(s.any() for s in stray.values()):
        row = differs.argmax()
        problem = (
            "could have the day or the month first. Say which with --dates dmy or --dates mdy, "
            "or write dates as 2024-01-31."
        )
    else:
        return days[best], best if differs.any() else order
    raise table.cell_error(name, row, f"{column.levels[column.codes[row]]!r} {problem}")
