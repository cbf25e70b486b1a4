"""`polytrain.train`."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from polytrain import loop
from polytrain.api import registry
from polytrain.api.inputs import as_batch, as_model, output_of
from polytrain.api.pairing import Pairing
from polytrain.core.batch import NO_DATA, Batch
from polytrain.core.errors import InputError, unknown
from polytrain.core.protocols import Objective, Problem
from polytrain.core.trees import count_weights, set_inference
from polytrain.objectives import Custom, Loss, Supervised
from polytrain.objectives.scorer import Scorer, is_scorer, scorer_names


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
        objective: A name, a function `f(outputs, targets)` to minimise, a scikit-learn scorer or
            an `Objective`. "auto" is "cross_entropy" for integer targets and several outputs, and
            otherwise "mse".
        trainer: A name, a trainer or a searcher. "auto" is Adam, "refine" if the objective has no
            gradient, and a forward-only trainer if the model has none.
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
    rows = NO_DATA if own and data is None else as_batch(data)
    held = None if validation is None else as_batch(validation, "validation ")
    if not own:
        model = as_model(model)
        objective, rows = supervised(model, rows, objective)
        if held is not None:
            held = _prepared(held, objective.loss, output_of(model, held.inputs))
            _check_alike(rows, held)
        model = model.primed(*rows) if hasattr(model, "primed") else model
    else:
        model = set_inference(model, True)
    if not count_weights(model):
        raise InputError("The model has no floating-point arrays to train, outside Frozen layers.")
    pairing = Pairing(objective, asked, model)
    chosen = pairing.checked(pairing.chosen(trainer))
    return loop.run(chosen, Problem(objective, model), rows, held, settings)


def supervised(
    model: Any, rows: Batch, objective: Any, for_classes: str = "cross_entropy"
) -> tuple[Supervised, Batch]:
    """The user's objective on this model's outputs, and the rows as it needs them."""
    output = output_of(model, rows.inputs)
    loss = as_loss(objective, output, rows.targets, for_classes)
    return Supervised(loss), _prepared(rows, loss, output)


def as_loss(objective: Any, output: Any, targets: Any, for_classes: str = "cross_entropy") -> Loss:
    """A loss from a name or a function, for outputs shaped like `output` and these targets."""
    if isinstance(objective, Supervised):
        return objective.loss
    if isinstance(objective, Loss):
        return objective
    scorer = scored_by_sklearn(objective)
    if callable(objective) and not scorer:
        return Custom(objective, output, targets)
    if not (isinstance(targets, np.ndarray) and hasattr(output, "shape")):
        raise InputError("A named objective needs one array of outputs and one of targets.")
    whole = targets.dtype.kind in "biu" and targets[0].size == 1
    labels = whole and output.size > 1
    if scorer:
        return Scorer.on_raw(
            objective, output, labels or (whole and set(np.unique(targets)) <= {0, 1})
        )
    if objective == "auto":
        objective = for_classes if labels else "mse"
    return as_loss(registry.make("objective", objective), output, targets)


def scored_by_sklearn(objective: Any) -> bool:
    """Whether this is a scikit-learn scorer, or the name of one. An unknown name is refused."""
    if not isinstance(objective, str):
        return is_scorer(objective)
    if objective in ("auto", *(ours := registry.names("objective"))):
        return False
    if objective not in scorer_names():
        error = unknown("objective", objective, [*ours, *scorer_names()], shown=len(ours))
        raise InputError(f"{str(error).removesuffix('.')}, which are scikit-learn's scorers.")
    return True


def _check_alike(data: Batch, validation: Batch) -> None:
    ours, theirs = (jax.tree.map(lambda x: x.shape[1:], b.targets) for b in (data, validation))
    if ours != theirs:
        raise InputError(
            f"Each validation target must have shape {ours}, as in data, not {theirs}."
        )


def _prepared(batch: Batch, loss: Loss, output: Any) -> Batch:
    batch = batch._replace(targets=loss.prepare(batch.targets, output))
    loss.check(batch, output)
    return batch
