"""Which rows each step sees."""

import numpy as np

from polytrain.core.seeds import generator

_BLOCK = 1 << 15  # rows shuffled at a time, so that short epochs are not paid for one by one


class Order:
    """An endless stream of epochs, each a fresh shuffle. It depends only on the seed."""

    def __init__(self, rows: int, batch_size: int, seed: tuple[int, ...]) -> None:
        self._epochs = np.broadcast_to(np.arange(rows, dtype=np.int32), (-(-_BLOCK // rows), rows))
        self._batch_size, self._seed = batch_size, seed
        self._latest = -1, np.empty(0, np.int32)

    def batches(self, first: int, count: int) -> np.ndarray:
        """Row numbers of shape `(count, batch_size)` for the steps from `first` on."""
        start, stop = first * self._batch_size, (first + count) * self._batch_size
        length = self._epochs.size
        parts = [
            self._block(block)[max(start - block * length, 0) : stop - block * length]
            for block in range(start // length, -(-stop // length))
        ]
        return np.concatenate(parts).reshape(count, -1)

    def _block(self, number: int) -> np.ndarray:
        if self._latest[0] != number:
            shuffled = generator(*self._seed, 2, number).permuted(self._epochs, axis=1)
            self._latest = number, shuffled.ravel()
        return self._latest[1]
