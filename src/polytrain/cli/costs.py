"""The file of `--costs`: a row for each true class, and a column for each predicted one."""

import dataclasses

import numpy as np

from polytrain.cli.source import Source
from polytrain.core.errors import InputError
from polytrain.data.labels import class_numbers
from polytrain.data.numbers import as_numbers
from polytrain.data.table import Text, as_text, fold
from polytrain.data.targets import Classes


def read_costs(source: Source, target: Classes) -> list[list[float]]:
    """The matrix, with its rows and columns in the order of the target's labels.

    Rows and columns for anything else are ignored.
    """
    labels = Text.of(target.labels.tolist()).levels
    table = source.read([], [])  # the labels are no hint of the header: the rows hold them too

    def positions(text: Text) -> list[int] | None:
        """Where each class is among these cells, if each is there once."""
        found = class_numbers(text, target)[0].tolist()
        once = all(found.count(i) == 1 for i in range(len(labels)))
        return [found.index(i) for i in range(len(labels))] if once else None

    def layout(corner: str) -> tuple[list[int], list[str]] | None:
        names = [name for name in table.columns if name != corner]
        across = positions(Text.of(names)) if names else None
        down = across and positions(as_text(table.columns[corner]))
        return (down, [names[i] for i in across]) if down and across else None

    corner, found = next(((x, each) for x in table.columns if (each := layout(x))), ("", None))
    if not found or fold(corner).startswith("pred"):
        raise InputError(
            f"{source.path} must have one row for each true class, led by its label, and one "
            f"column for each predicted class. The classes are {labels[:20]}, so the header must "
            f"be like true,{labels[0]},{labels[1]}. It is {','.join(list(table.columns)[:20])}."
        )
    where = table.where
    table = dataclasses.replace(table, where=lambda row: f"{where(row)} of {source.path}")
    table = table.take(np.array(found[0]))
    columns = [as_numbers(table, name, table.columns[name]) for name in found[1]]
    for name, column in zip(found[1], columns, strict=True):
        if not np.isfinite(column).all():
            raise table.cell_error(name, np.isfinite(column).argmin(), "a cost must be a number.")
    return np.column_stack(columns).tolist()
