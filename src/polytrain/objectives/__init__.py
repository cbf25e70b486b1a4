"""What training minimises: losses on a model's outputs, and plain functions of a candidate."""

from polytrain.core.protocols import Objective, Offer
from polytrain.objectives.custom import Custom
from polytrain.objectives.decisions import (
    BalancedErrorRate,
    Cost,
    ErrorRate,
    F1Shortfall,
    MCCShortfall,
)
from polytrain.objectives.function import Function
from polytrain.objectives.losses import AbsoluteError, CrossEntropy, Loss, SquaredError
from polytrain.objectives.ranking import AUCShortfall, PrecisionShortfall
from polytrain.objectives.supervised import Supervised

__all__ = [
    "AUCShortfall",
    "AbsoluteError",
    "BalancedErrorRate",
    "Cost",
    "CrossEntropy",
    "Custom",
    "ErrorRate",
    "F1Shortfall",
    "Function",
    "Loss",
    "MCCShortfall",
    "Objective",
    "Offer",
    "PrecisionShortfall",
    "SquaredError",
    "Supervised",
]
