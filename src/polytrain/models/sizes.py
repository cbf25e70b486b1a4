"""Checks on the sizes of a network's layers."""

import itertools
from typing import Any

import numpy as np

from polytrain.core.errors import InputError, check_count

MAX_WEIGHTS = 200_000_000


def checked_sizes(in_size: int, hidden: Any, out_size: int) -> tuple[int, ...]:
    """The size of every layer, in order."""
    sizes = (in_size, *(hidden if np.ndim(hidden) else [hidden]), out_size)
    for size in sizes:
        check_count("Each layer's size (in_size, hidden, out_size)", size)
    sizes = tuple(map(int, sizes))
    weights = sum(a * b for a, b in itertools.pairwise(sizes))
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"Layers of {sizes} need {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use smaller hidden layers."
        )
    return sizes


def one_width(hidden: Any) -> int:
    """For a network that has exactly one hidden layer."""
    if np.size(hidden) != 1:
        raise InputError(f"This model has one hidden layer, so give one width, not {hidden!r}.")
    return checked_sizes(1, hidden, 1)[1]
