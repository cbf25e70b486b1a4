"""Ways to improve a candidate, one step at a time. The loop runs them all."""

from polytrain.core.protocols import Plan, Problem, Report, Tick, Trainer
from polytrain.trainers.forward import LowRankES, NodePerturbation
from polytrain.trainers.gradient import Gradient
from polytrain.trainers.levenberg_marquardt import LevenbergMarquardt
from polytrain.trainers.memetic import Memetic
from polytrain.trainers.search import Search
from polytrain.trainers.then import Then

__all__ = [
    "Gradient",
    "LevenbergMarquardt",
    "LowRankES",
    "Memetic",
    "NodePerturbation",
    "Plan",
    "Problem",
    "Report",
    "Search",
    "Then",
    "Tick",
    "Trainer",
]
