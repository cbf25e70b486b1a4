"""The named trainers that join a searcher with gradients."""

import dataclasses
from typing import Any

from polytrain.core.batch import Batch
from polytrain.core.errors import check_count
from polytrain.core.protocols import Plan, Problem
from polytrain.search import ES, GA, PSO
from polytrain.trainers.first_order import adam, sgd
from polytrain.trainers.memetic import Memetic
from polytrain.trainers.search import Search
from polytrain.trainers.then import Then


def pso_bp(population: int = 64, learning_rate: float = 0.005, share: float = 0.2) -> Then:
    """A swarm finds a starting point, and Adam refines it."""
    return Then(Search(PSO(population)), adam(learning_rate), share)


def zhang_pso_bp(
    population: int = 64, learning_rate: float = 0.1, share: float = 0.5, stagnation: int = 10
) -> Then:
    """Zhang's hybrid (2007): a swarm until it stagnates, then backpropagation at a falling rate."""
    check_count("stagnation", stagnation)
    swarm = Search(PSO(population, inertia="zhang"), patience=stagnation)
    return Then(swarm, sgd(learning_rate, "exponential"), share)


def memetic(population: int = 16, learning_rate: float = 0.02, local_steps: int = 10) -> Memetic:
    """A genetic algorithm whose children each take some steps of Adam."""
    return Memetic(GA(population), local=adam(learning_rate), local_steps=local_steps)


class _Thresholds(Search):
    """Skipped for an objective that would let them drift anywhere."""

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        plan = super().plan(problem, data, batch_size)
        return dataclasses.replace(plan, steps=0) if problem.objective.ranks else plan


def refine(
    learning_rate: float = 0.005,
    population: int = 32,
    sigma: float = 0.1,
    over: Any = "last-layer",
) -> Then:
    """Adam on a smooth loss, then ES on the true objective: the output biases, and then `over`."""
    thresholds = _Thresholds(ES(population), patience=10, over="output-biases")
    part = Search(ES(population, sigma, sigma), over=over)
    return Then(adam(learning_rate), Then(thresholds, part, share=0.5), share=0.8, smooth=True)
