"""Levenberg-Marquardt with a weight penalty that the data choose."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Plan, Problem
from polytrain.trainers.second_order.damped import Damped, LevenbergMarquardt
from polytrain.trainers.second_order.system import System

_FIRST_PENALTY = 1e-4  # as a share of the loss
_FASTEST_RISE = 1.5


class BayesianLM(LevenbergMarquardt):
    """LM on loss + ρ/2·‖w‖², with ρ set by MacKay's evidence (1992).

    Before each step, γ = Σ e/(e + ρ) over the eigenvalues e of JᵀJ counts the parameters that the
    data determine. With n residuals, ρ becomes 2γ·loss/((n − γ)·‖w‖²), which is 2α/(nβ) in
    Foresee and Hagan's terms (1997). Cross-entropy has no noise to estimate, so there
    ρ = γ/(rows·‖w‖²).

    ρ starts tiny and rises by at most half at each step. Otherwise the errors of an untrained
    network would be taken for noise, and it would shrink to a line before it found the signal.
    """

    def __check_init__(self) -> None:
        if self.scaling != "identity":
            raise InputError("BayesianLM damps by the identity, as its penalty does.")

    @property
    def columns(self) -> tuple[str, ...]:
        return ("damping", "penalty", "effective_parameters")

    def weight_budget(self, rows: int, outputs: int) -> int:
        return min(max(2 * rows * outputs, 64), 1000)

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        """Validation often worsens until the penalty has settled, so it is given longer."""
        return dataclasses.replace(super().plan(problem, data, batch_size), patience=50)

    def init(self, problem: Problem, key: Array) -> Damped:
        state = super().init(problem, key)
        return state._replace(own=jnp.zeros_like(state.penalty))

    def least_shift(self, state: Damped) -> Array:
        return state.penalty

    def weighed(self, state: Damped, system: System, problem: Problem, batch: Batch) -> Damped:
        old = jnp.where(state.penalty > 0, state.penalty, _FIRST_PENALTY * state.loss)
        old = old.astype(state.penalty.dtype)
        effective = system.factorised(old, self.wide(state, old)).effective_size()
        rows = jnp.count_nonzero(batch.weights) / problem.coverage
        if problem.objective.likelihood:
            noise = 1 / rows
        else:
            spare = rows * self.rows_of_jacobian(problem, batch) - effective
            noise = 2 * state.loss / jnp.maximum(spare, 1e-3)
        new = jnp.fmin(noise * effective / jnp.sum(state.weights**2), _FASTEST_RISE * old)
        penalty = jnp.where(new > 0, new, old).astype(old.dtype)
        return state._replace(penalty=penalty, own=jnp.where(effective >= 0, effective, state.own))

    def figures(self, state: Damped) -> tuple[Array, ...]:
        return state.damping, state.penalty, state.own
