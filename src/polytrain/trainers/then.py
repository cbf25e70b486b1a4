"""Hybrids that run one trainer after another."""

import equinox as eqx

from polytrain.core.errors import InputError, check_number
from polytrain.core.protocols import Trainer


class Then(eqx.Module):
    """Runs `first`, and then `second` from the best model that `first` found.

    `first` gets `share` of the steps and of the time limit, and `second` all that is left. The
    result is the better of their models. Either may be a `Then` itself.
    """

    first: "Trainer | Then"
    second: "Trainer | Then"
    share: float = 0.2

    def __check_init__(self) -> None:
        check_number("share", self.share, 0, 1, "()")
        for part in (self.first, self.second):
            if not isinstance(part, Trainer | Then):
                raise InputError(f"Then takes trainers, such as Search(PSO()), not {part!r}.")


def stages(
    trainer: Trainer | Then, low: float = 0, high: float = 1
) -> list[tuple[Trainer, tuple[float, float]]]:
    """The trainers in order, each with the shares of the budget at which it begins and ends."""
    if not isinstance(trainer, Then):
        return [(trainer, (low, high))]
    middle = low + trainer.share * (high - low)
    return stages(trainer.first, low, middle) + stages(trainer.second, middle, high)
