"""Trainers that estimate a gradient from forward passes, and share the large products."""

from polytrain.trainers.forward.low_rank import LowRankES
from polytrain.trainers.forward.nodes import NodePerturbation

__all__ = ["LowRankES", "NodePerturbation"]
