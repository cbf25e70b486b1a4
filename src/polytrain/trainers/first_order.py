"""The named gradient trainers. Their equations are PyTorch's; their rates fall along a cosine."""

import optax

from polytrain.core.errors import check_number
from polytrain.trainers.gradient import Gradient


def gd(learning_rate: float = 0.1, schedule: str = "cosine") -> Gradient:
    """Batch gradient descent: θ ← θ − η·g, with g over all rows."""
    return Gradient(optax.sgd, learning_rate, schedule=schedule, batch_size=None)


def sgd(learning_rate: float = 0.1, schedule: str = "cosine") -> Gradient:
    """Mini-batch gradient descent: θ ← θ − η·g, with the rows reshuffled each epoch."""
    return Gradient(optax.sgd, learning_rate, schedule=schedule)


def momentum(
    learning_rate: float = 0.02, momentum: float = 0.9, schedule: str = "cosine"
) -> Gradient:
    """Polyak's momentum: v ← α·v − η·g; θ ← θ + v."""
    check_number("momentum", momentum, 0, 1, "[)")
    return Gradient(optax.sgd, learning_rate, schedule=schedule, momentum=momentum)


def adagrad(learning_rate: float = 0.05, schedule: str = "cosine") -> Gradient:
    """AdaGrad: s ← s + g²; θ ← θ − η·g/(√s + ε)."""
    return Gradient(optax.adagrad, learning_rate, schedule=schedule, **_PLAIN_ADAGRAD)


def rmsprop(learning_rate: float = 0.002, decay: float = 0.9, schedule: str = "cosine") -> Gradient:
    """RMSProp: s ← ρ·s + (1 − ρ)·g²; θ ← θ − η·g/(√s + ε)."""
    check_number("decay", decay, 0, 1, "[)")
    return Gradient(optax.rmsprop, learning_rate, schedule=schedule, decay=decay, eps_in_sqrt=False)


def adam(
    learning_rate: float = 0.005, b1: float = 0.9, b2: float = 0.999, schedule: str = "cosine"
) -> Gradient:
    """Adam: moving averages m of g and v of g², corrected for bias; θ ← θ − η·m/(√v + ε)."""
    check_number("b1", b1, 0, 1, "[)")
    check_number("b2", b2, 0, 1, "[)")
    return Gradient(optax.adam, learning_rate, schedule=schedule, b1=b1, b2=b2)


# Optax starts the sum at 0.1 and puts ε under the root, where 1e-20 stands for PyTorch's 1e-10.
_PLAIN_ADAGRAD: dict = {"initial_accumulator_value": 0.0, "eps": 1e-20}
