"""Read the files that a `DataSpec` names."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline.datasets.rows import Rows
from pipeline.datasets.source import Source, hold_out
from pipeline.datasets.spec import Array, DataSpec
from pipeline.errors import PipelineError

if TYPE_CHECKING:
    from pandas import DataFrame


class Loader:
    def __init__(self, frames: Mapping[str, DataFrame] | None = None) -> None:
        self._tables: dict[str, dict[str, Array]] = {
            key: {str(name): frame[name].to_numpy(float) for name in frame}
            for key, frame in (frames or {}).items()
        }

    def _table(self, path: str) -> dict[str, Array]:
        if path not in self._tables:
            try:
                header, *lines = Path(path).read_text(encoding="utf-8").splitlines()
                columns = np.loadtxt(lines, delimiter=",", ndmin=2).T
            except (OSError, ValueError) as error:
                raise PipelineError(f"Cannot read {path}: {error}") from None
            self._tables[path] = dict(zip(header.split(","), columns, strict=True))
        return self._tables[path]

    def load(self, spec: DataSpec) -> Source:
        values = self._table(spec.train)
        targets = spec.target or tuple(values)[-1:]
        inputs = spec.features or tuple(n for n in values if n not in targets + spec.ignore)
        count = len(values[targets[0]])
        lines = np.arange(count) + 2
        rest, test = hold_out(count, spec.test_fraction, spec.split_seed)
        if spec.test:
            other = self._table(spec.test)
            values = {name: np.append(values[name], other[name]) for name in inputs + targets}
            rest, test = np.arange(count), np.arange(count, len(values[targets[0]]))
            lines = np.append(lines, test - count + 2)
        summary = (
            f"{spec.name}: {len(lines)} rows, {len(inputs)} inputs, target {', '.join(targets)}; "
            f"{len(rest)} training and {len(test)} test rows"
        )
        return Source(summary, (), spec, Rows(inputs, targets, values, {}, lines), rest, test)
