"""The file of `--costs`: a row for each true class, and a column for each predicted one."""

import numpy as np

from polytrain.cli.source import Source
from polytrain.core.errors import InputError
from polytrain.data.labels import class_numbers
from polytrain.data.numbers import as_numbers
from polytrain.data.table import Text, as_text
from polytrain.data.targets import Classes


def read_costs(source: Source, target: Classes) -> list[list[float]]:
    """The matrix, with its rows and columns in the order of the target's labels."""
    labels = Text.of(target.labels.tolist()).levels
    table = source.read(labels, [])
    corner, *names = table.columns

    def positions(text: Text, what: str) -> np.ndarray:
        found = class_numbers(text, target)[0]
        if sorted(found) != list(range(len(labels))):
            given = [text.levels[code] for code in text.codes[:20]]
            raise InputError(
                f"{source.path} must have a {what} for each of the classes {labels[:20]}, and it "
                f"has {given}. Its header is a title and then the predicted classes; each row is "
                "a true class and then its costs."
            )
        return np.argsort(found)

    across = positions(Text.of(names), "column")
    down = positions(as_text(table.columns[corner]), "row")
    columns = [as_numbers(table, name, table.columns[name]) for name in names]
    for name, column in zip(names, columns, strict=True):
        if not np.isfinite(column).all():
            raise table.cell_error(name, np.isfinite(column).argmin(), "a cost must be a number.")
    return np.column_stack(columns)[np.ix_(down, across)].tolist()
