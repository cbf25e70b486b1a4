"""A function of the candidate alone, as an objective."""

from collections.abc import Callable
from typing import Any

from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.protocols import Objective, Offer


class Function(Objective):
    """Minimises `function(candidate)`, a JAX function that needs no data."""

    function: Callable[[Any], Array]
    differentiable: bool = True

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.GRADIENT} if self.differentiable else ())

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return self.function(candidate)
