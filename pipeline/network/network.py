"""Evaluates a stack of runs on their rows, by calling the compiled pass."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from pipeline.arrays import Array
from pipeline.network.compiling import compiled_pass
from pipeline.network.layout import Layout
from pipeline.network.spec import ACTIVATIONS
from pipeline.tasks import REGRESSION, Task

LOSS, GRADIENT, OUTPUTS, CURVATURE = range(4)  # What the pass is asked for.
ALL_ROWS = -1  # In place of a step's number.
# A chunk's signals should stay in the cache, but a long chunk spends less on adding up its sums.
CHUNK_BYTES, FEWEST_UNIT_BYTES, MOST_CHUNK_ROWS = 40_000, 512, 512
# From this many weights times rows, a batch is taken in two halves, which two threads can share.
# The halves depend on the run alone, so its bits do not depend on the number of cores.
WORTH_HALVING = 4_000_000
ALIGNMENT = 64  # bytes: a cache line


@dataclass(frozen=True, eq=False)
class StackRows:
    """The rows of each run of a stack. Runs that were given the same array share one copy of it.

    A row of `sources` holds where a run's rows start in `x`, in `y` and in `order`, and how many
    they are. `order` holds the shuffled row numbers from which batches are cut.
    """

    x: Array
    y: Array
    order: Array
    sources: Array

    @classmethod
    def of(
        cls,
        inputs: Sequence[Array],
        targets: Sequence[Array],
        dtype: DTypeLike,
        orders: Sequence[Array] = (),
    ) -> "StackRows":
        (x, x_starts), (y, y_starts) = _joined(inputs, dtype), _joined(targets, dtype)
        order, order_starts = _joined(orders or [np.arange(0)] * len(inputs), np.int64)
        sources = np.column_stack([x_starts, y_starts, order_starts, list(map(len, inputs))])
        return cls(x, y, order, sources.astype(np.int64))

    @cached_property
    def most(self) -> int:
        """The most rows that any run has."""
        return int(self.counts.max())

    @property
    def counts(self) -> Array:
        return self.sources[:, 3]

    @property
    def order_starts(self) -> Array:
        return self.sources[:, 2]

    def without(self, skipped: Array) -> "StackRows":
        """The same stack, in which the masked runs have no rows."""
        return replace(self, sources=np.where(skipped.reshape(-1, 1), 0, self.sources))

    def take(self, runs: Array) -> "StackRows":
        return replace(self, sources=self.sources[runs])


def _joined(arrays: Sequence[Array], dtype: DTypeLike) -> tuple[Array, list[int]]:
    """The distinct arrays, one after another, and where each of `arrays` starts."""
    distinct = {id(array): array for array in arrays}
    starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]), strict=False))
    joined = np.concatenate(list(distinct.values())) if len(distinct) > 1 else arrays[0]
    return np.ascontiguousarray(joined, dtype), [starts[id(array)] for array in arrays]


class Network:
    """Evaluates flat weights `(runs, size)`. `only`, a mask, spares the other runs the work."""

    def __init__(
        self,
        layout: Layout,
        activation: str,
        output: str,
        dtype: DTypeLike = np.float64,
        task: Task = REGRESSION,
        batch_rows: int = 0,
        is_mean: bool = False,
    ) -> None:
        """With `is_mean`, derivatives are those of the task's mean loss."""
        self.layout, self.task = layout, task
        self._dtype, self._pass = np.dtype(dtype), compiled_pass(np.dtype(dtype))
        rows = CHUNK_BYTES // (2 * self._dtype.itemsize * sum(layout.widths))
        fewest = FEWEST_UNIT_BYTES // self._dtype.itemsize
        self._chunk_rows = min(max(rows - rows % 32, fewest), MOST_CHUNK_ROWS)
        self._batch_rows, self._halved_from = batch_rows, math.ceil(WORTH_HALVING / layout.size)
        functions = [ACTIVATIONS.index(activation), ACTIVATIONS.index(output), task.loss]
        sizes = [
            self._chunk_rows,
            batch_rows,
            task.mean_factor(layout.widths[-1]) if is_mean else 0,
        ]
        self._plan = np.array([*functions, *sizes, self._halved_from, *layout.widths], np.int64)
        self._scratch: dict[tuple[int, bool], Array] = {}

    def loss(self, w: Array, rows: StackRows, only: Array | None = None) -> Array:
        """The task's loss, summed over each run's rows."""
        return self._run(LOSS, 0, w, rows, ALL_ROWS, only)[0][0]

    def evaluate(
        self,
        w: Array,
        rows: StackRows,
        gradient: bool,
        step: int = ALL_ROWS,
        only: Array | None = None,
    ) -> tuple[Array, Array | None]:
        """The summed losses above the factors that make them means, and the gradient if asked."""
        if not gradient:
            return self._run(LOSS, 0, w, rows, step, only)[0], None
        return self._run(GRADIENT, w.shape[1], w, rows, step, only)

    def gauss_newton(
        self, w: Array, rows: StackRows, step: int = ALL_ROWS, only: Array | None = None
    ) -> Array:
        """JᵀHJ as `(runs, size, size)`: J is the outputs' Jacobian, and H the loss's Hessian."""
        runs, size = w.shape
        lower = self._run(CURVATURE, size * size, w, rows, step, only)[1].reshape(runs, size, size)
        return np.where(np.tri(size, dtype=bool), lower, lower.mT)

    def predict(self, w: Array, x: Array) -> Array:
        """Every run's outputs for the same inputs, as `(runs, rows, outputs)`."""
        shape = len(w), len(x), self.layout.widths[-1]
        sources = np.array([[0, 0, 0, len(x)]] * len(w), np.int64)
        x = np.ascontiguousarray(x, self._dtype)
        rows = StackRows(x, x, self._plan, sources)  # Neither targets nor an order are read.
        return self._run(OUTPUTS, math.prod(shape[1:]), w, rows, ALL_ROWS, None)[1].reshape(shape)

    def _run(
        self, result: int, width: int, w: Array, rows: StackRows, step: int, only: Array | None
    ) -> tuple[Array, Array]:
        sources = rows.sources if only is None else rows.without(~only).sources
        # The compiled code trusts these, and would otherwise read outside its arrays.
        if w.shape != (len(sources), self.layout.size):
            raise ValueError(f"the weights must have the shape {len(sources), self.layout.size}")
        w = np.ascontiguousarray(w, self._dtype)
        given = result, self._plan, w, rows.x, rows.y, rows.order, sources, step

        def take_half(half: int) -> tuple[Array, Array]:
            losses, out = np.empty((2, len(w)), self._dtype), np.empty((len(w), width), self._dtype)
            self._pass(*given, half, self._scratch_for(half, result == CURVATURE), losses, out)
            return losses, out

        if (rows.most if step == ALL_ROWS else self._batch_rows) < self._halved_from:
            return take_half(0)
        with ThreadPoolExecutor(1) as other_thread:
            second = other_thread.submit(take_half, 1)
            losses, out = take_half(0)
        losses[0] += second.result()[0][0]
        out += second.result()[1]
        return losses, out

    def _scratch_for(self, half: int, has_jacobian: bool) -> Array:
        """A chunk's rows have signals, deltas, targets, a mark if real, and perhaps J."""
        if (half, has_jacobian) not in self._scratch:
            widths, itemsize = self.layout.widths, self._dtype.itemsize
            columns = 2 * sum(widths) + widths[-1] + 1 + (self.layout.size if has_jacobian else 0)
            room = np.empty(self._chunk_rows * columns + ALIGNMENT // itemsize, self._dtype)
            skipped = -room.__array_interface__["data"][0] % ALIGNMENT // itemsize
            self._scratch[half, has_jacobian] = room[skipped:]
        return self._scratch[half, has_jacobian]
