"""A dense model as one Python function that needs only NumPy."""

import os
import pprint
import sys
from typing import Any

import jinja2
import numpy as np

from polytrain.data.features import DATE_PERIODS
from polytrain.data.numbers import GAPS
from polytrain.data.scaling import FARTHEST
from polytrain.data.targets import Classes
from polytrain.export.dense import as_pipeline, networks
from polytrain.layers.embedding import SOFT_CLIP
from polytrain.storage.atomic import replacing

_ACTIVATIONS = {
    "relu": "np.maximum(x, 0)",
    "step": "np.heaviside(x, 0)",
    "tanh": "np.tanh(x)",
    "sigmoid": "0.5 + 0.5 * np.tanh(x / 2)",
}


def to_numpy(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a module whose `predict` takes raw columns and gives labels or values."""
    pipeline = as_pipeline(model)
    each = networks(pipeline)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("polytrain.export"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # Whatever came from the user's data is written as a literal, and so cannot become code.
    templates.filters["literal"] = _literal
    source = templates.get_template("predict.py.jinja").render(
        pipeline=pipeline,
        features=pipeline.features,
        target=pipeline.target,
        classifies=isinstance(pipeline.target, Classes),
        networks=each,
        activation=_ACTIVATIONS[each[0].activation],
        constants={
            "periods": DATE_PERIODS,
            "gaps": sorted(GAPS),
            "farthest": FARTHEST,
            "clip": SOFT_CLIP,
        },
    )
    with replacing(path) as scratch:
        scratch.write_text(source, "utf-8")


def _literal(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return pprint.pformat(value, width=90, compact=True, sort_dicts=False)
    if value.dtype.kind != "f":
        plain = value.astype(str) if value.dtype.kind == "M" else value
        return f"np.array({_literal(np.array(plain.tolist()).tolist())})"
    exact: Any = {"float_kind": str}
    text = np.array2string(value, 100, separator=", ", formatter=exact, threshold=sys.maxsize)
    return f"np.array(\n{text})"
