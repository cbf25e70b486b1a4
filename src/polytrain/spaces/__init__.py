"""The sets of candidates that searchers explore."""

from polytrain.core.protocols import Space
from polytrain.spaces.box import Box
from polytrain.spaces.weights import Weights

__all__ = ["Box", "Space", "Weights"]
