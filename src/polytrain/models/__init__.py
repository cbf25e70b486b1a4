"""Networks. Each maps one example to one output, and knows nothing of training."""

from polytrain.models.ensemble import Ensemble, ensemble
from polytrain.models.mlp import MLP, link_switch, ternary
from polytrain.models.polynomial import Polynomial
from polytrain.models.recurrent import Elman, RecurrentFuzzy

__all__ = [
    "MLP",
    "Elman",
    "Ensemble",
    "Polynomial",
    "RecurrentFuzzy",
    "ensemble",
    "link_switch",
    "ternary",
]
