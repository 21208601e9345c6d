"""Sums and norms that keep runs apart, for whole runs and for each weight matrix and bias."""

from functools import cache

import numpy as np

from pipeline.arrays import Array
from pipeline.models import Layout


def dot(a: Array, b: Array) -> Array:
    """Each run's inner product, as a `(runs, 1)` column."""
    return np.vecdot(a, b)[:, None]


def norm(a: Array) -> Array:
    """Each run's Euclidean length, as a `(runs, 1)` column."""
    return np.sqrt(dot(a, a))


class Blocks:
    """Goes between `(runs, size)` arrays and `(runs, blocks)` ones, with no loop over blocks."""

    def __init__(self, layout: Layout) -> None:
        self._block_of = np.empty(layout.size, np.intp)
        for number, block in enumerate(layout.blocks(self._block_of[None])):
            block.values[:] = number
        self.sizes = np.bincount(self._block_of).astype(np.float32)
        self._order = np.argsort(self._block_of, kind="stable")
        self._starts = np.flatnonzero(np.diff(self._block_of[self._order], prepend=-1))

    def sums(self, flat: Array) -> Array:
        return np.add.reduceat(flat.take(self._order, axis=1), self._starts, axis=1)

    def norms(self, flat: Array) -> Array:
        return np.sqrt(self.sums(flat * flat))

    def spread(self, per_block: Array) -> Array:
        """Give every weight the value of its block."""
        return per_block.take(self._block_of, axis=1)


blocks_of = cache(Blocks)
