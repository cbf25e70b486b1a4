"""Printing. Results go to standard output, and everything else to standard error."""

import json
import sys
from typing import IO, Any


def printable(text: str) -> str:
    """Control characters from the user's data are to be shown, not obeyed."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(text: str = "", file: IO[str] | None = None) -> None:
    """Print one line."""
    file = file or sys.stdout
    encoding = getattr(file, "encoding", None) or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=file)


def tell(text: str) -> None:
    say(text, sys.stderr)


def tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def say_table(rows: list[list[str]], numbers: bool = True) -> None:
    """Columns in line: the first to the left, and numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.rjust(width) if numbers and i else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        say("  ".join(cells).rstrip())
