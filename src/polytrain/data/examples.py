"""Rows with their targets, ready to be divided and learned from."""

import dataclasses

import numpy as np

from polytrain.data.kinds import Typed
from polytrain.data.split import duplicate_groups, split, split_by_time
from polytrain.data.targets import Classes, Target


@dataclasses.dataclass(frozen=True)
class Examples:
    """`truth` holds class numbers, or a column of values for each target."""

    inputs: Typed
    target: Target
    truth: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None = None  # rows that must stay together; by default, duplicates
    times: np.ndarray | None = None  # if given, the rows set aside are the latest

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: np.ndarray) -> "Examples":
        groups, times = (None if x is None else x[rows] for x in (self.groups, self.times))
        inputs, truth, weights = self.inputs.take(rows), self.truth[rows], self.weights[rows]
        return Examples(inputs, self.target, truth, weights, groups, times)

    def divide(self, share: float, seed: tuple[int, ...]) -> tuple["Examples", "Examples"]:
        """The rows that stay, and about `share` of them, set aside."""
        [(kept, aside)] = self.folds(share, seed, 1)
        return self.take(kept), self.take(aside)

    def folds(
        self, share: float, seed: tuple[int, ...], count: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The row numbers of `count` such divisions. They set aside different rows if they can."""
        if self.times is not None:
            return [split_by_time(self.times, share)] * count
        groups = duplicate_groups(self.inputs.table) if self.groups is None else self.groups
        classes = self.truth if isinstance(self.target, Classes) else None
        return [split(groups, share, seed, classes, turn) for turn in range(count)]
