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
from pipeline.network import Layout, Network

FORMAT_VERSION = 2


def pack(arrays: dict[str, Array]) -> bytes:
    """Named arrays as the content of an `.npz` file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


@dataclass(frozen=True)
class Model:
    layout: Layout
    activation: str
    output: str
    weights: Array
    preprocessor: Preprocessor

    @np.errstate(all="ignore")
    def predict(self, x: Array) -> Array:
        """From scaled inputs, `(rows, outputs)` in original units or as probabilities."""
        network = Network(self.layout, self.activation, self.output, self.weights.dtype)
        return self.preprocessor.restore(network.predict(self.weights[None], x)[0])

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
            "widths": self.layout.widths,
            "activation": self.activation,
            "output": self.output,
            "preprocessor": self.preprocessor.to_dict(),
        }
        blocks = self.layout.blocks(self.weights[None])
        return {
            "model.json": json.dumps(description).encode(),
            "weights.npz": pack({block.name: block.values[0] for block in blocks}),
        }

    @classmethod
    def from_files(cls, read: Callable[[str], bytes]) -> Self:
        description = json.loads(read("model.json"))
        if description["format_version"] > FORMAT_VERSION:
            raise PipelineError("A newer version of this tool saved the model. Upgrade to use it.")
        layout = Layout(tuple(description["widths"]))
        saved = np.load(io.BytesIO(read("weights.npz")))
        flat = np.empty((1, layout.size), saved["w1"].dtype)
        for block in layout.blocks(flat):
            block.values[0] = saved[block.name]
        preprocessor = Preprocessor.from_dict(description["preprocessor"])
        return cls(layout, description["activation"], description["output"], flat[0], preprocessor)
