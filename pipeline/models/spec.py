"""The `model.*` settings, and the architecture that they or a saved model describe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from pipeline.models.architecture import Architecture
from pipeline.models.mlp.network import Mlp
from pipeline.ranges import NOT_NEGATIVE, Range

# Thousands of jobs share a few networks, and so work out each layout once.
_shared_mlp = cache(Mlp)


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

    def architecture(self, inputs: int, outputs: int) -> Architecture:
        return _shared_mlp((inputs, *self.hidden, outputs), self.activation, self.output, self.init)


def saved_architecture(description: dict[str, Any], read: Callable[[str], bytes]) -> Architecture:
    """The architecture that a model.json describes. `read` gives one of its `files` by name."""
    return Mlp(tuple(description["widths"]), description["activation"], description["output"])
