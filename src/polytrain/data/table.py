"""A table in memory: named columns of numbers, dates or text."""

import collections
import dataclasses
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from polytrain.core.errors import InputError, unknown


@dataclasses.dataclass(frozen=True)
class Text:
    """A column of strings, each held once. A gap is the empty string."""

    codes: np.ndarray
    levels: list[str]
    categorical: bool = False  # declared to be categories, whatever the strings look like

    @staticmethod
    def of(values: Iterable[Any], categorical: bool = False) -> "Text":
        """From strings, or from any values that `spell` can write."""
        seen: dict[Any, int] = collections.defaultdict()
        seen.default_factory = seen.__len__  # type: ignore[attr-defined]
        codes = np.fromiter(map(seen.__getitem__, values), np.int32)
        return Text(codes, [spell(value) for value in seen], categorical)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Text":
        return dataclasses.replace(self, codes=self.codes[rows])

    def merged(self, key: Callable[[str], str]) -> "Text":
        """The column with each level replaced by its key. Levels are sorted."""
        keys = [key(level) for level in self.levels]
        position = {level: i for i, level in enumerate(sorted(set(keys)))}
        codes = np.array([position[k] for k in keys], np.int32)[self.codes]
        return dataclasses.replace(self, codes=codes, levels=list(position))

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.levels))


Column = np.ndarray | Text
"""An array is float64 with NaN for gaps, or datetime64 with NaT."""


def spell(value: Any) -> str:
    """A value as a cell would hold it. Whole numbers have no point, and gaps are empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_text(column: Column) -> Text:
    return (
        column
        if isinstance(column, Text)
        else Text.of(np.ma.array(column, mask=np.isnan(column)).tolist())
    )


def fold(text: str) -> str:
    """What is left of a name or a value when case, spacing and typography are ignored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").split())


def _row(row: int) -> str:
    return f"row {row} (counting from 0)"


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns of equal length."""

    columns: dict[str, Column]
    rows: int
    where: Callable[[int], str] = _row  # names a row in a message
    decimal: str | None = None  # the decimal mark that the rest of the source uses, if known
    source_rows: int = 0  # for a block of a file, about how many rows the whole file has

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        matches = [name] if name in self.columns else self.like(name)
        if len(matches) != 1:
            raise unknown("column", name, self.columns)
        return matches[0]

    def like(self, name: str) -> list[str]:
        """The names that differ from `name` only in case or spacing."""
        return [own for own in self.columns if fold(own) == fold(name)]

    def take(self, rows: np.ndarray) -> "Table":
        """The rows with these numbers."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, len(rows), lambda row: self.where(int(rows[row])), self.decimal)

    def without(self, names: Iterable[str]) -> "Table":
        gone = set(names)
        return self.holding({k: v for k, v in self.columns.items() if k not in gone})

    def holding(self, columns: dict[str, Column]) -> "Table":
        """The same rows, with other columns."""
        return dataclasses.replace(self, columns=columns)

    def cell_error(self, name: str, row: Any, problem: str) -> InputError:
        return InputError(f"In column {name!r}, {self.where(int(row))}: {problem}")


def stack(parts: Sequence[Column], decimal: str | None) -> Column:
    """Parts of one column, joined. Parts of different kinds become text, with this mark."""
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    texts = [as_text(part) for part in parts]
    for part, text in zip(parts, texts, strict=True):
        if part is not text and decimal == ",":
            text.levels[:] = [level.replace(".", ",") for level in text.levels]
    every = Text.of(level for text in texts for level in text.levels)
    starts = np.cumsum([0] + [len(text.levels) for text in texts])
    codes = [every.codes[start + text.codes] for start, text in zip(starts, texts, strict=False)]
    return Text(np.concatenate(codes), every.levels)
