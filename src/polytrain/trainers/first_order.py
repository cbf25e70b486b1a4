"""The named gradient trainers. Where PyTorch has the method, the equations are its own."""

import inspect
from collections.abc import Callable
from typing import Any

import optax

from polytrain.core.errors import InputError, check_number, unknown
from polytrain.trainers import rules
from polytrain.trainers.gradient import Gradient
from polytrain.trainers.scaled import ScaledAdam
from polytrain.trainers.techniques import TECHNIQUES

# Optax starts the sum at 0.1 and puts ε under the root, where 1e-20 stands for PyTorch's 1e-10.
_PLAIN_ADAGRAD: dict = {"initial_accumulator_value": 0.0, "eps": 1e-20}
_OPTAX_RATES = {"adadelta": 1.0, "lars": 1.0, "lbfgs": 1.0, "sgd": 0.1}  # for the rest, 0.005


def _with_techniques(factory: Any) -> Callable[..., Gradient]:
    """Spell out `**more` in the signature, which is what lists and checks a trainer's settings."""
    signature = inspect.signature(factory)
    own = {name: x for name, x in signature.parameters.items() if name != "more"}
    kind = inspect.Parameter.KEYWORD_ONLY
    more = [inspect.Parameter(name, kind, default=None) for name in TECHNIQUES if name not in own]
    factory.__signature__ = signature.replace(parameters=[*own.values(), *more])
    return factory


def _check_shares(**shares: float) -> None:
    for name, value in shares.items():
        check_number(name, value, 0, 1, "[)")


@_with_techniques
def gd(learning_rate: float = 0.1, schedule: str = "cosine", **more: Any) -> Gradient:
    """Batch gradient descent: θ ← θ − η·g, with g over all rows."""
    return Gradient(optax.sgd, learning_rate, schedule=schedule, batch_size=None, **more)


@_with_techniques
def sgd(learning_rate: float = 0.1, schedule: str = "cosine", **more: Any) -> Gradient:
    """Mini-batch gradient descent: θ ← θ − η·g, with the rows reshuffled each epoch."""
    return Gradient(optax.sgd, learning_rate, schedule=schedule, **more)


@_with_techniques
def oddball_sgd(
    learning_rate: float = 0.1, schedule: str = "cosine", sampling: str = "oddball", **more: Any
) -> Gradient:
    """Simpson's SGD (2015), which draws rows in proportion to their present loss."""
    return sgd(learning_rate, schedule, sampling=sampling, **more)


@_with_techniques
def momentum(
    learning_rate: float = 0.02, momentum: float = 0.9, schedule: str = "cosine", **more: Any
) -> Gradient:
    """Polyak's momentum: v ← α·v − η·g; θ ← θ + v."""
    _check_shares(momentum=momentum)
    return Gradient(optax.sgd, learning_rate, schedule=schedule, momentum=momentum, **more)


@_with_techniques
def adagrad(learning_rate: float = 0.05, schedule: str = "cosine", **more: Any) -> Gradient:
    """AdaGrad: s ← s + g²; θ ← θ − η·g/(√s + ε)."""
    return Gradient(optax.adagrad, learning_rate, schedule=schedule, **_PLAIN_ADAGRAD, **more)


@_with_techniques
def rmsprop(
    learning_rate: float = 0.002, decay: float = 0.9, schedule: str = "cosine", **more: Any
) -> Gradient:
    """RMSProp: s ← ρ·s + (1 − ρ)·g²; θ ← θ − η·g/(√s + ε)."""
    _check_shares(decay=decay)
    more |= {"decay": decay, "eps_in_sqrt": False}
    return Gradient(optax.rmsprop, learning_rate, schedule=schedule, **more)


@_with_techniques
def adam(
    learning_rate: float = 0.005,
    b1: float = 0.9,
    b2: float = 0.999,
    schedule: str = "cosine",
    **more: Any,
) -> Gradient:
    """Adam: moving averages m of g and v of g², corrected for bias; θ ← θ − η·m/(√v + ε)."""
    _check_shares(b1=b1, b2=b2)
    return Gradient(optax.adam, learning_rate, schedule=schedule, b1=b1, b2=b2, **more)


@_with_techniques
def scaled_adam(
    learning_rate: float = 0.1, prior: float = 1.0, schedule: str = "one-cycle", **more: Any
) -> Gradient:
    """The ensemble's trainer: a short cycle of Adam, with a prior that more rows outweigh."""
    return ScaledAdam(learning_rate, prior, schedule, **more)


@_with_techniques
def delta_bar_delta(
    learning_rate: float = 0.05,
    gain: float = 0.005,
    loss: float = 0.3,
    memory: float = 0.7,
    **more: Any,
) -> Gradient:
    """Each weight's rate gains κ while g agrees with its average, and loses a share φ if not."""
    check_number("gain", gain)
    _check_shares(loss=loss, memory=memory)
    more |= {"gain": gain, "loss": loss, "memory": memory}
    return Gradient(rules.delta_bar_delta, learning_rate, batch_size=None, **more)


@_with_techniques
def quickprop(learning_rate: float = 0.05, growth: float = 1.75, **more: Any) -> Gradient:
    """QuickProp: Δ ← Δ·g/(g_before − g), at most `growth` times Δ; a gradient step to start."""
    check_number("growth", growth, ends="(]")
    return Gradient(rules.quickprop, learning_rate, batch_size=None, growth=growth, **more)


@_with_techniques
def rprop(
    learning_rate: float = 0.01, grow: float = 1.2, shrink: float = 0.5, **more: Any
) -> Gradient:
    """Rprop: steps follow the sign of g; each grows while that holds, and shrinks when it flips."""
    check_number("grow", grow, 1)
    check_number("shrink", shrink, 0, 1, "(]")
    return Gradient(rules.rprop, learning_rate, batch_size=None, grow=grow, shrink=shrink, **more)


@_with_techniques
def any_optax(
    optimiser: str = "adamw",
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    schedule: str = "cosine",
    **more: Any,
) -> Gradient:
    """The Optax optimiser of this name, such as "lion" or "nadam", at its other defaults."""
    if optimiser not in (known := optax_optimisers()):
        raise unknown("Optax optimiser", optimiser, known)
    factory = getattr(optax, optimiser)
    if weight_decay is not None:
        check_number("weight_decay", weight_decay)
        if "weight_decay" not in inspect.signature(factory).parameters:
            raise InputError(f"Optax's {optimiser} has no weight_decay. Use l2.")
        more["weight_decay"] = weight_decay
    rate = _OPTAX_RATES.get(optimiser, 0.005) if learning_rate is None else learning_rate
    return Gradient(factory, rate, schedule=schedule, **more)


def optax_optimisers() -> list[str]:
    """Those that Optax defines beside Adam, and that need no setting but a learning rate."""

    def plain(function: Any) -> bool:
        first, *rest = inspect.signature(function).parameters.values()
        return first.name == "learning_rate" and all(x.default is not x.empty for x in rest)

    beside = inspect.getmembers(
        optax, lambda x: inspect.getmodule(x) is inspect.getmodule(optax.adam)
    )
    return [name for name, function in beside if plain(function)]
