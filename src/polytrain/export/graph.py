"""A model as an ONNX graph, from raw columns to the user's labels or units."""

import itertools
import os
from typing import Any

import numpy as np

from polytrain import __version__
from polytrain.core.errors import PolytrainError
from polytrain.data.features import DATE_PERIODS, Features
from polytrain.data.scaling import FARTHEST, Scaling
from polytrain.data.targets import Target, Values
from polytrain.estimators.pipeline import Pipeline
from polytrain.export.dense import Network, as_pipeline, networks
from polytrain.export.patterns import category_pattern
from polytrain.layers.embedding import SOFT_CLIP
from polytrain.storage.atomic import replacing

_OPSET, _IR_VERSION = 20, 9  # the first with RegexFullMatch


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a graph that ONNX Runtime runs alone. docs/export.md lists its inputs and outputs."""
    pipeline, graph = as_pipeline(model), _Graph()
    each, x = networks(pipeline), _encode(graph, pipeline)
    _decode(graph, pipeline.target, graph("Mean", *(_run(graph, one, x) for one in each)))
    with replacing(path) as scratch:
        scratch.write_bytes(graph.model().SerializeToString())


class _Graph:
    """`graph("Add", x, array)` adds a node and gives the name of its output."""

    def __init__(self) -> None:
        try:
            import onnx
        except ImportError as error:
            raise PolytrainError(
                "ONNX export needs an extra package. Install it with: pip install onnx"
            ) from error
        self.onnx, self.helper, self._numbers = onnx, onnx.helper, itertools.count()
        self.parts: dict[str, Any] = {
            "nodes": [],
            "inputs": [],
            "outputs": [],
            "initializer": [],
        }

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        output = attributes.pop("output", None) or self._fresh()
        self.parts["nodes"].append(self.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, x: str, dtype: Any) -> str:
        return self("Cast", x, to=self._type(dtype))

    def input(self, name: str, dtype: Any, width: int, meaning: str) -> str:
        info = self.helper.make_tensor_value_info(name, self._type(dtype), ["rows", width], meaning)
        self.parts["inputs"].append(info)
        return name

    def output(self, name: str, x: str, dtype: Any, *width: int) -> None:
        while any(name == each.name for each in self.parts["inputs"]):
            name += "_"
        info = self.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *width])
        self.parts["outputs"].append(info)
        self("Identity", x, output=name)

    def model(self) -> Any:
        return self.helper.make_model(
            self.helper.make_graph(name="polytrain", **self.parts),
            opset_imports=[self.helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="polytrain",
            producer_version=__version__,
        )

    def _constant(self, value: Any) -> str:
        tensor = self.onnx.numpy_helper.from_array(np.asarray(value), self._fresh())
        self.parts["initializer"].append(tensor)
        return tensor.name

    def _fresh(self) -> str:
        return f"polytrain/{next(self._numbers)}"

    def _type(self, dtype: Any) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _run(graph: _Graph, network: Network, inputs: str) -> str:
    x = _embed(graph, network.embedding, inputs) if network.embedding else inputs
    for depth, (weights, biases) in enumerate(network.layers):
        x = graph("Gemm", _activate(graph, network.activation, x) if depth else x, weights, biases)
    return graph("Gemm", inputs, network.embedding["direct"], x) if network.embedding else x


def _embed(graph: _Graph, e: dict[str, np.ndarray], x: str) -> str:
    real = np.float32
    square = graph("Mul", graph("Mul", x, x), real(SOFT_CLIP**-2))
    x = graph("Div", x, graph("Sqrt", graph("Add", square, real(1))))
    parts = [graph("Mul", x, e["scale"])]
    if len(e["ramp_input"]):
        t = graph("Sub", graph("Gather", x, e["ramp_input"], axis=1), e["ramp_middle"])
        t = graph("Clip", graph("Mul", t, e["ramp_slope"]), real(-1), real(1))
        parts.append(graph("Mul", graph("Sub", t, e["ramp_mean"]), e["ramp_height"]))
    if len(e["wave_input"]):
        t = graph("Mul", graph("Gather", x, e["wave_input"], axis=1), e["wave_frequency"])
        t = graph("Add", t, e["wave_phase"])
        t = graph("Sub", t, graph("Round", t))
        t = graph("Mul", t, graph("Sub", real(8), graph("Mul", graph("Abs", t), real(16))))
        parts.append(graph("Mul", t, e["wave_height"]))
    return graph("Concat", *parts, axis=1)


def _activate(graph: _Graph, name: str, x: str) -> str:
    return graph("Relu", graph("Sign", x)) if name == "step" else graph(name.capitalize(), x)


def _encode(graph: _Graph, pipeline: Pipeline) -> str:
    features, inputs = pipeline.features, []
    if not features.names:
        raise PolytrainError("This model uses no column, so there is nothing to export.")
    if numbers := _numbers(graph, features, None if pipeline.named else pipeline.columns):
        inputs += _scale(graph, features.scaling, graph("Concat", *numbers, axis=1))
    for name, known in features.categories.items():
        cells = graph.input(name, object, 1, "text; empty for a gap")
        matches = [graph("RegexFullMatch", cells, pattern=category_pattern(key)) for key in known]
        inputs.append(graph.cast(graph("Concat", *matches, axis=1), np.float32))
    return graph("Concat", *inputs, axis=1)


def _numbers(graph: _Graph, features: Features, matrix: list[str] | None) -> list[str]:
    """The numbers and the parts of dates. A model of a plain matrix takes that matrix."""
    if matrix and features.names == features.numbers:
        whole = graph.input("X", float, len(matrix), "NaN for a gap")
        return [graph("Gather", whole, [matrix.index(name) for name in features.numbers], axis=1)]
    parts = [graph.input(name, float, 1, "NaN for a gap") for name in features.numbers]
    periods, quarter_turns = np.repeat(DATE_PERIODS, 2), np.tile([0, np.pi / 2], len(DATE_PERIODS))
    for name in features.dates:
        seconds = graph.input(name, float, 1, "seconds since 1970-01-01 UTC; NaN for a gap")
        days = graph("Div", seconds, 86_400.0)
        turns = graph("Div", graph("Mod", days, periods, fmod=1), periods)
        waves = graph("Sin", graph("Add", graph("Mul", turns, 2 * np.pi), quarter_turns))
        parts += [days, graph("Div", graph("Round", graph("Mul", waves, 1e6)), 1e6)]
    return parts


def _scale(graph: _Graph, scaling: Scaling, x: str) -> list[str]:
    z = graph("Div", graph("Sub", x, scaling.centre), scaling.spread)
    z = graph.cast(graph("Clip", z, -1e30, 1e30), np.float32)  # ONNX Runtime's Asinh needs it
    gaps = graph("Not", graph("Equal", x, x))
    z = graph("Where", gaps, np.float32(0), graph("Where", scaling.squash, graph("Asinh", z), z))
    z = graph("Mul", graph("Sub", z, np.float32(scaling.shift)), np.float32(scaling.gain))
    scaled = [graph("Clip", z, np.float32(-FARTHEST), np.float32(FARTHEST))]
    if scaling.flagged.any():
        flags = graph("Gather", gaps, np.flatnonzero(scaling.flagged), axis=1)
        scaled.append(graph.cast(flags, np.float32))
    return scaled


def _decode(graph: _Graph, target: Target, x: str) -> None:
    x = graph.cast(x, float)
    if isinstance(target, Values):
        values = graph("Add", graph("Mul", x, target.deviation), target.mean)
        if target.flat:
            graph.output("prediction", graph("Squeeze", values, [1]), float)
        else:
            graph.output("prediction", values, float, target.outputs)
        return
    labels = np.array(target.labels.tolist())
    labels = labels if labels.dtype.kind in "biuf" else target.labels.astype(str).astype(object)
    chosen = graph("Gather", labels, graph("ArgMax", x, axis=1, keepdims=0))
    graph.output("prediction", chosen, labels.dtype)
    graph.output("probabilities", graph("Softmax", x, axis=1), float, target.outputs)
