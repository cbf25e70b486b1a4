"""The loss of a fit. The user's own sees their labels and units, although the network does not."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from polytrain.api import registry
from polytrain.api.training import as_loss, scored_by_sklearn
from polytrain.core.errors import InputError
from polytrain.data.scaling import moments
from polytrain.data.table import spell
from polytrain.data.targets import Classes, Target, Values
from polytrain.estimators.recipe import Recipe
from polytrain.objectives import Cost, CrossEntropy, Custom, Loss, PrecisionShortfall, SquaredError
from polytrain.objectives.scorer import Scorer

_FARTHEST_MEAN = 1e5  # deviations; past this, float32 keeps under two digits of a target's spread


def loss_of(recipe: Recipe, target: Target, targets: np.ndarray) -> tuple[Loss, float]:
    """The loss to train on, and the factor that brings it back to the user's own units."""
    objective = recipe.objective_for(target)
    output = jax.ShapeDtypeStruct((target.outputs,), np.float32)
    if recipe.costs is not None and isinstance(target, Classes):
        return Cost(_in_order(recipe.costs, target.labels.tolist())), 1.0
    if scored_by_sklearn(objective):
        return Scorer(objective, target), 1.0
    if isinstance(objective, str):
        objective = registry.make("objective", objective, **recipe.options_for("objective"))
    if isinstance(target, Values) and callable(objective) and not isinstance(objective, Loss):
        return _in_units(objective, target, output, targets)
    return as_loss(objective, output, targets), 1.0


def _in_order(costs: Any, labels: list[Any]) -> Any:
    """A matrix as it is. A pandas frame, or a mapping of mappings, is looked up by label."""
    costs = costs.to_dict("index") if hasattr(costs, "loc") else costs
    if not isinstance(costs, Mapping):
        return costs
    try:
        cells = {(spell(a), spell(b)): x for a, row in costs.items() for b, x in row.items()}
        return [[cells[spell(true), spell(said)] for said in labels] for true in labels]
    except (KeyError, AttributeError) as error:
        raise InputError(
            f"costs[true][predicted] must be a number for each pair of the labels {labels[:20]}, "
            f"and looking one up failed: {error!r}. A plain matrix is read in that order."
        ) from error


@dataclasses.dataclass(frozen=True)
class _InUnits:
    function: Callable[..., Any] = dataclasses.field(hash=False)
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    flat: bool
    unit: float = 1.0

    def __call__(self, *standardised: Any) -> Any:
        values = [x * np.array(self.deviation) + np.array(self.mean) for x in standardised]
        return self.function(*(x[:, 0] if self.flat else x for x in values)) / self.unit


def _in_units(
    function: Callable[..., Any], target: Values, output: Any, targets: np.ndarray
) -> tuple[Custom, float]:
    """The loss in units of a constant model's, so that default rates suit it; and that unit."""
    seen = _InUnits(function, tuple(target.mean), tuple(target.deviation), target.flat)
    far = np.abs(target.mean) > _FARTHEST_MEAN * np.where(
        target.deviation, target.deviation, np.inf
    )
    if Custom(seen, output, targets).traced and far.any():
        raise InputError(
            "y varies too little around its mean for a JAX objective in float32. Subtract the mean."
        )
    unit = abs(float(np.mean(seen(np.zeros_like(targets), targets))))
    unit = unit if 0 < unit < np.inf else 1.0
    return Custom(dataclasses.replace(seen, unit=unit), output, targets), unit


def loss_facts(loss: Loss) -> dict[str, Any]:
    """What a report needs in order to score new rows as the loss does."""
    if isinstance(loss, Cost) and loss.costs is not None:
        return {"costs": loss.costs.tolist()}
    return {"recall": float(loss.recall)} if isinstance(loss, PrecisionShortfall) else {}


def constant_loss(loss: Loss | None, targets: np.ndarray, weights: np.ndarray) -> float | None:
    """The loss of the best constant prediction, for the losses that have a plain formula."""
    if isinstance(loss, CrossEntropy):
        shares = np.bincount(targets, weights) / weights.sum()
        return float(-shares @ np.log(np.maximum(shares, 1e-300)))
    if isinstance(loss, SquaredError):
        return float(np.mean(moments(targets, weights)[1] ** 2))
    return None


def placed(target: Target, loss: Loss, outputs: Callable[[], tuple[np.ndarray, ...]]) -> Target:
    """The target, with its threshold where the loss's recall is reached.

    `outputs` gives a model's outputs for some rows, their targets and their weights.
    """
    if not (isinstance(loss, PrecisionShortfall) and isinstance(target, Classes)):
        return target
    return dataclasses.replace(target, threshold=loss.best(*outputs())[1])
