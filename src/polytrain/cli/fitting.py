"""`polytrain fit`."""

import dataclasses
import hashlib
import shlex
from pathlib import Path
from typing import Any

import typer

from polytrain.cli.cache import use_compilation_cache
from polytrain.cli.costs import read_costs
from polytrain.cli.folder import Folder
from polytrain.cli.options import FitOptions
from polytrain.cli.preparing import Prepared, prepare
from polytrain.cli.source import Source
from polytrain.cli.terminal import say, say_json, say_table, tell, tell_notes
from polytrain.core.errors import DivergedError, InputError
from polytrain.data.examples import Examples
from polytrain.data.features import Features
from polytrain.data.table import Text
from polytrain.data.targets import Classes
from polytrain.estimators import fitting, model_file
from polytrain.estimators.pipeline import Pipeline
from polytrain.estimators.recipe import Recipe
from polytrain.loop.status import STOP_REASONS
from polytrain.report.baselines import predict_baselines
from polytrain.report.findings import examined
from polytrain.report.scores import score, score_rows
from polytrain.report.words import describe_network
from polytrain.storage.trees import digest

__all__ = ["FitOptions", "fit"]


def fit(options: FitOptions) -> None:
    use_compilation_cache()
    recipe = options.recipe()
    folder = Folder(options.out, "polytrain-run", options.resume, options.overwrite)
    try:
        prepared = prepare(options, recipe.task())
        if options.costs and isinstance(classes := prepared.training.target, Classes):
            recipe.costs = read_costs(Source(options.costs, options.decimal), classes)
        metrics = folder.finished() if options.resume else None
        fingerprint = _fingerprint(prepared, recipe, options.test)
        if metrics is None:
            pipeline, test = _train(options, recipe, prepared, folder)
            metrics = _report(options, prepared, pipeline, test, fingerprint, folder)
        elif metrics["fingerprint"] != fingerprint:
            raise InputError(
                f"{folder.path} holds a finished run with other data or settings. Choose another "
                "--out, or pass --overwrite in place of --resume."
            )
        else:
            tell("This run had already finished.")
    finally:
        folder.tidy()
    say_json(metrics) if options.as_json else _summarise(metrics, folder)
    if metrics["stop_reason"] == "interrupted":
        raise typer.Exit(130)


def _train(
    options: FitOptions, recipe: Recipe, prepared: Prepared, folder: Folder
) -> tuple[Pipeline, Examples]:
    target, tests = prepared.training.target, [prepared.test] if prepared.test else []

    def announce(run: dict[str, Any], features: Features) -> None:
        if options.test:  # read before training, so that a fault in it costs no time
            source = options.source(options.test)
            tests.append(source.examples(features, target, None, run["notes"]))
        classes = f" with {target.outputs} classes" if isinstance(target, Classes) else ""
        counts = {"numeric": features.numbers, "date": features.dates, "text": features.categories}
        tell(f"Task: {target.task}{classes}, because {prepared.task_reason}.")
        rows = run["rows"] | {"test": len(tests[0])}
        each = " for each member" * (run["network"]["name"] == "ensemble")
        tell(f"Rows{each}: " + ", ".join(f"{count:,} {part}" for part, count in rows.items()) + ".")
        tell("Columns: " + ", ".join(f"{len(x):,} {k}" for k, x in counts.items() if x) + ".")
        tell_notes(run["notes"])
        tell(f"Training {describe_network(run['network'], run['weights'])}, by {run['trainer']}.")
        if run["choice"]:
            tell(run["choice"])
        if options.overwrite:
            folder.checkpoint.unlink(missing_ok=True)

    keeping: dict = {"checkpoint_every": options.checkpoint_every, "resume": options.resume}
    try:
        rows, columns = prepared.training, prepared.columns
        pipeline = fitting.fit(
            rows, columns, recipe, announce=announce, checkpoint=folder.checkpoint, **keeping
        )
    except DivergedError as error:
        raise _explained(error, folder) from error
    return pipeline, tests[0]


def _explained(error: DivergedError, folder: Folder) -> DivergedError:
    """Keep what was learned before the divergence, and clear the way for another try."""
    message = str(error).replace("learning_rate", "rate, as in --set learning_rate=0.001")
    if error.result is not None:
        kept = folder.path / "before-divergence.ptm"
        model_file.save(error.result, kept)
        message += f" The best model until then is in {kept}."
    folder.checkpoint.unlink(missing_ok=True)
    return DivergedError(message)


def _report(
    options: FitOptions,
    prepared: Prepared,
    pipeline: Pipeline,
    test: Examples,
    fingerprint: str,
    folder: Folder,
) -> dict[str, Any]:
    from polytrain.report.page import render

    target, training, encode = pipeline.target, prepared.training, pipeline.features.encode
    inputs = encode(test.inputs.table)
    predicted = pipeline.from_inputs(inputs)
    known = encode(training.inputs.table), training.truth, training.weights
    baselines = predict_baselines(training.target, *known, inputs)
    truth = test.truth, test.weights, pipeline.run
    metrics = {
        "data": Path(options.data).name if options.data != "-" else "standard input",
        "target": target.names,
        "task": target.task,
        "task_reason": prepared.task_reason,
        "model": pipeline.network["name"],
        "network": pipeline.network,
        **pipeline.run,
        "rows": pipeline.run["rows"] | {"test": len(test)},
        "seed": options.seed,
        "test": score(target, predicted, *truth),
        "baselines": {k: score(target, x, *truth, calibrated=True) for k, x in baselines.items()},
        **examined(pipeline, inputs, predicted, test),
        "fingerprint": fingerprint,
    }
    folder.write(pipeline, render(pipeline, metrics, predicted, test.truth), metrics)
    return metrics


def _fingerprint(prepared: Prepared, recipe: Recipe, test: str | None) -> str:
    """Tells whether a finished run is the one that `--resume` asks for."""
    rows, target = prepared.training, prepared.training.target
    columns = {
        k: vars(x) if isinstance(x, Text) else x for k, x in rows.inputs.table.columns.items()
    }
    labels = target.labels.tolist() if isinstance(target, Classes) else None
    learned = columns, target.names, labels, rows.truth, rows.weights, dataclasses.asdict(recipe)
    if not (test and Path(test).is_file()):
        return digest((learned, test))
    with Path(test).open("rb") as file:
        return digest((learned, hashlib.file_digest(file, "sha256").hexdigest()))


def _summarise(metrics: dict[str, Any], folder: Folder) -> None:
    reason = STOP_REASONS[metrics["stop_reason"]]
    say(f"Stopped after {metrics['steps']:,} steps and {metrics['seconds']:.1f} s: {reason}.")
    say()
    say(f"Scores on {metrics['rows']['test']:,} held-out rows:")
    say_table(score_rows(metrics, "network"))
    say()
    for found in metrics.get("diagnoses", ()):
        say(f"Diagnosis: {found['name']}. {found['evidence']} {found['remedy']}")
    if not all(row["holds"] for row in metrics.get("intervals", ())):
        say("The prediction intervals are too narrow for these rows. The report has the figures.")
    say(f"Report: {folder.report}")
    say(f"Next: polytrain predict {shlex.quote(str(folder.model))} NEW.csv --out predictions.csv")
    if metrics["stop_reason"] == "interrupted":
        say(f"To carry on, run the same fit with: --out {shlex.quote(str(folder.path))} --resume")
