"""A run as it is read back from a store."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.network import Array
from pipeline.training import Model, Outcome

SWEEP_TAG = "sweep."  # Followed by a sweep's id. The value is that sweep's command.


@dataclass(frozen=True, eq=False)
class Run:
    """`metrics` holds each metric's last value. `read` fetches an artifact by its path."""

    id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    read: Callable[[str], bytes] = field(repr=False)
    experiment_id: str = "0"

    @property
    def diverged(self) -> bool:
        return self.tags["outcome"] == Outcome.DIVERGED

    @property
    def sweeps(self) -> dict[str, str]:
        """The id and command of each sweep that trained or reused this run."""
        tags = self.tags.items()
        return {key[len(SWEEP_TAG) :]: value for key, value in tags if key.startswith(SWEEP_TAG)}

    @cached_property
    def data(self) -> dict[str, Any]:
        """What was read: `summary`, `notes`, `targets`, `rows`, `baselines` and `unreachable`."""
        return json.loads(self.tags["data.description"])

    def history(self) -> dict[str, Array]:
        """Every epoch's `sse`, its cost so far in `gradients`, and `val_sse` if there is one."""
        return dict(np.load(io.BytesIO(self.read("history.npz"))))

    def predictions(self) -> tuple[Array, Array]:
        """The measured and the predicted test values, each as `(rows, targets)`."""
        text = io.BytesIO(self.read("predictions.csv"))
        table = np.loadtxt(text, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
        return table[:, 1::2], table[:, 2::2]

    def model(self) -> Model:
        return Model.from_files(lambda name: self.read(f"model/{name}"))
