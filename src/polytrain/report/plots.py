"""The report's figures, each as an SVG image in a data URL, and the picture of a tour."""

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from polytrain.core.seeds import generator

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#777777"
_POINTS = 1500
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a column's name is text, whatever dollar signs it has
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "legend.frameon": False,
}


def learning_curves(history: dict[str, np.ndarray], best_step: int | None, objective: str) -> str:
    def draw(axes: Any) -> None:
        steps, marker = history["step"], "." if len(history["step"]) < 30 else ""
        axes.plot(steps, history["loss"], color=_BLUE, marker=marker, label="training")
        if np.isfinite(history["validation"]).any():
            axes.plot(
                steps, history["validation"], color=_ORANGE, marker=marker, label="validation"
            )
        if best_step:
            axes.axvline(best_step, color=_GREY, linestyle=":", label="model kept")
        losses = np.concatenate([history["loss"], history["validation"]])
        losses = losses[np.isfinite(losses)]
        if len(losses) and losses.min() > 0 and losses.max() > 10 * losses.min():
            axes.set_yscale("log")
            wide = losses.max() > 1000 * losses.min()
            axes.yaxis.set(
                major_locator=LogLocator(subs=(1,) if wide else (1, 2, 5)),
                major_formatter="{x:g}",
                minor_locator=NullLocator(),
            )
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set(xlabel="step", ylabel=objective)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)

    return _image(draw)


def predicted_against_true(predicted: np.ndarray, truth: np.ndarray, name: str) -> str:
    def draw(axes: Any) -> None:
        _scatter(axes, truth, predicted)
        axes.plot(*2 * [[truth.min(), truth.max()]], color=_GREY, linewidth=1)
        axes.set(xlabel=f"true {name[:40]}", ylabel="predicted")

    return _image(draw)


def residuals(predicted: np.ndarray, truth: np.ndarray, name: str) -> str:
    def draw(axes: Any) -> None:
        _scatter(axes, predicted, truth - predicted)
        axes.axhline(0, color=_GREY, linewidth=1)
        axes.set(xlabel=f"predicted {name[:40]}", ylabel="residual (true − predicted)")

    return _image(draw)


def reliability(bins: dict[str, Any], what: str) -> str:
    """Each bar is the 95% range of what chance alone would give, were the probabilities right."""
    predicted, observed, rows = bins["predicted"], bins["observed"], bins["rows"]

    def draw(axes: Any) -> None:
        draws = generator().binomial(rows, np.clip(predicted, 0, 1), (2000, len(rows))) / rows
        axes.vlines(
            predicted,
            *np.quantile(draws, [0.025, 0.975], 0),
            color="#c9cfd8",
            linewidth=5,
            label="chance",
        )
        axes.axline((0.5, 0.5), slope=1, color=_GREY, linewidth=1)
        axes.plot(predicted, observed, "o", color=_BLUE, label="test rows")
        axes.set(xlabel=f"probability given to {what[:40]}", ylabel="share of rows in that class")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

    return _image(draw)


def _scatter(axes: Any, x: np.ndarray, y: np.ndarray) -> None:
    every = len(x) // _POINTS + 1
    axes.plot(x[::every], y[::every], ".", color=_BLUE, alpha=0.45, markeredgewidth=0)
    axes.locator_params(nbins=5)


def save_tour(
    places: np.ndarray, names: list[str] | None, title: str, path: Any, kind: str
) -> None:
    """Draw the round trip through `places`, with the first marked, in a file of this kind."""
    with _figure((7, 6.4)) as figure:
        axes, count = figure.add_subplot(), len(places)
        width, dot = min(1.4, 40 / count**0.5), min(5, 90 / count**0.5)
        axes.plot(*np.vstack([places, places[:1]]).T, color=_BLUE, linewidth=width)
        if count <= 2 * _POINTS:
            axes.plot(*places.T, "o", color=_BLUE, markersize=dot, markeredgewidth=0)
        axes.plot(*places[0], "o", color=_ORANGE, markersize=8)
        for name, place in zip(names or (), places, strict=False):
            axes.annotate(name[:24], place, (4, 4), textcoords="offset points", fontsize=8)
        flat = not np.ptp(places, axis=0).min() > 0.1 * np.ptp(places, axis=0).max()
        axes.set(title=title, aspect="equal", adjustable="datalim" if flat else "box")
        axes.set_axis_off()
        figure.savefig(path, format=kind, dpi=150, bbox_inches="tight")


@contextlib.contextmanager
def _figure(size: tuple[float, float]) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        yield Figure(figsize=size)


def _image(draw: Callable[[Any], None]) -> str:
    svg = io.BytesIO()
    with _figure((5.2, 3.6)) as figure:
        draw(figure.add_axes((0.2, 0.14, 0.74, 0.76)))
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
