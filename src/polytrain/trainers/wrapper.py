"""A trainer around another."""

import dataclasses
from typing import Self

from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.core.protocols import Offer, Plan, Problem, Trainer


class Wrapper(Trainer):
    """Needs, reports and plans what the `inner` trainer does."""

    inner: Trainer

    def __check_init__(self) -> None:
        if not isinstance(self.inner, Trainer):
            raise InputError(
                f"{type(self).__name__} takes one trainer, such as Gradient(optax.adam) or "
                f"Search(PSO()), not {type(self.inner).__name__}."
            )

    @property
    def needs(self) -> frozenset[Offer]:
        return self.inner.needs

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inner.columns

    @property
    def backpropagates(self) -> bool:
        return self.inner.backpropagates

    @property
    def remedy(self) -> str:
        return self.inner.remedy

    def weight_budget(self, rows: int, outputs: int) -> int | None:
        return self.inner.weight_budget(rows, outputs)

    def suited(self, problem: Problem) -> Self:
        return dataclasses.replace(self, inner=self.inner.suited(problem))

    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        return self.inner.plan(problem, data, batch_size)
