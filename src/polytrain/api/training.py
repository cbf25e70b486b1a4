"""`polytrain.train`."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from polytrain import loop
from polytrain.api import registry
from polytrain.api.inputs import as_model, as_rows, count_rows, output_of
from polytrain.core.batch import NO_DATA, Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Objective, Offer, Problem
from polytrain.core.trees import count_weights, set_inference
from polytrain.data.weights import as_weights
from polytrain.objectives import Custom, Loss, Supervised


def train(
    model: Any,
    data: Any,
    objective: Any = "auto",
    trainer: Any = "auto",
    *,
    steps: int | None = None,
    time_limit: float | None = None,
    validation: Any = None,
    seed: int = 0,
    batch_size: int | str | None = "auto",
    check_every: int | None = None,
    patience: int | str | None = "auto",
    callback: Callable[[loop.Status], Any] | None = None,
    progress: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 60.0,
    resume: bool = False,
) -> loop.Result:
    """Train any Equinox module on any objective with any trainer. `model` itself is not changed.

    Args:
        model: A module that maps one example to one output, or a `(module, state)` pair.
        data: `(inputs, targets)` or `(inputs, targets, sample_weights)`, one row per example.
        objective: A name, a function `f(outputs, targets)` to minimise, or an `Objective`. "auto"
            is "cross_entropy" for integer targets and several outputs, and otherwise "mse".
        trainer: A name, a trainer or a searcher. "auto" is Adam, or ES if there is no gradient.
        steps: Updates or generations. With neither this nor `time_limit`, the trainer chooses.
        time_limit: Seconds, compilation included.
        validation: Rows like `data`. The model that is best on them is kept, and training stops
            when they stop improving.
        seed: Decides batches, dropout and search.
        batch_size: Rows per step; None for all of them; "auto" to suit the trainer.
        check_every: Steps between looks at the validation rows, and at most between callbacks.
        patience: Looks without improvement before stopping; None never stops early.
        callback: Gets a `Status` between chunks of steps. Returning True stops the run.
        progress: Show a bar on standard error.
        checkpoint: A file to keep the run's state in, every `checkpoint_every` seconds.
        resume: Carry on from `checkpoint`, if it exists.

    Raises:
        InputError: The arguments cannot be used. Nothing has been compiled.
        DivergedError: The loss blew up or was never finite.
    """
    settings = loop.Settings(
        steps=steps,
        time_limit=time_limit,
        seed=seed,
        batch_size=batch_size,
        check_every=check_every,
        patience=patience,
        callback=callback,
        progress=progress,
        checkpoint=checkpoint,
        checkpoint_every=checkpoint_every,
        resume=resume,
    )
    asked = objective
    own = isinstance(objective, Objective) and not isinstance(objective, Supervised)
    rows = NO_DATA if own and data is None else _as_batch(data)
    held = None if validation is None else _as_batch(validation, "validation ")
    if not own:
        model = as_model(model)
        output = output_of(model, rows.inputs)
        objective = Supervised(as_loss(objective, output, rows.targets))
        rows = _prepared(rows, objective.loss, output)
        if held is not None:
            held = _prepared(held, objective.loss, output_of(model, held.inputs))
            _check_alike(rows, held)
    else:
        model = set_inference(model, True)
    if not count_weights(model):
        raise InputError("The model has no floating-point arrays to train, outside Frozen layers.")
    chosen = registry.as_trainer(choose_trainer(trainer, objective.offers))
    registry.check_pair(trainer, chosen, asked, objective.offers)
    return loop.run(chosen, Problem(objective, model), rows, held, settings)


def _as_batch(data: Any, kind: str = "") -> Batch:
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise InputError(
            f"The {kind}data must be (inputs, targets) or (inputs, targets, sample_weights)."
        )
    inputs = as_rows(data[0], f"{kind}inputs")
    if inputs is None or not (rows := count_rows(inputs)):
        raise InputError(f"The {kind}data has no rows.")
    weights = as_weights(data[2] if len(data) == 3 else None, rows)
    shares = (weights / weights.sum()).astype(jax.dtypes.canonicalize_dtype(float))
    batch = Batch(inputs, as_rows(data[1], f"{kind}targets", rows), shares)
    return batch if shares.all() else batch.take(shares > 0)


def as_loss(objective: Any, output: Any, targets: Any) -> Loss:
    """A loss from a name or a function, for outputs shaped like `output` and these targets."""
    if isinstance(objective, Supervised):
        return objective.loss
    if isinstance(objective, Loss):
        return objective
    if callable(objective):
        return Custom(objective, output, targets)
    if not (isinstance(targets, np.ndarray) and hasattr(output, "shape")):
        raise InputError("A named objective needs one array of outputs and one of targets.")
    if objective == "auto":
        labels = targets.dtype.kind in "biu" and targets[0].size == 1 < output.size
        objective = "cross_entropy" if labels else "mse"
    return as_loss(registry.make("objective", objective), output, targets)


def _check_alike(data: Batch, validation: Batch) -> None:
    ours, theirs = (jax.tree.map(lambda x: x.shape[1:], b.targets) for b in (data, validation))
    if ours != theirs:
        raise InputError(
            f"Each validation target must have shape {ours}, as in data, not {theirs}."
        )


def _prepared(batch: Batch, loss: Loss, output: Any) -> Batch:
    if isinstance(loss, Custom) and not loss.shape_rank and np.ptp(batch.weights):
        raise InputError(
            "Weights on rows or classes cannot be applied to an objective that returns a scalar. "
            "Make it return one value per example."
        )
    return batch._replace(targets=loss.prepare(batch.targets, output))


def choose_trainer(trainer: Any, offers: frozenset[Offer]) -> Any:
    """`trainer`, or the name that "auto" stands for."""
    auto = isinstance(trainer, str) and trainer == "auto"
    return registry.trainers_for(offers)[0] if auto else trainer
