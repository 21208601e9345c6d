"""Where each layer's weights and biases lie in the flat `(runs, size)` array."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from pipeline.arrays import Array


class Block(NamedTuple):
    """One weight matrix `(runs, out, in)` or bias `(runs, out, 1)`, as a view of a flat array."""

    name: str
    is_bias: bool
    values: Array


@dataclass(frozen=True)
class Layout:
    """The shape of a network: `widths` counts the inputs, each hidden layer and the outputs."""

    widths: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        """The number of weights and biases in one run."""
        return sum(out * (fan_in + 1) for fan_in, out in pairwise(self.widths))

    def layers(self, flat: Array) -> list[Array]:
        """One `(runs, out, in + 1)` view a layer. The bias is the last column."""
        views, start = [], 0
        for fan_in, out in pairwise(self.widths):
            stop = start + out * (fan_in + 1)
            views.append(flat[:, start:stop].reshape(len(flat), out, fan_in + 1))
            start = stop
        return views

    def blocks(self, flat: Array) -> list[Block]:
        """The views `w1`, `b1`, `w2`, `b2`, … of `flat`. Writing to one writes to `flat`."""
        blocks = []
        for number, layer in enumerate(self.layers(flat), start=1):
            blocks.append(Block(f"w{number}", False, layer[:, :, :-1]))
            blocks.append(Block(f"b{number}", True, layer[:, :, -1:]))
        return blocks
