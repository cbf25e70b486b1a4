"""NumPy work on every core."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_WORTH_THREADS = 1 << 21


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any], numbers: int) -> list[Any]:
    """`function` of each item, in threads if the job touches enough `numbers` to repay them."""
    if numbers < _WORTH_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(function, items))


def blas_threads(count: int | None) -> contextlib.AbstractContextManager[Any]:
    """Hold LAPACK to this many threads for a while. None leaves it alone.

    After each call its threads spin, waiting for the next, on the cores that XLA needs.
    """
    return (
        contextlib.nullcontext() if count is None else _pools().limit(limits=count, user_api="blas")
    )


@functools.cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  # whose LAPACK is the one that JAX calls
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()
