"""What a run tells its caller, on the way and at the end."""

import dataclasses
from typing import Any

import numpy as np

STOP_REASONS = {
    "max_steps": "it used all its steps",
    "time_limit": "it reached the time limit",
    "early_stopping": "the validation loss stopped improving",
    "stagnation": "the best score stopped improving",
    "budget": "it used all its evaluations",
    "target": "it reached the target",
    "min_gradient": "the gradient was as short as asked",
    "max_damping": "no step lowered the loss, however damped",
    "error": "the function raised an exception",
    "callback": "the callback asked it to",
    "interrupted": "it was interrupted",
    "diverged": "it diverged",
}
CUT_SHORT = ("interrupted", "callback", "error")  # a run that ended so can be resumed


@dataclasses.dataclass(frozen=True)
class Status:
    """Given to the callback after each chunk of steps."""

    step: int
    seconds: float
    progress: float  # the share of the budget that is spent
    loss: float
    validation: float  # the best so far; NaN if there is none
    model: Any  # the trainer's current solution


@dataclasses.dataclass(frozen=True)
class Result:
    """The outcome of a run."""

    model: Any = dataclasses.field(repr=False)  # the best on validation rows, if there were any
    history: dict[str, np.ndarray] = dataclasses.field(repr=False)
    evaluations: int  # candidates scored
    stop_reason: str  # a key of STOP_REASONS
    steps: int
    best_step: int  # the step that gave `model`
    seconds: float
    resumed_from: int  # a step; 0 for an unbroken run
