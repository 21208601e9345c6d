"""What is learnt from the training rows and saved with each model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.datasets.rows import Rows
from pipeline.datasets.spec import Array, DataSpec, Scaling
from pipeline.errors import PipelineError

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Quantity:
    """A column of numbers, as the training rows show it."""

    name: str
    min: float
    max: float
    mean: float
    std: float

    def scale(self, values: Array, scaling: Scaling) -> Array:
        if self.min == self.max:
            return np.zeros_like(values)
        if scaling == "minmax":
            return 2 * (values - self.min) / (self.max - self.min) - 1
        return (values - self.mean) / self.std

    def restore(self, scaled: Array, scaling: Scaling) -> Array:
        if scaling == "minmax":
            return (scaled + 1) / 2 * (self.max - self.min) + self.min
        return scaled * self.std + self.mean


@dataclass(frozen=True, eq=False)
class Prepared:
    """A new file, ready for a saved model."""

    x: Array
    measured: Array | None
    outside: int
    notes: tuple[str, ...]
    frame: Callable[[], DataFrame]


@dataclass(frozen=True)
class Preprocessor:
    scaling: Scaling
    _inputs: tuple[Quantity, ...]
    _targets: tuple[Quantity, ...]

    @classmethod
    def learn(cls, rows: Rows, spec: DataSpec, scaling: Scaling) -> Preprocessor:
        def learn(name: str) -> Quantity:
            v = rows.values[name]
            return Quantity(name, float(v.min()), float(v.max()), float(v.mean()), float(v.std()))

        return cls(scaling, tuple(map(learn, rows.inputs)), tuple(map(learn, rows.targets)))

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._inputs)

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._targets)

    def scale_inputs(self, rows: Rows) -> Array:
        return np.column_stack([c.scale(rows.values[c.name], self.scaling) for c in self._inputs])

    def scale_targets(self, rows: Rows) -> Array:
        return np.column_stack([c.scale(rows.values[c.name], self.scaling) for c in self._targets])

    def restore(self, y: Array) -> Array:
        y = np.asarray(y, dtype=float)
        return np.stack(
            [c.restore(y[..., i], self.scaling) for i, c in enumerate(self._targets)], axis=-1
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "scaling": self.scaling,
            "inputs": [asdict(column) for column in self._inputs],
            "targets": [asdict(column) for column in self._targets],
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Preprocessor:
        return cls(
            saved["scaling"],
            tuple(Quantity(**column) for column in saved["inputs"]),
            tuple(Quantity(**column) for column in saved["targets"]),
        )

    def read(
        self,
        source: str | Path | DataFrame,
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> Prepared:
        import pandas as pd

        frame = source
        if not isinstance(frame, pd.DataFrame):
            frame = pd.read_csv(frame, float_precision="round_trip", encoding=encoding)
        if absent := [name for name in self.inputs if name not in frame]:
            raise PipelineError(f"The table lacks the columns {', '.join(absent)}.")
        values = {n: frame[n].to_numpy(float) for n in self.inputs + self.targets if n in frame}
        rows = Rows(self.inputs, self.targets, values, {}, np.arange(len(frame)) + 2)
        outside = [(values[c.name] < c.min) | (values[c.name] > c.max) for c in self._inputs]
        return Prepared(
            self.scale_inputs(rows),
            rows.measured() if set(self.targets) <= set(values) else None,
            int(np.any(outside, axis=0).sum()),
            (),
            frame.copy,
        )
