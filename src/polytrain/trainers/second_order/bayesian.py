"""Levenberg-Marquardt with a weight penalty that the data choose."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Plan, Problem, Tick
from polytrain.trainers.second_order.damped import Damped, LevenbergMarquardt
from polytrain.trainers.second_order.system import System

_FIRST_PENALTY = 1e-6  # as a share of the loss
_EARLY_STEPS, _FOUND = 3, 0.2  # the signal is found at this share of the loss after so many steps
_SEARCH_STEPS, _SEARCH_SHARE = 60, 0.3


class Evidence(NamedTuple):
    effective: Array
    steps: Array
    early_loss: Array


class BayesianLM(LevenbergMarquardt):
    """LM on loss + ρ/2·‖w‖², with ρ set by MacKay's evidence (1992).

    Before each step, γ = Σ e/(e + ρ) over the eigenvalues e of JᵀJ counts the parameters that the
    data determine. With n residuals, ρ becomes 2γ·loss/((n − γ)·‖w‖²), which is 2α/(nβ) in
    Foresee and Hagan's terms (1997). Cross-entropy has no noise to estimate, so there
    ρ = γ/(rows·‖w‖²).

    The errors of an untrained network would be taken for noise, and it would shrink to a line
    before it found the signal. So ρ starts tiny, and cannot rise until the loss has fallen well
    below its early level, or 60 steps or 30% of the run have passed. Then it can double each step.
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
        return dataclasses.replace(super().plan(problem, data, batch_size), patience=100)

    def init(self, problem: Problem, key: Array) -> Damped:
        state = super().init(problem, key)
        zero = jnp.zeros_like(state.penalty)
        return state._replace(own=Evidence(zero, jnp.int32(0), zero))

    def least_shift(self, state: Damped) -> Array:
        return state.penalty

    def weighed(
        self, state: Damped, system: System, problem: Problem, batch: Batch, tick: Tick
    ) -> Damped:
        old = jnp.where(state.penalty > 0, state.penalty, _FIRST_PENALTY * state.loss)
        old = old.astype(state.penalty.dtype)
        effective = system.factorised(old, self.wide(state, old)).effective_size()
        rows = jnp.count_nonzero(batch.weights) / problem.coverage
        if problem.objective.likelihood:
            noise = 1 / rows
        else:
            spare = rows * self.rows_of_jacobian(problem, batch) - effective
            noise = 2 * state.loss / jnp.maximum(spare, 1e-3)
        known, steps, early = state.own
        early = jnp.where(steps <= _EARLY_STEPS, state.loss, early).astype(old.dtype)
        free = (
            (state.loss < _FOUND * early)
            | (steps >= _SEARCH_STEPS)
            | (tick.progress > _SEARCH_SHARE)
        )
        new = jnp.fmin(noise * effective / jnp.sum(state.weights**2), (1 + free) * old)
        own = Evidence(jnp.where(effective >= 0, effective, known), steps + 1, early)
        new = jnp.where(new > 0, new, old).astype(old.dtype)
        # At a minimum λ climbs without end, and must come back when the penalty moves it.
        most = jnp.where(jnp.abs(new - old) > 1e-3 * old, state.trace / len(state.weights), jnp.inf)
        return state._replace(penalty=new, damping=jnp.minimum(state.damping, most), own=own)

    def figures(self, state: Damped) -> tuple[Array, ...]:
        return state.damping, state.penalty, state.own.effective
