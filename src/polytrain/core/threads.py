"""NumPy work on every core."""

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
