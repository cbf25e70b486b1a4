"""`polytrain.prune`."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from polytrain.api.inputs import as_batch, as_model
from polytrain.api.minimizing import minimize
from polytrain.api.prediction import Predictor
from polytrain.api.training import supervised
from polytrain.core.batch import Batch
from polytrain.core.compiled import compiled
from polytrain.core.errors import InputError, unknown
from polytrain.core.replay import order_of_use
from polytrain.core.trees import weight_leaves, with_weights
from polytrain.objectives.supervised import fixed_key, infer
from polytrain.spaces.masks import FeatureMasking, Masking, UnitMasking, WeightMasking

_BUDGET = 5000


@dataclasses.dataclass(frozen=True)
class Pruned:
    """A point on the front."""

    size: int  # features, units or weights that are kept
    loss: float  # on the rows that chose the mask, so it is optimistic
    kept: np.ndarray = dataclasses.field(repr=False)  # their numbers, or the columns' names
    model: Any = dataclasses.field(repr=False)  # with zeros for all the others


def prune(
    model: Any,
    data: Any,
    over: str = "features",
    objective: Any = "auto",
    *,
    groups: Any = None,
    budget: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> list[Pruned]:
    """Search, by NSGA-II, for the least loss that a trained model can keep at each size.

    Args:
        model: A module, as for `train`. No weight is trained again.
        data: Rows as for `train`, best ones that the model was not trained on.
        over: "features", hidden "units" or "weights".
        objective: As for `train`, but "auto" is the error rate for classes.
        groups: For features, a number from 0 up for each input. Equal ones go together.
        budget, time_limit, seed: As for `minimize`. With no limit, 5,000 masks are scored.

    Returns:
        The Pareto front, from the smallest model to the one with the least loss.
    """
    model, rows = as_model(model), as_batch(data)
    scoring, rows = supervised(model, rows, objective, "accuracy")
    masking = _masking(model, rows, over, groups)

    def loss_and_size(mask: Any) -> Any:
        return jnp.stack([scoring(masking(mask), rows, fixed_key()), mask.sum()])

    budget = _BUDGET if budget is None and time_limit is None else budget
    limits: dict = {"budget": budget, "time_limit": time_limit, "seed": seed}
    front = minimize(loss_and_size, masking.space(), "nsga-ii", jit=True, **limits)
    sizes, first = np.unique(front.fun[:, 1], return_index=True)
    return [
        Pruned(int(size), float(loss), np.flatnonzero(mask), _applied(mask, masking))
        for size, loss, mask in zip(sizes, front.fun[first, 0], front.x[first], strict=True)
    ]


def _masking(model: Any, rows: Batch, over: str, groups: Any) -> Masking:
    kinds = {"units": UnitMasking, "weights": WeightMasking}
    if not isinstance(over, str) or over not in ("features", *kinds):
        raise unknown("thing to prune called", over, ["features", *kinds])
    first = jax.tree.map(lambda x: x[0], rows.inputs)
    order = order_of_use(lambda new: infer(with_weights(model, new), first), weight_leaves(model))
    if over in kinds:
        return kinds[over](model, order)
    if not isinstance(inputs := rows.inputs, np.ndarray):
        raise InputError("To prune features, the inputs must be one matrix.")
    usual = np.tensordot(rows.weights, inputs, 1)
    groups = np.arange(usual.size) if groups is None else np.asarray(groups)
    if groups.shape != (usual.size,) or groups.dtype.kind not in "iu" or groups.min() < 0:
        raise InputError(f"groups must be a number from 0 up for each of the {usual.size} inputs.")
    masking = FeatureMasking(model, order, usual, groups)
    blind = _applied(np.zeros(groups.max() + 1, np.int32), masking)
    outputs = jax.tree.leaves(Predictor(blind)(inputs[:64]))
    expected = jax.tree.leaves(Predictor(model)(usual[None]))
    if not all(np.allclose(*pair, 1e-3, 1e-3) for pair in zip(outputs, expected, strict=True)):
        raise InputError(
            "To prune features, all of them must go unchanged through the model's first layer, "
            "and that must have a bias."
        )
    return masking


@compiled
def _applied(mask: Any, masking: Masking) -> Any:
    return masking(mask)
