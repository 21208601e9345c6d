"""The chosen columns of a table, as numbers."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from pipeline.datasets.spec import Array, IntArray


@dataclass(frozen=True, eq=False)
class Rows:
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    values: dict[str, Array]  # NaN where there is no value
    labels: dict[str, tuple[str, ...]]  # sorted; a categorical column's values index them
    lines: IntArray

    def take(self, index: IntArray) -> "Rows":
        values = {name: column[index] for name, column in self.values.items()}
        return replace(self, values=values, lines=self.lines[index])

    def measured(self) -> Array:
        return np.column_stack([self.values[name] for name in self.targets])

    def fingerprint(self) -> bytes:
        """A hash of these rows' values, and of nothing that other rows hold."""
        digest = hashlib.sha256()
        for name in self.inputs + self.targets:
            column = self.values[name]
            if name in self.labels:
                used = np.unique(column[~np.isnan(column)])
                digest.update(json.dumps([self.labels[name][int(code)] for code in used]).encode())
                column = np.searchsorted(used, column).astype(float)
            # -0.0 and each kind of NaN get one spelling.
            digest.update(np.where(np.isnan(column), np.inf, column + 0.0).data)
        return digest.digest()
