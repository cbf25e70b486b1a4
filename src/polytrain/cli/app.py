"""The commands and their options."""

import enum
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer
from typer import Argument, Option

from polytrain import __version__
from polytrain.cli.terminal import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Task = enum.StrEnum("Task", ["classification", "regression"])
Mark = enum.StrEnum("Mark", ["point", "comma"])
Order = enum.StrEnum("Order", ["dmy", "mdy", "ymd"])
Moves = enum.StrEnum("Moves", ["2-opt", "or-opt", "3-opt", "none"])
Kind = enum.StrEnum("Kind", ["models", "trainers", "searchers", "objectives"])


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="A CSV, TSV, Parquet, JSON Lines, xlsx, npz or .mat file; - is stdin."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .ptm file, or a folder from fit.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Decimal = Annotated[Mark | None, Option(help="The decimal mark, where it is ambiguous.")]
Dates = Annotated[Order | None, Option(help="The order in dates, where it is ambiguous.")]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.")]
Weight = Annotated[str | None, _option("COL", "A column of weights for the rows.")]


def _version(wanted: bool) -> None:
    if wanted:
        say(f"polytrain {__version__}")
        raise typer.Exit


@app.callback()
def polytrain(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Train any neural network with any algorithm. Start with: polytrain demo"""


@app.command()
def fit(
    data: Data,
    target: Annotated[list[str], _option("COL", "The column to predict. Repeat it for several.")],
    model: Annotated[str, _option("NAME", "See: polytrain list models")] = "auto",
    hidden: Annotated[str | None, _option("64,64", "Widths of the hidden layers.")] = None,
    trainer: Annotated[str, _option("NAME", "See: polytrain list trainers")] = "auto",
    objective: Annotated[str, _option("NAME", "See: polytrain list objectives")] = "auto",
    costs: Annotated[
        str | None, _option("FILE", "Minimise these costs: true classes down, predicted across.")
    ] = None,
    task: Annotated[Task | None, Option(help="Inferred from the target if not given.")] = None,
    max_steps: Annotated[int | None, _option("N", "Most updates or generations.")] = None,
    time_limit: Annotated[float | None, _option("SECONDS", "Most time to train for.")] = None,
    settings: Annotated[
        list[str] | None,
        _option("NAME=VALUE", "A setting, such as population=200 or dropout=0.1.", "--set"),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Decides splits and training.")] = 0,
    drop: Annotated[list[str] | None, _option("COL", "A column to leave out.")] = None,
    categorical: Annotated[list[str] | None, _option("COL", "A column of categories.")] = None,
    weight: Weight = None,
    test: Annotated[
        str | None, _option("FILE", "Test on this file, and train on all DATA.")
    ] = None,
    test_fraction: Annotated[float, Option(metavar="SHARE", help="Rows held out.")] = 0.2,
    group: Annotated[str | None, _option("COL", "Keep rows of one group together.")] = None,
    time: Annotated[str | None, _option("COL", "Hold out the latest rows by this column.")] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="a and A differ; NA is a label.")
    ] = False,
    out: Annotated[Path | None, _option("DIR", "By default, a new polytrain-run folder.")] = None,
    checkpoint_every: Annotated[float, Option(metavar="SECONDS", help="Time between saves.")] = 60,
    resume: Annotated[bool, Option("--resume", help="Carry on the run in DIR.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in DIR.")] = False,
    as_json: Json = False,
) -> None:
    """Fit a network to a table, and write the model and a report."""
    options = dict(locals())
    from polytrain.cli import fitting

    fitting.fit(fitting.FitOptions(**options))


@app.command()
def predict(
    model: ModelFile,
    data: Data,
    out: Annotated[Path | None, _option("FILE.csv", "By default, standard output.")] = None,
    interval: Annotated[
        float | None, _option("SHARE", "Add bounds that hold this share of true values, as 0.9.")
    ] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Write one prediction for each row of a table."""
    from polytrain.cli import applying

    applying.predict(model, applying.Source(data, decimal, dates, sheet), out, interval, as_json)


@app.command()
def evaluate(
    model: ModelFile,
    data: Data,
    target: Annotated[
        list[str] | None, _option("COL", "The target's column, if it has another name here.")
    ] = None,
    weight: Weight = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that has the target."""
    from polytrain.cli import applying

    applying.evaluate(model, applying.Source(data, decimal, dates, sheet), target, weight, as_json)


@app.command()
def export(
    model: ModelFile,
    onnx: Annotated[Path | None, _option("FILE", "An ONNX graph.")] = None,
    numpy: Annotated[Path | None, _option("FILE.py", "A function that needs only NumPy.")] = None,
    arrays: Annotated[Path | None, _option("FILE.npz", "The weights and the scaling.")] = None,
    as_json: Json = False,
) -> None:
    """Write a model in a form that runs without polytrain."""
    from polytrain.cli import exporting

    exporting.write(model, {"onnx": onnx, "numpy": numpy, "arrays": arrays}, as_json)


@app.command()
def tsp(
    file: Annotated[
        str, Argument(metavar="FILE", help="A TSPLIB file, or a table of points; - is stdin.")
    ],
    time_limit: Annotated[float | None, _option("SECONDS", "Most time to take in all.")] = None,
    budget: Annotated[int | None, _option("N", "Most tours to score.")] = None,
    searcher: Annotated[str, _option("NAME", "See: polytrain list searchers")] = "auto",
    settings: Annotated[
        list[str] | None, _option("NAME=VALUE", "A setting, such as crossover=pmx.", "--set")
    ] = None,
    moves: Annotated[Moves, Option(help="The local search on each tour.")] = Moves["3-opt"],
    columns: Annotated[str | None, _option("X,Y", "The table's columns of coordinates.")] = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Decides the search.")] = 0,
    plot: Annotated[
        Path | None, _option("FILE", "An SVG, PNG or PDF. By default, a new NAME-tour.svg.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find a short round trip through cities, and draw it."""
    options: dict[str, Any] = dict(locals(), began=perf_counter())
    from polytrain.cli import touring

    touring.solve(touring.TourOptions(**options))


@app.command("list")
def list_names(
    kind: Annotated[Kind | None, Argument(help="By default, all of them.")] = None,
    as_json: Json = False,
) -> None:
    """List the models, trainers, searchers and objectives."""
    from polytrain.cli import listing

    listing.show(kind, as_json)


@app.command()
def demo(
    out: Annotated[Path | None, _option("DIR", "By default, a new polytrain-demo folder.")] = None,
    as_json: Json = False,
) -> None:
    """Run fit on a table of handwritten digits."""
    from polytrain.cli import digits

    digits.demo(out, as_json)
