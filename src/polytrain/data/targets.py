"""What a model predicts: classes, or values."""

import dataclasses
from typing import ClassVar

import numpy as np

from polytrain.core.errors import InputError
from polytrain.data.scaling import moments


@dataclasses.dataclass(frozen=True)
class Classes:
    """One output per label. Targets are positions in `labels`."""

    task: ClassVar[str] = "classification"
    names: list[str]  # of the one target column
    labels: np.ndarray
    threshold: float = 0.0  # is taken from the last logit

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def fitted(self, truth: np.ndarray, weights: np.ndarray) -> "Classes":
        return self

    def encode(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities, from logits."""
        logits = outputs.astype(float)
        logits[:, -1] -= self.threshold
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Values:
    """One output per target. The network learns `(value − mean) / deviation`."""

    task: ClassVar[str] = "regression"
    names: list[str]
    flat: bool  # the one target was given as a vector, so predictions are a vector too
    mean: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(1))
    deviation: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(1))

    @property
    def outputs(self) -> int:
        return len(self.names)

    def fitted(self, truth: np.ndarray, weights: np.ndarray) -> "Values":
        if np.abs(truth).max() > 1e150:
            raise InputError("The target has values past 1e150, too large to square. Rescale it.")
        mean, deviation = moments(truth, weights)
        return dataclasses.replace(self, mean=mean, deviation=deviation)

    def encode(self, truth: np.ndarray) -> np.ndarray:
        return (truth - self.mean) / np.where(self.deviation > 0, self.deviation, 1)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Values in the user's units, one column per target."""
        return outputs * self.deviation + self.mean


Target = Classes | Values
