"""A regressor's own objective, which sees the user's units although the network does not."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from polytrain.core.errors import InputError
from polytrain.data.targets import Values
from polytrain.objectives import Custom

_FARTHEST_MEAN = 1e5  # deviations; past this, float32 keeps under two digits of a target's spread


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


def loss_in_units(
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
