"""NumPy generators for shuffling on the host."""

import numpy as np

_SALT = 0x706F6C79


def generator(*seed: int) -> np.random.Generator:
    """A stream that is not `default_rng(seed)`'s.

    Data simulated from that same stream would be split by its first column, not at random.
    """
    return np.random.default_rng([_SALT, *seed])
