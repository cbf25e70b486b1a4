"""Spreadsheets, which go on through the CSV reader so that titles and gaps are treated alike."""

import csv
import io
from pathlib import Path
from typing import IO

from polytrain.core.errors import InputError, unknown
from polytrain.data.files.hints import Hints
from polytrain.data.table import spell


def as_csv(path: Path, hints: Hints) -> IO[str]:
    """The named sheet or, failing that, the first with the most of the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if hints.sheet is not None and hints.sheet not in book.sheet_names:
            raise unknown("sheet", hints.sheet, book.sheet_names)
        sheets = map(book.get_sheet_by_name, [hints.sheet] if hints.sheet else book.sheet_names)
        sheet = max(
            sheets, key=lambda s: max(map(hints.matches, s.to_python(nrows=50)), default=-1)
        )
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"it is not a whole spreadsheet ({error}). Unpack it, if it is a zip."
        ) from error
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spell, row) for row in rows)
    text.seek(0)
    return text
