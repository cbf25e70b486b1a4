"""What a model predicts: classes, or values."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from polytrain.core.errors import InputError, check_number
from polytrain.data.scaling import moments

_ERRORS_KEPT = 999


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
    # Absolute errors on rows that were not trained on, in order, with a column for each target.
    errors: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 1)))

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

    def having_missed_by(self, misses: np.ndarray) -> "Values":
        """With `errors` from these standardised ones. Many are thinned to evenly spaced ranks."""
        count = min(len(misses), _ERRORS_KEPT)
        ranks = -(-(len(misses) + 1) * np.arange(1, count + 1) // (count + 1))
        errors = np.sort(np.abs(misses), axis=0)[ranks - 1] * self.deviation
        return dataclasses.replace(self, errors=errors)

    @property
    def most_coverage(self) -> float:
        return len(self.errors) / (len(self.errors) + 1)

    def half_widths(self, coverage: float) -> np.ndarray:
        """For each target, the error that this share of new rows should stay within.

        This is split conformal prediction: of m errors, the one of rank ⌈(m + 1)·coverage⌉.
        """
        check_number("The coverage", coverage, 0, 1, "()")
        if not len(self.errors):
            raise InputError(
                "This model has no intervals, because no rows were held out to measure its errors. "
                "That takes a validation_fraction above 0, and enough rows to set 10 aside."
            )
        if coverage > self.most_coverage:
            raise InputError(
                f"This model's {len(self.errors):,} held-out errors support a coverage of at most "
                f"{math.floor(1000 * self.most_coverage) / 1000}, not {coverage}."
            )
        return self.errors[max(math.ceil((len(self.errors) + 1) * coverage - 1e-9), 1) - 1]


Target = Classes | Values
