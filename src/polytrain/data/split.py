"""Setting rows aside, for validation or for testing."""

import numpy as np

from polytrain.core.seeds import generator
from polytrain.data.table import Table, Text

_COMMON = 0.01  # a row that is repeated more than this share of the time is just the distribution


def duplicate_groups(table: Table) -> np.ndarray:
    """A number per row, shared by rows with equal inputs. Very common rows each get their own."""
    digest = np.zeros(table.rows, np.uint64)
    for column in table.columns.values():
        values = column.codes.astype(float) if isinstance(column, Text) else column + 0.0
        digest ^= values.view(np.uint64)
        digest ^= digest >> np.uint64(32)
        digest *= np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(29)
    _, first, groups, sizes = np.unique(digest, True, True, True)
    common = sizes > max(_COMMON * table.rows, 10)
    return np.where(common[groups], np.arange(table.rows), first[groups])


def split(
    groups: np.ndarray,
    share: float,
    seed: tuple[int, ...],
    classes: np.ndarray | None = None,
    turn: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that stay, and of about `share` of them that are set aside.

    A group is never divided. Each class is set aside in proportion, and keeps a group in. Each
    `turn` sets aside about the next share of the same shuffle.
    """
    _, first, member_of, sizes = np.unique(groups, True, True, True)
    strata = np.zeros(len(first), int) if classes is None else classes[first]
    order = np.lexsort(((generator(*seed).random(len(first)) - turn * share) % 1, strata))
    strata, sizes = strata[order], sizes[order]
    totals = np.bincount(strata, sizes)
    through = np.cumsum(sizes) - (np.cumsum(totals) - totals)[strata]
    aside = np.zeros(len(first), bool)
    aside[order] = (through - sizes / 2 < share * totals[strata]) & (through < totals[strata])
    if classes is not None:  # a class may occur only in groups that began with another
        lost = np.isin(classes, classes[~aside[member_of]], invert=True)
        aside[member_of[lost]] = False
    return np.flatnonzero(~aside[member_of]), np.flatnonzero(aside[member_of])


def split_by_time(times: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The earlier rows, and about `share` of the latest. Rows of one time stay together."""
    later = times > np.quantile(times, 1 - share, method="inverted_cdf")
    return np.flatnonzero(~later), np.flatnonzero(later)
