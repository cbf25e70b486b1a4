"""What the caller knows about a file before it is read."""

import dataclasses
from collections.abc import Iterable, Sequence

from polytrain.data.table import fold


@dataclasses.dataclass(frozen=True)
class Hints:
    expected: Sequence[str] = ()  # column names, which mark the header row and the right sheet
    text: Sequence[str] = ()  # columns to keep as written, even if they look like numbers
    decimal: str | None = None  # "." or ","
    sheet: str | None = None

    def matches(self, cells: Iterable[object]) -> int:
        """How many of the expected names are among these cells."""
        return len({fold(str(cell)) for cell in cells} & set(map(fold, self.expected)))

    def keeps_text(self, name: str) -> bool:
        return fold(name) in map(fold, self.text)
