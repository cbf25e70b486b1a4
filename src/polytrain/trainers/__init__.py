"""Ways to improve a candidate, one step at a time. The loop runs them all."""

from polytrain.core.protocols import Plan, Problem, Report, Tick, Trainer
from polytrain.trainers.forward import LowRankES, NodePerturbation
from polytrain.trainers.gradient import Gradient
from polytrain.trainers.memetic import Memetic
from polytrain.trainers.restarts import Restarts
from polytrain.trainers.search import Search
from polytrain.trainers.second_order import (
    LBFGS,
    BayesianLM,
    GaussNewton,
    LevenbergMarquardt,
    Newton,
)
from polytrain.trainers.then import Then

__all__ = [
    "LBFGS",
    "BayesianLM",
    "GaussNewton",
    "Gradient",
    "LevenbergMarquardt",
    "LowRankES",
    "Memetic",
    "Newton",
    "NodePerturbation",
    "Plan",
    "Problem",
    "Report",
    "Restarts",
    "Search",
    "Then",
    "Tick",
    "Trainer",
]
