"""The shortcomings of training that Shrestha and Mahmood list (2019), read from a run's figures."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from polytrain.core.seeds import generator

_NUDGE, _PROBED_ROWS = 0.01, 64
_VANISHED, _EXPLODED = 1e-4, 1e3  # of the gain; healthy networks lie between 0.01 and 100
_FLAT = 0.02  # a loss that moves by less than this share is standing still
_NO_BETTER = 0.005
_FEWEST_LOOKS = 8
# As shares of the constant model's loss.
_RISE, _GAP = 0.5, 0.3
_FOR_AN_ENSEMBLE = {
    "plateau": "If the linear model is better, try --model mlp. If not, the columns may not tell "
    "the target.",
    "overfitting": "Use more rows, so that some can be set aside to stop early; or --hidden 0.",
    "divergence": "Use --model ensemble with a smaller learning_rate, or clip=1.",
}


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    name: str
    evidence: str
    remedy: str


@dataclasses.dataclass(frozen=True)
class Figures:
    """What is known about a run. The losses are all in the same units."""

    steps: np.ndarray
    training: np.ndarray  # the loss at each of `steps`
    validation: np.ndarray  # likewise, or NaN
    kept: int  # the step that the model is from
    constant: float | None  # the training loss of the best constant prediction
    test: float | None  # the kept model's loss on the test rows
    gains: tuple[float, float] | None  # see `gain`: at the start, and of the kept model
    ensemble: bool


def gain(network: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> float:
    """How many times larger a small change is at the outputs than at the standardised inputs.

    The gradient goes back through the same layers, and so shrinks or grows by the same factor.
    """
    rows = inputs[:: len(inputs) // _PROBED_ROWS + 1]
    nudged = rows + _NUDGE * generator().standard_normal(rows.shape, np.float32)
    change = network(nudged).astype(float) - network(rows)
    return float(np.sqrt(np.mean(change**2)) / _NUDGE)


def diagnose(run: Figures) -> list[Diagnosis]:
    """What went wrong. A plateau is named only if nothing else explains it."""
    found = [*_gradients(run), *_divergence(run)]
    found = [*(found or _plateau(run)), *_overfitting(run)]
    if run.ensemble:
        return [
            dataclasses.replace(x, remedy=_FOR_AN_ENSEMBLE.get(x.name, x.remedy)) for x in found
        ]
    return found


def _gradients(run: Figures) -> Iterator[Diagnosis]:
    if run.gains is None:
        return
    first, last = run.gains
    passing = f"A signal through the layers is scaled by {first:.2g} at the start and {last:.2g}"
    if not max(first, last) < _EXPLODED:
        yield Diagnosis(
            "exploding gradients",
            f"{passing} in the model that was kept.",
            "Use init=glorot, a smaller learning_rate, clip=1 or batch_norm=true.",
        )
    elif last < _VANISHED:
        yield Diagnosis(
            "vanishing gradients",
            f"{passing} in the model that was kept, so the first layers cannot learn.",
            "Use activation=relu with init=he, batch_norm=true, or fewer layers."
            if first < 100 * _VANISHED
            else "The units died or saturated in training. Use a smaller learning_rate, or clip=1.",
        )


def _divergence(run: Figures) -> Iterator[Diagnosis]:
    loss, unit = run.training, run.constant or abs(run.training[0])
    late = _late(loss)
    if late - loss.min() > _RISE * max(unit, abs(loss.min())):
        yield Diagnosis(
            "divergence",
            f"The training loss rose from {loss.min():.3g} to {late:.3g}.",
            "Use a smaller learning_rate, or clip=1.",
        )


def _late(losses: np.ndarray) -> float:
    return float(np.median(losses[-(len(losses) // 10 + 1) :]))


def _plateau(run: Figures) -> Iterator[Diagnosis]:
    if len(run.steps) < _FEWEST_LOOKS or not run.constant:
        return
    late, earlier = _late(run.training), _late(run.training[: len(run.training) // 2 + 1])
    if late > max((1 - _FLAT) * earlier, (1 - _NO_BETTER) * run.constant):
        yield Diagnosis(
            "plateau",
            f"The training loss levelled off at {late:.3g}, and a constant prediction has "
            f"{run.constant:.3g}.",
            "Use a larger learning_rate, momentum (adam has it), a wider network or the trainer "
            "restarts. If the linear model is no better, the columns may not tell the target.",
        )


def _overfitting(run: Figures) -> Iterator[Diagnosis]:
    if not run.constant:
        return
    kept = min(int(np.searchsorted(run.steps, run.kept)), len(run.steps) - 1)
    train, held, margin = run.training, run.validation, _GAP * run.constant
    remedy = "Use more rows, a smaller network, dropout=0.2, l2=0.001, or the trainer bayesian-lm"
    if np.isfinite(held[kept]):
        if held[-1] - held[kept] > margin and train[-1] < train[kept] and not run.ensemble:
            yield Diagnosis(
                "overfitting",
                f"After step {run.kept:,} the training loss fell from {train[kept]:.3g} to "
                f"{train[-1]:.3g} while the validation loss rose from {held[kept]:.3g} to "
                f"{held[-1]:.3g}. The model from that step was kept.",
                f"{remedy}.",
            )
    elif run.test is not None and run.test - train[kept] > margin and run.test > 2 * train[kept]:
        yield Diagnosis(
            "overfitting",
            f"The loss is {train[kept]:.3g} on training rows and {run.test:.3g} on test rows.",
            f"{remedy}; or stop early, with validation_fraction=0.15.",
        )
