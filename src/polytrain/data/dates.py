"""Dates as people write them."""

import contextlib
import datetime as dt
import re

import numpy as np

from polytrain.data.numbers import NUMBER_GAPS
from polytrain.data.table import Column, Table, Text

ORDERS = ("dmy", "mdy", "ymd")  # the last matters only for years of two digits
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ])(\d{1,2}|[a-z]{3,9})\2(\d{1,4})"
    r"(?:[ t](\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?)?"
)
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | (utc|gmt)$|(?<=\d)(st|nd|rd|th)\b", ""),
        (r"[,.] +", " "),
        (r"^(\d\d?)([a-z]{3})(\d{4})", r"\1 \2 \3"),
        (r"^([a-z]{3,9})([- ])(\d{4})$", r"1\2\1\2\3"),
        (r"^(\d\d?)/(\d{4})$", r"\2/\1/1"),
    ]
]
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)


def parse(cell: str, order: str) -> float | None:
    """Days since 1970: NaN for a gap, None for a non-date. A time zone is converted to UTC."""
    if cell.lower() in NUMBER_GAPS:
        return np.nan
    if len(cell) > 50:
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if cell[4:5] == "-":
            with contextlib.suppress(ValueError):
                moment = dt.datetime.fromisoformat(cell + "-01" if len(cell) == 7 else cell)
                offset = moment.utcoffset() or dt.timedelta()
                return (moment.replace(tzinfo=None) - offset - _EPOCH) / _DAY
        cell = cell.lower()
        for pattern, replacement in _TIDYING:
            cell = pattern.sub(replacement, cell)
        if match := _DATE.fullmatch(cell):
            return _assemble(match, order)
    return None


def _assemble(match: re.Match[str], order: str) -> float:
    first, separator, second, third, hour, minute, seconds, half = match.groups()
    if first.isdigit() and (len(first) == 4 or (order == "ymd" and second.isdigit())):
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    short = len(year) == 2 and (separator == "/" or month.isalpha() or len(day + month) == 4)
    if len(day) > 2 or (len(year) != 4 and not short):  # a version number, more likely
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
    iso = all(level[4:5] == "-" or level.lower() in NUMBER_GAPS for level in column.levels)
    readings = {o: [parse(x, o) for x in column.levels] for o in (ORDERS[:1] if iso else ORDERS)}
    stray = {o: np.array([v is None for v in x], bool)[column.codes] for o, x in readings.items()}
    days = {o: np.array(x, float)[column.codes] for o, x in readings.items()}
    best = order if order in readings else min(readings, key=lambda o: stray[o].sum())
    differs = {o: (x != days[best]) & ~np.isnan(days[best]) for o, x in days.items()}
    rivals = [o for o in readings if differs[o].any() and not stray[o].any() and order is None]
    if "ymd" in rivals and 2 * _span(days["ymd"]) >= _span(days[best]):
        rivals.remove("ymd")  # 31/01/24 is also a day in 2031, but dates so read are scattered
    if stray[best].any():
        row, problem = stray[best].argmax(), "is not a date like the others. Correct it"
        problem += f", or give another order than {order} with --dates." if order else "."
    elif rivals:
        row = differs[rivals[0]].argmax()
        problem = (
            f"can be read in two ways. Say which with --dates {best} or --dates {rivals[0]}, or "
            "write dates as 2024-01-31."
        )
    else:
        return days[best], best if any(x.any() for x in differs.values()) else order
    raise table.cell_error(name, row, f"{column.levels[column.codes[row]]!r} {problem}")


def _span(days: np.ndarray) -> float:
    return float(np.nanmax(days) - np.nanmin(days))
