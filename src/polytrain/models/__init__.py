"""Networks. Each maps one example to one output, and knows nothing of training."""

from polytrain.models.mlp import MLP

__all__ = ["MLP"]
