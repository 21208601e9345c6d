"""Forward and backward passes for a stack of runs.

Signals are stored as `(units, runs, rows)`, so that element-wise work sees one contiguous array.
Matrix products take `(runs, units, rows)` views of them: one product a run, which makes a run's
last bits independent of its neighbours. A last unit that is always 1 carries the bias.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from pipeline.arrays import Array
from pipeline.network.activations import ACTIVATIONS, Activation
from pipeline.network.layout import Layout

# Long tables pass in chunks of about this many unit values a run, so memory does not grow.
CHUNK_VALUES = 2**16
# Below this, BLAS picks its kernel by the strides, so they must not depend on the stack's size.
FEW_ROWS = 16


def stack_targets(tables: Sequence[Array], dtype: DTypeLike) -> Array:
    """One `(rows, outputs)` table a run, as `(outputs, runs, rows)`."""
    return np.ascontiguousarray(np.stack([table.T for table in tables], axis=1), dtype)


def stack_inputs(tables: Sequence[Array], dtype: DTypeLike) -> Array:
    """One `(rows, inputs)` table a run, as `(inputs + 1, runs, rows)` with the bias unit."""
    rows, inputs = tables[0].shape
    x = np.ones((inputs + 1, len(tables), rows), dtype)
    for run, table in enumerate(tables):
        x[:-1, run] = table.T
    return x


class Network:
    """Evaluates flat weights `(runs, size)` on stacked inputs and targets."""

    def __init__(self, layout: Layout, activation: str, output: str) -> None:
        self.layout = layout
        self.chunk_rows = max(128, CHUNK_VALUES // sum(layout.widths))
        self._activations = [ACTIVATIONS[activation]] * (len(layout.widths) - 2)
        self._activations.append(ACTIVATIONS[output])
        self._passes: dict[tuple[object, ...], _Pass] = {}

    def predict(self, w: Array, x: Array) -> Array:
        """The outputs, as `(runs, rows, outputs)`."""
        parts = [self._forward(w, x[:, :, rows]).output.copy() for rows in self._chunks(x)]
        return np.concatenate(parts, axis=2).transpose(1, 2, 0)

    def evaluate(self, w: Array, x: Array, y: Array, gradient: bool) -> tuple[Array, Array | None]:
        """Each run's SSE and, on request, the gradient of ½·SSE."""
        if x.shape[2] > self.chunk_rows:
            parts = (self.evaluate(w, x[..., at], y[..., at], gradient) for at in self._chunks(x))
            sse, total = next(parts)
            for part_sse, part in parts:
                sse += part_sse
                if total is not None:
                    total += part
            return sse, total
        done = self._forward(w, x)
        error = np.subtract(done.output, y, done.error)
        by_output = np.vecdot(error, error)
        # Python's sum adds in one order; NumPy's would change it for a stack of one.
        return sum(by_output[1:], by_output[0]), done.backward() if gradient else None

    def gauss_newton(self, w: Array, x: Array) -> Array:
        """JᵀJ as `(runs, size, size)`, J being the Jacobian of all outputs on all rows."""
        runs, size = w.shape
        total = np.zeros((runs, size, size), w.dtype)
        for rows in self._chunks(x):
            # With each row as a run of its own, a backward pass yields the rows of J.
            single_rows = x[:, :, rows].reshape(len(x), -1, 1)
            copies = np.repeat(w, single_rows.shape[1] // runs, axis=0)
            for output in range(self.layout.widths[-1]):
                done = self._forward(copies, single_rows)
                done.error.fill(0)
                done.error[output] = 1
                jacobian = done.backward().reshape(runs, -1, size)
                total += jacobian.mT @ jacobian
        return total

    def _chunks(self, x: Array) -> Iterator[slice]:
        return (slice(at, at + self.chunk_rows) for at in range(0, x.shape[2], self.chunk_rows))

    def _forward(self, w: Array, x: Array) -> "_Pass":
        key = (x.shape, x.dtype)
        if (buffers := self._passes.get(key)) is None:
            buffers = self._passes[key] = _Pass(self.layout, self._activations, x)
        buffers.forward(w, x)
        return buffers


def _signals(units: int, runs: int, rows: int, dtype: DTypeLike) -> Array:
    if rows < FEW_ROWS:
        return np.ones((runs, units, rows), dtype).swapaxes(0, 1)
    return np.ones((units, runs, rows), dtype)


class _Layer:
    """One layer's buffers, and the views of them that every step would otherwise make again."""

    def __init__(self, weights: Array, gradient: Array, activation: Activation, rows: int) -> None:
        runs, units, _ = weights.shape
        self.weights, self.gradient, self.activation = weights, gradient, activation
        self.weights_back = weights[:, :, :-1].mT
        with_bias = _signals(units + 1, runs, rows, weights.dtype)
        self.h = with_bias[:-1]
        self.z = _signals(units, runs, rows, weights.dtype) if activation.keeps_input else self.h
        self.delta = _signals(units, runs, rows, weights.dtype)
        self.signal, self.z_by_run, self.h_by_run, self.delta_by_run = (
            values.swapaxes(0, 1) for values in (with_bias, self.z, self.h, self.delta)
        )


class _Pass:
    """The buffers for inputs of one shape. Allocating them at each step would cost up to 3×."""

    def __init__(self, layout: Layout, activations: list[Activation], x: Array) -> None:
        inputs, runs, rows = x.shape
        self.w, self.gradient = np.empty((2, runs, layout.size), x.dtype)
        views = zip(layout.layers(self.w), layout.layers(self.gradient), activations, strict=True)
        self.layers = [_Layer(*view, rows) for view in views]
        self.output, self.error = self.layers[-1].h, self.layers[-1].delta
        self.x = _signals(inputs, runs, rows, x.dtype) if rows < FEW_ROWS else x
        self.rank_one = len(self.layers) == 2 and layout.widths[-1] == 1
        self.weighted_x = _signals(inputs, runs, rows, x.dtype)

    def forward(self, w: Array, x: Array) -> None:
        self.w[:] = w
        if x.shape[2] < FEW_ROWS:
            self.x[:] = x
        else:
            self.x = x
        signal = self.x.swapaxes(0, 1)
        for layer in self.layers:
            np.matmul(layer.weights, signal, layer.z_by_run)
            layer.activation.apply(layer.z, layer.h)
            signal = layer.signal

    def backward(self) -> Array:
        """Carry `error` back to the weights. This uses up the forward pass."""
        layer, *below = reversed(self.layers)
        layer.activation.to_slope(layer.z, layer.h)
        layer.delta *= layer.h
        for previous in below:
            np.matmul(layer.delta_by_run, previous.signal.mT, layer.gradient)
            previous.activation.to_slope(previous.z, previous.h)
            if self.rank_one:
                # With one output the hidden error is an outer product. Its two factors can go
                # on the small ends of the matrix product, which saves two passes over the layer.
                np.multiply(self.x, layer.delta, self.weighted_x)
                np.matmul(previous.h_by_run, self.weighted_x.transpose(1, 2, 0), previous.gradient)
                previous.gradient *= layer.weights_back.repeat(len(self.x), axis=2)
                return self.gradient.copy()
            # NumPy's matrix product is slow over an inner dimension of 1.
            product = np.multiply if len(layer.delta) == 1 else np.matmul
            product(layer.weights_back, layer.delta_by_run, previous.delta_by_run)
            previous.delta *= previous.h
            layer = previous
        np.matmul(layer.delta_by_run, self.x.transpose(1, 2, 0), layer.gradient)
        return self.gradient.copy()
