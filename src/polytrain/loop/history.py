"""The record of a run."""

import dataclasses

import numpy as np

COLUMNS = ("step", "seconds", "cost", "loss", "validation")
_EVERY_STEP_UP_TO = 1024


@dataclasses.dataclass
class History:
    """Rows of `COLUMNS`, followed by the trainers' own columns. How steps are chunked is not seen.

    With validation there is a row for each look at it. Without, there is one for each of the
    first 1,024 steps, and then 512 for each doubling. The last step always has a row.
    """

    names: list[str]
    blocks: list[np.ndarray] = dataclasses.field(default_factory=list)
    open_row: list[float] | None = None  # the latest step, if it has no row yet
    open_losses: list[float] = dataclasses.field(default_factory=list)

    def add(self, columns: dict[str, np.ndarray], *, thin: bool, averaged: bool) -> None:
        """Record consecutive steps. `averaged` gives each row the mean loss since the last row."""
        steps = columns["step"]
        blank = np.full(len(steps), np.nan)
        table = np.column_stack([columns.get(name, blank) for name in self.names])
        spacing = 2 ** np.maximum(np.ceil(np.log2(steps / _EVERY_STEP_UP_TO)), 0)
        kept = np.flatnonzero(steps % spacing == 0) if thin else np.empty(0, int)
        if averaged:
            losses = np.concatenate([self.open_losses, columns["loss"]])
            ends = np.unique([*kept, len(steps) - 1]) + len(self.open_losses) + 1
            starts = np.concatenate([[0], ends[:-1]])
            means = np.add.reduceat(losses, starts) / (ends - starts)
            table[ends - len(self.open_losses) - 1, COLUMNS.index("loss")] = means
            self.open_losses = losses[starts[-1] :].tolist()
        self.blocks.append(table[kept])
        self.open_row = table[-1].tolist()
        if len(kept) and kept[-1] == len(steps) - 1:
            self.open_row, self.open_losses = None, []

    def close(self, **values: float) -> None:
        """Give the latest step a row, if it has none, and set these columns in it."""
        if self.open_row is not None:
            self.blocks.append(np.array([self.open_row]))
            self.open_row, self.open_losses = None, []
        for name, value in values.items():
            self.blocks[-1][-1, self.names.index(name)] = value

    def table(self) -> np.ndarray:
        return np.concatenate([np.empty((0, len(self.names))), *self.blocks])

    def columns(self) -> dict[str, np.ndarray]:
        columns = dict(zip(self.names, self.table().T.copy(), strict=True))
        return columns | {"step": columns["step"].astype(int)}
