"""Building blocks for models."""

from polytrain.core.trees import Frozen
from polytrain.layers.activations import ACTIVATIONS, step, tanh
from polytrain.layers.batch_norm import BatchNorm
from polytrain.layers.dense import dense
from polytrain.layers.discrete import Switched, Ternary
from polytrain.layers.embedding import Embedding
from polytrain.layers.recurrent import ElmanCell, FuzzyCell
from polytrain.layers.stateful import BATCH_AXIS, Stateful

__all__ = [
    "ACTIVATIONS",
    "BATCH_AXIS",
    "BatchNorm",
    "ElmanCell",
    "Embedding",
    "Frozen",
    "FuzzyCell",
    "Stateful",
    "Switched",
    "Ternary",
    "dense",
    "step",
    "tanh",
]
