"""From the options of `fit` and a file to training and test examples."""

import dataclasses

import numpy as np

from polytrain.cli.options import FitOptions
from polytrain.cli.source import columns_named, refuse_overlap, row_weights, with_parts
from polytrain.core.errors import InputError
from polytrain.data import labels
from polytrain.data.examples import Examples
from polytrain.data.kinds import as_categories, interpret, read_column
from polytrain.data.leaks import find_leaks
from polytrain.data.table import Table, Text, as_text
from polytrain.data.targets import Classes, Target, Values

_FEWEST_ROWS = 5


@dataclasses.dataclass(frozen=True)
class Prepared:
    training: Examples
    test: Examples | None  # None when it is to come from another file
    columns: list[str]
    task_reason: str


def prepare(options: FitOptions, implied_task: str | None) -> Prepared:
    """Read the data, give each column its role, and hold the test rows out."""
    named = [*options.target, options.group, *(options.categorical or ())]
    expected = with_parts([*named, options.weight, options.time, *(options.drop or ())])
    table = options.source(options.data).read(expected, with_parts(named))
    roles = {
        "--target": columns_named(table, options.target),
        "--drop": columns_named(table, options.drop),
        "--weight": [table.find(options.weight)] if options.weight else [],
    }
    refuse_overlap(roles)
    notes: list[str] = []
    target, reason = _target(table, roles["--target"], options, implied_task, notes)
    rows, truth = labels.read_truth(table, target, notes)
    table = table.take(rows) if len(rows) < table.rows else table
    group = [table.find(options.group)] if options.group else []
    inputs = table.without([*group, *(name for names in roles.values() for name in names)])
    for name in set(columns_named(table, options.categorical)) & set(inputs.columns):
        inputs.columns[name] = dataclasses.replace(as_text(inputs.columns[name]), categorical=True)
    typed = interpret(inputs, options.dates)
    typed.notes[:0] = notes
    if not typed.table.columns:
        raise InputError(" ".join(["No column is left to predict from.", *typed.notes]))
    examples = Examples(
        typed,
        target,
        truth,
        row_weights(table, options.weight),
        groups=as_categories(table.columns[group[0]]).codes if group else None,
        times=_times(table, table.find(options.time), options.dates) if options.time else None,
    )
    if _ends_in_totals(examples):
        typed.notes.append(f"Left out {table.where(table.rows - 1)}: it holds the columns' totals.")
        examples = examples.take(np.arange(len(examples) - 1))
    training, test = (examples, None) if options.test else _hold_out(examples, options)
    typed.notes.extend(
        f"{name!r} alone gives the target away. If it will not be known when you predict, these "
        f"scores are too good: leave it out with --drop."
        for name in find_leaks(training)
    )
    return Prepared(training, test, list(inputs.columns), reason)


def _target(
    table: Table, names: list[str], options: FitOptions, implied: str | None, notes: list[str]
) -> tuple[Target, str]:
    if options.task:
        task, reason = options.task, "--task says so"
    elif implied:
        task, reason = implied, f"the objective is {'cost' if options.costs else options.objective}"
    else:
        task, reason = labels.infer_task(table, names)
    if task == Values.task:
        return Values(names, flat=len(names) == 1), reason
    if len(names) > 1:
        raise InputError("Classification takes one --target. Fit a model for each.")
    target: Classes = labels.find_classes(table, names[0], options.exact_labels, notes)
    return target, reason


def _ends_in_totals(examples: Examples) -> bool:
    columns = [x for x in examples.inputs.table.columns.values() if not isinstance(x, Text)]
    columns += list(examples.truth.T) if isinstance(examples.target, Values) else []
    summed = [
        x[-1] and np.isclose(np.nansum(x[:-1]), x[-1], 1e-4, 0) and x[-1] not in x[:-1]
        for x in columns
    ]
    return len(examples) > _FEWEST_ROWS and 2 * sum(map(bool, summed)) > len(columns)


def _times(table: Table, name: str, date_order: str | None) -> np.ndarray:
    times = read_column(table, name, date_order, {}, [])
    if isinstance(times, Text):
        raise InputError(f"--time needs a column of dates or numbers, and {name!r} holds text.")
    if np.isnan(times).any():
        raise table.cell_error(name, np.isnan(times).argmax(), "a split by time needs every time.")
    return times


def _hold_out(examples: Examples, options: FitOptions) -> tuple[Examples, Examples]:
    training, test = examples.divide(options.test_fraction, (options.seed, 0))
    if len(examples) < _FEWEST_ROWS or not test.weights.any():
        unit = "groups" if options.group else "times" if options.time else "different rows"
        raise InputError(
            f"There are too few {unit} to hold any out for testing. Give more data, a larger "
            "--test-fraction, or a --test file."
        )
    return training, test
