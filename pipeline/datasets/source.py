"""Split rows, and scale them with what the training rows show."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from pipeline.datasets.preprocessor import Preprocessor
from pipeline.datasets.rows import Rows
from pipeline.datasets.spec import Array, DataSpec, IntArray, Scaling
from pipeline.datasets.wording import key
from pipeline.errors import PipelineError

MIN_TRAINING_ROWS = 2


@dataclass(frozen=True, eq=False)
class Split:
    x: Array  # (N, D), scaled
    y: Array  # (N, O), scaled
    measured: Array  # (N, O), in the file's units
    lines: IntArray  # (N,), where each row stands in its file


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    train: Split
    validation: Split | None
    test: Split
    preprocessor: Preprocessor
    digest: str  # of the column names and each split's unscaled values


@dataclass(frozen=True, eq=False)
class Source:
    """Unscaled rows, split into test rows and the rest."""

    summary: str
    notes: tuple[str, ...]
    _spec: DataSpec
    _all: Rows
    _rest: IntArray
    _test: IntArray

    @property
    def name(self) -> str:
        return self._spec.name

    @property
    def rows(self) -> int:
        """How many rows are not test rows."""
        return len(self._rest)

    def fold(self, train: IntArray, held_out: IntArray) -> "Source":
        """A source of non-test rows only, in which `held_out` are the test rows."""
        return replace(self, _rest=self._rest[train], _test=self._rest[held_out])

    def dataset(self, scaling: Scaling) -> Dataset:
        """Hold out the validation rows, then scale every split as the training rows suggest."""
        spec = self._spec
        kept, held = hold_out(self.rows, spec.validation, [spec.split_seed, 1])
        if len(kept) < MIN_TRAINING_ROWS:
            raise PipelineError(
                f"{spec.name}: too few rows: {len(kept)} of {self.rows} would be left to train on. "
                "Add rows, or lower data.validation."
            )
        train = self._all.take(self._rest[kept])
        preprocessor = Preprocessor.learn(train, spec.reading, scaling)
        names = [list(map(key, group)) for group in (train.inputs, train.targets)]
        digest = hashlib.sha256(json.dumps(names).encode())

        def split(rows: Rows) -> Split:
            digest.update(rows.fingerprint())
            x, y = preprocessor.scale_inputs(rows), preprocessor.scale_targets(rows)
            return Split(x, y, rows.measured(), rows.lines)

        return Dataset(
            spec.name,
            split(train),
            split(self._all.take(self._rest[held])) if len(held) else None,
            split(self._all.take(self._test)),
            preprocessor,
            digest.hexdigest()[:16],
        )


def held_out_count(rows: int, fraction: float) -> int:
    return max(1, round(rows * fraction)) if fraction else 0


def hold_out(rows: int, fraction: float, seed: int | list[int]) -> tuple[IntArray, IntArray]:
    """Row indices that stay and that are held out, each in their own order."""
    if not fraction:
        return np.arange(rows), np.arange(0)
    # RandomState, unlike Generator, promises the same stream in every NumPy version.
    order = np.random.RandomState(seed).permutation(rows)
    stay = rows - held_out_count(rows, fraction)
    return np.sort(order[:stay]), np.sort(order[stay:])
