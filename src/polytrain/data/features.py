"""From a table's columns to a network's inputs."""

import dataclasses
from typing import Any

import numpy as np

from polytrain.core.errors import InputError
from polytrain.core.limits import check_memory
from polytrain.core.threads import on_all_cores
from polytrain.data.dates import as_days
from polytrain.data.kinds import Typed, as_categories
from polytrain.data.numbers import as_numbers
from polytrain.data.scaling import Scaling
from polytrain.data.table import Table, Text

MAX_CATEGORIES = 200
DATE_PERIODS = (365.2425, 7.0, 1.0)  # days
_FEW_CATEGORIES = 20
_RARE = 5
_BLOCK_CELLS = 1 << 16


@dataclasses.dataclass(frozen=True)
class Features:
    """What was learned about the columns from the training rows.

    The inputs are, in order: the numbers and the parts of each date, scaled; flags for their gaps;
    and a 0/1 column for each category. A category that is rare or new is all zeros.
    """

    numbers: list[str]
    dates: dict[str, str | None]  # with the order of day and month, if the training rows showed it
    categories: dict[str, list[str]]
    scaling: Scaling

    @staticmethod
    def fit(typed: Typed, weights: np.ndarray, notes: list[str]) -> "Features":
        numbers: dict[str, np.ndarray] = {}
        dates: dict[str, np.ndarray] = {}
        categories = {}
        constant = [name for name, column in typed.table.columns.items() if _constant(column)]
        if constant:
            notes.append(f"Left out as constant: {', '.join(map(repr, constant))}.")
        for name, column in typed.table.without(constant).columns.items():
            if not isinstance(column, Text):
                (dates if name in typed.date_orders else numbers)[name] = column
            elif levels := _common(column):
                categories[name] = levels
            else:
                notes.append(f"Left out {name!r}: every value is rare.")
        parts = [*numbers.values(), *(part for days in dates.values() for part in date_parts(days))]
        orders = {name: typed.date_orders[name] for name in dates}
        return Features(list(numbers), orders, categories, Scaling.fit(parts, weights))

    @property
    def names(self) -> list[str]:
        """The columns that are used."""
        return [*self.numbers, *self.dates, *self.categories]

    @property
    def input_names(self) -> list[str]:
        """What each of the network's inputs stands for."""
        waves = [f"{wave} of {unit}" for unit in ("year", "week", "day") for wave in ("sin", "cos")]
        scaled = self.numbers + [f"{n}: {part}" for n in self.dates for part in ["days", *waves]]
        flags = [f"{n} is a gap" for n, on in zip(scaled, self.scaling.flagged, strict=True) if on]
        hot = [f"{name} = {level}" for name, known in self.categories.items() for level in known]
        return scaled + flags + hot

    @property
    def sources(self) -> np.ndarray:
        """For each of the network's inputs, the place in `names` of its column."""
        counts = [1] * len(self.numbers) + [1 + 2 * len(DATE_PERIODS)] * len(self.dates)
        scaled = np.repeat(np.arange(len(counts)), counts)
        levels = [len(known) for known in self.categories.values()]
        hot = len(counts) + np.repeat(np.arange(len(levels)), levels)
        return np.concatenate([scaled, scaled[self.scaling.flagged], hot])

    @property
    def width(self) -> int:
        """How many inputs the network gets. With no usable column it gets one, which is 0."""
        return max(self.scaling.width + sum(map(len, self.categories.values())), 1)

    def read(self, table: Table, date_order: str | None = None) -> Table:
        """The columns that are used, found by name and read as they were in training."""
        if lacking := [n for n in self.names if n not in table.columns and len(table.like(n)) != 1]:
            raise InputError(
                f"The data lacks columns that the model uses: {', '.join(map(repr, lacking))}. "
                f"It has: {', '.join(map(repr, list(table.columns)[:30]))}."
            )
        found = {name: table.columns[table.find(name)] for name in self.names}
        columns: dict[str, Any] = {n: as_numbers(table, n, found[n]) for n in self.numbers}
        columns |= {
            n: as_days(table, n, found[n], date_order or o)[0] for n, o in self.dates.items()
        }
        return table.holding(columns | {n: as_categories(found[n]) for n in self.categories})

    def unseen(self, table: Table) -> dict[str, int]:
        """For each column of categories, how many rows have one without an input of its own."""
        columns: dict[str, Any] = table.columns
        return {
            name: int(columns[name].counts() @ np.isin(columns[name].levels, known, invert=True))
            for name, known in self.categories.items()
        }

    def encode(self, table: Table) -> np.ndarray:
        """The inputs for a table that has been through `read` or `interpret`."""
        columns: dict[str, Any] = table.columns
        parts = [columns[name] for name in self.numbers]
        parts += [part for name in self.dates for part in date_parts(columns[name])]
        check_memory(4.0 * table.rows * self.width, "Encoding this table", table.rows, "rows")
        inputs = np.zeros((table.rows, self.width), np.float32)
        step = _BLOCK_CELLS // max(len(parts), 1) + 1

        def scale(start: int) -> None:
            rows = slice(start, start + step)
            self.scaling(np.array([part[rows] for part in parts]).T, inputs[rows])

        on_all_cores(scale, range(0, table.rows if parts else 0, step), inputs.size)
        first = self.scaling.width
        for name, levels in self.categories.items():
            position = {level: first + i for i, level in enumerate(levels)}
            hot = np.array([position.get(x, -1) for x in columns[name].levels], int)
            hot = hot[columns[name].codes]
            inputs[np.flatnonzero(hot >= 0), hot[hot >= 0]] = 1
            first += len(levels)
        return inputs


def date_parts(days: np.ndarray) -> list[np.ndarray]:
    """Time itself, and the sine and cosine of its place in the year, the week and the day."""
    angles = [2 * np.pi * (days % period / period) for period in DATE_PERIODS]
    return [days, *(wave(angle).round(6) for angle in angles for wave in (np.sin, np.cos))]


def _constant(column: np.ndarray | Text) -> bool:
    if isinstance(column, Text):
        return bool(np.count_nonzero(column.counts()) < 2)
    return bool(np.isnan(column).all() or column.min() == column.max())


def _common(column: Text) -> list[str]:
    """The categories that get an input of their own."""
    counts = column.counts()
    least = 1 if np.count_nonzero(counts) <= _FEW_CATEGORIES else _RARE
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    return [column.levels[i] for i in sorted(commonest) if counts[i] >= least]
