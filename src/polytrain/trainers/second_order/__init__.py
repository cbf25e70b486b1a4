"""Trainers that use the curvature of the loss."""

from polytrain.trainers.second_order.bayesian import BayesianLM
from polytrain.trainers.second_order.damped import LevenbergMarquardt
from polytrain.trainers.second_order.lbfgs import LBFGS
from polytrain.trainers.second_order.newton import GaussNewton, Newton

__all__ = ["LBFGS", "BayesianLM", "GaussNewton", "LevenbergMarquardt", "Newton"]
