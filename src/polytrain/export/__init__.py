"""A fitted model, preprocessing included, in forms that need no polytrain."""

from polytrain.export.dense import to_arrays
from polytrain.export.graph import to_onnx
from polytrain.export.source import to_numpy

__all__ = ["to_arrays", "to_numpy", "to_onnx"]
