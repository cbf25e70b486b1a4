"""Building blocks for models."""

from polytrain.core.trees import Frozen
from polytrain.layers.activations import ACTIVATIONS, tanh
from polytrain.layers.batch_norm import BatchNorm
from polytrain.layers.dense import dense
from polytrain.layers.stateful import BATCH_AXIS, Stateful

__all__ = ["ACTIVATIONS", "BATCH_AXIS", "BatchNorm", "Frozen", "Stateful", "dense", "tanh"]
