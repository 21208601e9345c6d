"""A trained network with its preprocessing, and the files that store it."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import Preprocessor
from pipeline.errors import PipelineError
from pipeline.models import Architecture, saved_architecture

FORMAT_VERSION = 2


def pack(arrays: dict[str, Array]) -> bytes:
    """Named arrays as the content of an `.npz` file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


@dataclass(frozen=True)
class Model:
    architecture: Architecture
    state: Array  # the weights, followed by any buffers
    preprocessor: Preprocessor

    @property
    def weights(self) -> Array:
        return self.state[: self.architecture.layout.size]

    @np.errstate(all="ignore")
    def predict(self, x: Array) -> Array:
        """From scaled inputs, `(rows, outputs)` in original units or as probabilities."""
        return self.preprocessor.restore(self.architecture.predict(self.state, x))

    def columns(self, predicted: Array, prefix: str = "predicted_") -> dict[str, Array]:
        """Predictions as the columns of a table: one for each target, then any probabilities."""
        task, outputs = self.preprocessor.task, self.preprocessor.outputs
        answers = task.answers(self.preprocessor.targets, outputs, predicted)
        return {prefix + name: each for name, each in answers.items()} | task.details(
            outputs, predicted
        )

    def to_files(self) -> dict[str, bytes]:
        description = {
            "format_version": FORMAT_VERSION,
            **self.architecture.describe(),
            "preprocessor": self.preprocessor.to_dict(),
        }
        arrays = _blocks(self.architecture, self.state)
        return {"model.json": json.dumps(description).encode(), "weights.npz": pack(arrays)}

    @classmethod
    def from_files(cls, read: Callable[[str], bytes]) -> Self:
        description = json.loads(read("model.json"))
        if description["format_version"] > FORMAT_VERSION:
            raise PipelineError("A newer version of this tool saved the model. Upgrade to use it.")
        architecture = saved_architecture(description)
        saved = np.load(io.BytesIO(read("weights.npz")))
        dtype = saved[architecture.layout.tensors[0].name].dtype
        state = np.empty(architecture.layout.size + architecture.buffers.size, dtype)
        for name, values in _blocks(architecture, state).items():
            values[:] = saved[name]
        return cls(architecture, state, Preprocessor.from_dict(description["preprocessor"]))


def _blocks(architecture: Architecture, state: Array) -> dict[str, Array]:
    """Views of a state by name, shaped as they are stored: as matrices and columns."""
    weights, buffers = np.hsplit(state[None], [architecture.layout.size])
    blocks = architecture.layout.blocks(weights) + architecture.buffers.blocks(buffers)
    return {block.name: block.values[0] for block in blocks}
