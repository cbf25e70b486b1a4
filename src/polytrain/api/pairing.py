"""Which trainers can serve an objective and a model, and which one "auto" is."""

import dataclasses
import functools
from typing import Any

from polytrain.api import registry
from polytrain.core.errors import InputError
from polytrain.core.protocols import Objective, Offer, Trainer
from polytrain.core.trees import holds
from polytrain.layers.discrete import Switched, is_differentiable
from polytrain.layers.embedding import Embedding
from polytrain.trainers.then import Then, stages

_DERIVATIVES = frozenset({Offer.GRADIENT, Offer.RESIDUALS})


@dataclasses.dataclass(frozen=True)
class Pairing:
    objective: Objective
    asked: Any  # the objective as the user gave it
    model: Any = None  # or its shapes

    @functools.cached_property
    def differentiable(self) -> bool:
        return is_differentiable(self.model)

    def chosen(self, trainer: Any) -> Any:
        """`trainer`, or the name that "auto" stands for."""
        if not (isinstance(trainer, str) and trainer == "auto"):
            return trainer
        if holds(self.model, lambda node: isinstance(node, Switched)):
            return "es"  # a switch is no weight of a product, so nothing could be shared
        forward_only: tuple[str, ...] = ("node-perturbation", "low-rank-es")
        embeds = holds(self.model, lambda node: isinstance(node, Embedding))
        liked: tuple[str, ...] = ("scaled-adam" if embeds else "adam", "refine", "es")
        liked = liked if self.differentiable else forward_only
        return next(name for name in liked if self._serves(name))

    def checked(self, name: Any, **settings: Any) -> Trainer | Then:
        """The trainer, or an error that lists those that would do."""
        trainer = registry.as_trainer(name, **settings)
        if not (lacking := self._lacks(trainer)):
            return trainer
        which = repr(name) if isinstance(name, str) else type(trainer).__name__
        what = f"the objective {self.asked!r}" if isinstance(self.asked, str) else "this objective"
        if not self.differentiable and lacking & _DERIVATIVES:
            what = "a model with steps, switches or ternary weights"
        able = ", ".join(filter(self._serves, registry.names("trainer")))
        raise InputError(
            f"The trainer {which} needs {' and '.join(sorted(offer.value for offer in lacking))}, "
            f"which {what} does not offer. Use one of: {able}."
        )

    def _serves(self, name: str) -> bool:
        return not self._lacks(registry.as_trainer(name))

    def _lacks(self, trainer: Trainer | Then) -> frozenset[Offer]:
        lacking: frozenset[Offer] = frozenset()
        for stage, slot in stages(trainer):
            if slot.smooth and Offer.STAND_IN not in self.objective.offers:
                return frozenset({Offer.STAND_IN})
            offers = (self.objective.smoothed() if slot.smooth else self.objective).offers
            lacking |= stage.needs - (offers if self.differentiable else offers - _DERIVATIVES)
        return lacking
