"""`polytrain predict` and `polytrain evaluate`."""

import collections
import contextlib
import csv
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from polytrain.cli.cache import use_compilation_cache
from polytrain.cli.folder import model_path, refuse_to_replace
from polytrain.cli.source import Source, unseen_notes
from polytrain.cli.terminal import printable, say, say_json, say_table, tell, tell_notes
from polytrain.core.errors import InputError
from polytrain.data.numbers import is_number
from polytrain.data.targets import Classes, Target
from polytrain.estimators import model_file
from polytrain.estimators.pipeline import Pipeline
from polytrain.report.scores import score, score_rows
from polytrain.storage.atomic import replacing

__all__ = ["Source", "evaluate", "predict"]


def predict(
    model: Path, source: Source, out: Path | None, coverage: float | None, as_json: bool
) -> None:
    pipeline, widths = _load(model), None
    if coverage is not None:
        if isinstance(pipeline.target, Classes):
            raise InputError("--interval is for regression. Classes come with their probabilities.")
        widths = pipeline.target.half_widths(coverage)
    out = None if str(out) in ("-", "/dev/stdout") else out
    if out and out.suffix.lower() in (".xlsx", ".parquet", ".json", ".jsonl", ".tsv", ".gz"):
        raise InputError(f"Predictions are written as CSV. Name the file {out.stem}.csv.")
    refuse_to_replace(out, [model_path(model), Path(source.path)])
    blocks = _predictions(pipeline, source, widths)
    if as_json and not out:
        every = list(blocks)
        say_json({name: [x for block in every for x in block[name].tolist()] for name in every[0]})
        return
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(replacing(out)) if out else None
        file = stack.enter_context(path.open("w", encoding="utf-8")) if path else sys.stdout
        rows = _write_csv(blocks, file)
    if as_json:
        say_json({"rows": rows, "out": str(out)})
    elif out:
        tell(f"Wrote {rows:,} predictions to {out}.")


def evaluate(
    model: Path, source: Source, names: list[str] | None, weight: str | None, as_json: bool
) -> None:
    pipeline = _load(model)
    if names and len(names) != len(pipeline.target.names):
        raise InputError(f"Give one --target for each of the model's: {pipeline.target.names}.")
    target = dataclasses.replace(pipeline.target, names=names or pipeline.target.names)
    notes: list[str] = []
    test = source.examples(pipeline.features, target, weight, notes)
    predicted = pipeline.predict_read(test.inputs.table)
    scores = score(target, predicted, test.truth, test.weights, pipeline.run)
    tell_notes(notes)
    if as_json:
        say_json({"task": target.task, "rows": len(test), "test": scores, "notes": notes})
    else:
        say(f"Scores on {len(test):,} rows:")
        say_table(score_rows({"test": scores}, "network"))


def _load(model: Path) -> Pipeline:
    use_compilation_cache()
    return model_file.load(model_path(model))


def _predictions(
    pipeline: Pipeline, source: Source, widths: np.ndarray | None
) -> Iterator[dict[str, np.ndarray]]:
    unseen: collections.Counter[str] = collections.Counter()
    for block in source.blocks(pipeline.features):
        unseen.update(pipeline.features.unseen(block))
        yield _columns(pipeline.target, pipeline.predict_read(block), widths)
    tell_notes(unseen_notes(unseen))


def _columns(
    target: Target, predicted: np.ndarray, widths: np.ndarray | None
) -> dict[str, np.ndarray]:
    if isinstance(target, Classes):
        names = [f"probability_{label}" for label in target.labels]
        likeliest = {"prediction": target.labels[predicted.argmax(axis=1)]}
        return likeliest | dict(zip(names, predicted.T, strict=True))
    parts = {"prediction": predicted}
    parts |= {} if widths is None else {"lower": predicted - widths, "upper": predicted + widths}
    ends = [f"_{name}" for name in target.names] if target.outputs > 1 else [""]
    return {
        part + end: values[:, i] for i, end in enumerate(ends) for part, values in parts.items()
    }


def _write_csv(blocks: Iterator[dict[str, np.ndarray]], file: IO[str]) -> int:
    writer, rows = csv.writer(file, lineterminator="\n"), 0
    shown = printable if file.isatty() else str

    def cells(column: np.ndarray) -> list[Any]:
        values = column.tolist()
        if column.dtype.kind not in "OU":
            return values
        safe = {label: shown(_inert(str(label))) for label in set(values)}
        return [safe[label] for label in values]

    for number, block in enumerate(blocks):
        if not number:
            writer.writerow(map(shown, block))
        columns = [cells(column) for column in block.values()]
        writer.writerows(zip(*columns, strict=True))
        rows += len(columns[0])
    return rows


def _inert(label: str) -> str:
    """A label that a spreadsheet would run as a formula gets an apostrophe, and so stays text."""
    risky = len(label) > 1 and label.lstrip(" ")[:1] in tuple("=+-@\t\r") and not is_number(label)
    return f"'{label}" if risky else label
