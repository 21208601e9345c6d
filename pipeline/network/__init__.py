"""A fully connected network, evaluated for a whole stack of runs at once."""

from pipeline.network.compiling import compiled_pass
from pipeline.network.layout import Block, Layout
from pipeline.network.loss import Loss
from pipeline.network.network import Network, StackRows
from pipeline.network.spec import ModelSpec, draw_start

__all__ = [
    "Block",
    "Layout",
    "Loss",
    "ModelSpec",
    "Network",
    "StackRows",
    "compiled_pass",
    "draw_start",
]
