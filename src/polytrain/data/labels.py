"""Target columns as a file holds them: which task they pose, and their classes or values."""

import contextlib
from collections.abc import Callable

import numpy as np

from polytrain.core.errors import InputError
from polytrain.core.limits import MAX_CLASSES
from polytrain.data.kinds import category, numbers_or_text
from polytrain.data.numbers import GAPS, NUMBER_GAPS, as_numbers, is_number
from polytrain.data.table import Table, Text, as_text
from polytrain.data.targets import Classes, Target, Values

_MOST_NUMBERED_CLASSES = 20
_BOOLEANS = {"true": "1", "false": "0"}


def infer_task(table: Table, names: list[str]) -> tuple[str, str]:
    """The task, and the reason for it."""
    if len(names) > 1:
        return Values.task, "there are several targets"
    column = numbers_or_text(table, names[0], table.columns[names[0]], [])
    if isinstance(column, Text):
        return Classes.task, "the target is text"
    known = column[~np.isnan(column)]
    values = np.unique(known)
    few = len(values) <= min(_MOST_NUMBERED_CLASSES, len(known) / 5) and np.all(values % 1 == 0)
    if len(values) == 2:
        return Classes.task, "the target has two values"
    if few:
        return Classes.task, f"the target has only {len(values)} values, all whole numbers"
    return Values.task, f"the target is a number with {len(values):,} different values"


def find_classes(table: Table, name: str, exact: bool, notes: list[str]) -> Classes:
    """The classes in a column, each in its commonest spelling."""
    text = as_text(table.columns[name])
    key = str if exact else _key(text.levels)
    spellings: dict[str, list[str]] = {}
    counts = text.counts()
    for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spellings.setdefault(key(text.levels[i]), []).append(text.levels[i])
    spellings.pop("", None)
    if len(spellings) < 2:
        raise InputError(f"The target {name!r} has fewer than two classes: nothing can be learned.")
    if len(spellings) > min(MAX_CLASSES, max(table.rows / 2, _MOST_NUMBERED_CLASSES)):
        raise InputError(
            f"The target {name!r} has {len(spellings):,} different values in {table.rows:,} rows: "
            f"too many to be classes (the limit is half the rows, and {MAX_CLASSES:,}). Choose "
            "another --target or, if it holds numbers, --task regression."
        )
    if same := next((each for each in spellings.values() if len(set(each)) > 1), None):
        notes.append(
            f"Labels such as {same[0]!r} and {same[1]!r} are one class. If case tells classes "
            "apart, pass --exact-labels."
        )
    labels = _typed([spellings[k][0] for k in sorted(spellings)])
    return Classes([name], labels if labels.dtype == object else np.sort(labels))


def read_truth(table: Table, target: Target, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a target, and their class numbers or values.

    A label that `target` does not know has class number −1.
    """
    names = [table.find(name) for name in target.names]
    if isinstance(target, Values):
        truth = np.column_stack([as_numbers(table, name, table.columns[name]) for name in names])
        known = ~np.isnan(truth).any(axis=1)
    else:
        truth, known = _known_classes(as_text(table.columns[names[0]]), target, notes)
    if not known.any():
        raise InputError(f"No row has a value for the target {', '.join(map(repr, names))}.")
    if not known.all():
        first = table.where(int(known.argmin()))
        notes.append(f"Left out {np.sum(~known):,} rows without a target (first: {first}).")
    return np.flatnonzero(known), truth[known]


def class_numbers(text: Text, target: Classes) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's class, or −1, and whether the cell holds a label at all."""
    own = Text.of(target.labels.tolist()).levels
    key = _key(own) if len(set(map(_key(own), own)) - {""}) == len(own) else str
    position = {key(label): i for i, label in enumerate(own)}
    truth = np.array([position.get(key(level), -1) for level in text.levels])[text.codes]
    return truth, np.array([bool(key(level)) for level in text.levels])[text.codes]


def _known_classes(text: Text, target: Classes, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    truth, known = class_numbers(text, target)
    if (new := known & (truth < 0)).any():
        example = text.levels[text.codes[new.argmax()]]
        problem = (
            f"{new.sum():,} rows have a label that the model does not know, such as {example!r}"
        )
        if 2 * new.sum() > known.sum():
            own = Text.of(target.labels.tolist()).levels
            raise InputError(f"{problem}. Spell the labels as in training: {own[:20]}.")
        notes.append(f"{problem}. They count as mistakes.")
    return truth, known


def _key(labels: list[str]) -> Callable[[str], str]:
    """What identifies a label. A closing full stop does not: some files end each line with one."""
    words = [label for label in labels if label.lower() not in NUMBER_GAPS]
    gaps = NUMBER_GAPS if len(words) > 1 and all(map(is_number, words)) else GAPS

    def key(label: str) -> str:
        bare = label.rstrip(".") or label
        return "" if label.lower() in gaps else _BOOLEANS.get(bare.lower(), category(bare))

    return key


def _typed(labels: list[str]) -> np.ndarray:
    """Booleans or numbers, if the labels are written exactly as Python writes those."""
    if set(labels) == {"False", "True"}:
        return np.array([False, True])
    for kind in (np.int64, np.float64):
        with contextlib.suppress(ValueError, OverflowError):
            if all(str(kind(label)) == label for label in labels):
                return np.array([kind(label) for label in labels])
    return np.array(labels, object)
