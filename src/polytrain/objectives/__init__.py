"""What training minimises: losses on a model's outputs, and plain functions of a candidate."""

from polytrain.core.protocols import Objective, Offer
from polytrain.objectives.custom import Custom
from polytrain.objectives.function import Function
from polytrain.objectives.losses import (
    AbsoluteError,
    CrossEntropy,
    ErrorRate,
    F1Shortfall,
    Loss,
    SquaredError,
)
from polytrain.objectives.supervised import Supervised

__all__ = [
    "AbsoluteError",
    "CrossEntropy",
    "Custom",
    "ErrorRate",
    "F1Shortfall",
    "Function",
    "Loss",
    "Objective",
    "Offer",
    "SquaredError",
    "Supervised",
]
