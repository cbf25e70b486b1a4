"""`polytrain.select_instances`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from polytrain.core.errors import InputError, check_count

MAX_INSTANCES = 50_000
_BLOCK_CELLS = 1 << 22


def select_instances(X: Any, y: Any, neighbours: int = 3) -> np.ndarray:
    """The numbers of the rows that iterative case filtering keeps (Brighton and Mellish, 2002).

    Rows that their nearest `neighbours` outvote go first. Then, again and again, so do those that
    reach more rows than reach them; a row reaches those that are nearer than its nearest enemy.
    What is left lies along the borders. Distances are Euclidean, so scale the columns first.
    A class that would vanish is kept as it was.
    """
    check_count("neighbours", neighbours)
    try:
        x, labels = np.asarray(X, float), np.unique(np.ravel(y), return_inverse=True)[1]
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers, and y labels of one type: {error}.") from error
    if x.ndim != 2 or len(x) != len(labels) or not np.isfinite(x).all():
        raise InputError("X must be a matrix of finite numbers, with a row for each label in y.")
    if not neighbours < len(x) <= MAX_INSTANCES:
        raise InputError(f"Give from {neighbours + 1} to {MAX_INSTANCES:,} rows, not {len(x):,}.")
    kept = np.flatnonzero(_sparing(_agreed(x, labels, neighbours), labels))
    while not (keep := _sparing(_needed(x[kept], labels[kept]), labels[kept])).all():
        kept = kept[keep]
    return kept


def _sparing(keep: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return keep | ~np.isin(labels, labels[keep])


def _distances(x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of row numbers, each with its distances to every other row."""
    for rows in np.array_split(np.arange(len(x)), len(x) ** 2 // _BLOCK_CELLS + 1):
        distances = cdist(x[rows], x, "sqeuclidean")
        distances[np.arange(len(rows)), rows] = np.inf
        yield rows, distances


def _agreed(x: np.ndarray, labels: np.ndarray, neighbours: int) -> np.ndarray:
    """Wilson's editing: whether no class has more of a row's neighbours than its own."""
    votes = np.concatenate(
        [labels[np.argpartition(d, neighbours - 1)[:, :neighbours]] for _, d in _distances(x)]
    )
    most = np.max([(votes == column[:, None]).sum(1) for column in votes.T], 0)
    return (votes == labels[:, None]).sum(1) == most


def _needed(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    reachable, coverage = np.zeros((2, len(x)), int)
    for rows, distances in _distances(x):
        enemy = np.where(labels[rows, None] != labels, distances, np.inf).min(1, keepdims=True)
        local = distances < enemy
        reachable[rows] = local.sum(1)
        coverage += local.sum(0)
    return reachable <= coverage
