"""The `model.*` settings, and the random start that they describe."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from pipeline.arrays import Array
from pipeline.network.layout import Layout
from pipeline.ranges import NOT_NEGATIVE, Range

ACTIVATIONS = ("linear", "tanh", "relu", "gelu", "sigmoid")


@dataclass(frozen=True)
class ModelSpec:
    name: str
    hidden: tuple[Annotated[int, Range(1, 100_000, "[]")], ...]
    activation: Literal["tanh", "relu", "gelu", "sigmoid"]
    output: Literal["tanh", "linear"]
    init: Literal["article", "he", "glorot", "auto"]
    scaling: Literal["minmax", "standard"]
    label_noise: Annotated[float, NOT_NEGATIVE]
    loss: Literal["half_sse", "mse", "cross_entropy"]
    # The loss gains half of this times the sum of the squared weights, whatever the optimizer.
    l2: Annotated[float, NOT_NEGATIVE] = 0.0

    def layout(self, inputs: int, outputs: int) -> Layout:
        return Layout((inputs, *self.hidden, outputs))


def draw_start(model: ModelSpec, layout: Layout, rng: "np.random.RandomState") -> Array:
    """One run's first weights. The order of the draws is part of the articles' method."""
    flat = np.zeros((1, layout.size))
    layers = layout.layers(flat)
    rectified = model.activation in ("relu", "gelu")
    for layer in layers:
        weight, bias = layer[0, :, :-1], layer[0, :, -1]
        out, fan_in = weight.shape
        if model.init == "article" and layer is layers[-1]:
            weight[:] = rng.uniform(-1, 1, weight.shape)
            bias[:] = rng.uniform(-1, 1, out)
        elif model.init == "article":
            gain = 0.7 * out ** (1 / fan_in)
            bias[:] = gain * rng.rand(out)
            weight[:] = gain * rng.randn(out, fan_in)
        elif model.init == "he" or (model.init == "auto" and rectified):
            weight[:] = np.sqrt(2 / fan_in) * rng.randn(out, fan_in)
        else:
            weight[:] = np.sqrt(6 / (fan_in + out)) * rng.uniform(-1, 1, weight.shape)
    return flat[0]
