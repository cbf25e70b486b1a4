"""Hybrids that run one trainer after another."""

from typing import NamedTuple

import equinox as eqx

from polytrain.core.errors import InputError, check_flag, check_number
from polytrain.core.protocols import Trainer


class Then(eqx.Module):
    """Runs `first`, and then `second` from the best model that `first` found.

    `first` gets `share` of the steps and of the time limit, and `second` all that is left. The
    result is the better of their models. Either may be a `Then` itself. With `smooth`, `first`
    trains on the objective's smooth stand-in: cross-entropy for classes, squared error for values.
    """

    first: "Trainer | Then"
    second: "Trainer | Then"
    share: float = 0.2
    smooth: bool = False

    def __check_init__(self) -> None:
        check_number("share", self.share, 0, 1, "()")
        check_flag("smooth", self.smooth)
        for part in (self.first, self.second):
            if not isinstance(part, Trainer | Then):
                raise InputError(f"Then takes trainers, such as Search(PSO()), not {part!r}.")
        if not self.smooth and any(slot.smooth for _, slot in stages(self.second)):
            raise InputError("A trainer on the smooth stand-in must come before all others.")


class Slot(NamedTuple):
    """A trainer's place in a run."""

    low: float = 0  # the shares of the budget at which it begins and ends
    high: float = 1
    smooth: bool = False


def stages(trainer: Trainer | Then, slot: Slot | None = None) -> list[tuple[Trainer, Slot]]:
    """The trainers in order, each with its place."""
    low, high, smooth = slot = slot or Slot()
    if not isinstance(trainer, Then):
        return [(trainer, slot)]
    middle = low + trainer.share * (high - low)
    first = stages(trainer.first, Slot(low, middle, smooth or trainer.smooth))
    return first + stages(trainer.second, Slot(middle, high, smooth))
