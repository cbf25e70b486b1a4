"""Spreadsheets, which go on through the CSV reader so that titles and gaps are treated alike."""

import csv
import io
from pathlib import Path
from typing import IO, Any

from polytrain.core.errors import InputError, unknown
from polytrain.data.files.hints import Hints
from polytrain.data.table import spell


def as_csv(path: Path, hints: Hints) -> IO[str]:
    """The named sheet or, failing that, the largest with the most of the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if hints.sheet is not None and hints.sheet not in book.sheet_names:
            raise unknown("sheet", hints.sheet, book.sheet_names)
        sheets = map(book.get_sheet_by_name, [hints.sheet] if hints.sheet else book.sheet_names)
        sheet = max(sheets, key=lambda each: _merit(each, hints))
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"it is not a whole spreadsheet ({error}). Unpack it, if it is a zip."
        ) from error
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(x, hints) for x in row] for row in rows)
    text.seek(0)
    return text


def _merit(sheet: Any, hints: Hints) -> tuple[int, int]:
    return max(map(hints.matches, sheet.to_python(nrows=50)), default=0), sheet.height * sheet.width


def _cell(value: Any, hints: Hints) -> str:
    """A true number is written with the mark that it will be read with."""
    return spell(value).replace(".", hints.decimal or ".") if type(value) is float else spell(value)
