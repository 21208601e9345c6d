"""Split rows, and scale them with what the training rows show."""

import hashlib
import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

from pipeline.datasets.notation import key
from pipeline.datasets.preprocessor import Preprocessor
from pipeline.datasets.rows import Rows, row_hashes
from pipeline.datasets.spec import Array, DataSpec, IntArray, Scaling
from pipeline.datasets.splitter import Splitter
from pipeline.errors import PipelineError
from pipeline.tasks import Task

MIN_TRAINING_ROWS = 2


@dataclass(frozen=True, eq=False)
class Split:
    """Some rows of a table. They are scaled on first use, since a sweep may have many splits."""

    _table: Rows
    _index: IntArray
    _preprocessor: Preprocessor

    def __len__(self) -> int:
        return len(self._index)

    @cached_property
    def x(self) -> Array:
        """The scaled inputs, as (rows, inputs)."""
        return self._preprocessor.scale_inputs(self._table.take(self._index, self._table.inputs))

    @cached_property
    def y(self) -> Array:
        """The scaled targets, as (rows, targets)."""
        return self._preprocessor.scale_targets(self._table.take(self._index, self._table.targets))

    @cached_property
    def measured(self) -> Array:
        """The targets in the file's units. A class is a 1 in its own column."""
        return self._preprocessor.measured(self._table.take(self._index, self._table.targets))

    @property
    def lines(self) -> IntArray:
        """Where each row stands in its file."""
        return self._table.lines[self._index]

    def lines_digest(self) -> str:
        return hashlib.sha256(self.lines.tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    train: Split
    validation: Split | None
    test: Split
    preprocessor: Preprocessor
    digest: str  # of the column names and each split's unscaled values

    @property
    def task(self) -> Task:
        return self.preprocessor.task

    def baseline_scores(self) -> dict[str, dict[str, float]]:
        """The test metrics of each of the task's baselines, fitted to the training rows."""
        rows, task = self.working_copy(), self.task
        predictions = task.baseline_predictions(rows.train.x, rows.train.measured, rows.test.x)
        return {name: task.score(rows.test.measured, each) for name, each in predictions.items()}

    def working_copy(self) -> Self:
        """The same rows. Scaled arrays stay with the copy, and are freed with it."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        splits = {name: replace(part) for name, part in parts.items() if isinstance(part, Split)}
        return replace(self, **splits)  # type: ignore[arg-type]

    @cached_property
    def training_row_hashes(self) -> bytes:
        """The `row_hashes` of the rows that a model is trained or chosen on, as stored."""
        splits = filter(None, (self.train, self.validation))
        return b"".join(row_hashes(s.x, s.measured).astype("<u8").tobytes() for s in splits)


@dataclass(frozen=True, eq=False)
class Source:
    """Unscaled rows, split into test rows and the rest."""

    summary: str
    notes: tuple[str, ...]
    cautions: tuple[str, ...]  # what the score does not show
    _spec: DataSpec
    _all: Rows
    _splitter: Splitter
    _rest: IntArray
    _test: IntArray

    @property
    def name(self) -> str:
        return self._spec.name

    @property
    def rows(self) -> int:
        """How many rows are not test rows."""
        return len(self._rest)

    @property
    def splitter(self) -> Splitter:
        """Splits the rows that are not test rows."""
        return self._splitter.take(self._rest)

    def fold(self, train: IntArray, held_out: IntArray, validation: float = 0.0) -> "Source":
        """A source of non-test rows only, in which `held_out` are the test rows."""
        spec = replace(self._spec, validation=validation)
        return replace(self, _spec=spec, _rest=self._rest[train], _test=self._rest[held_out])

    def dataset(self, scaling: Scaling) -> Dataset:
        """Hold out the validation rows, then scale every split as the training rows suggest."""
        spec = self._spec
        kept, held = self.splitter.hold_out(spec.validation, spec.validation_seed)
        if len(kept) < MIN_TRAINING_ROWS:
            raise PipelineError(
                f"{spec.name}: too few rows: {len(kept)} of {self.rows} would be left to train on. "
                "Add rows, or lower data.validation."
            )
        train = self._all.take(self._rest[kept])
        preprocessor = Preprocessor.learn(train, spec, scaling)
        names = [list(map(key, group)) for group in (train.inputs, train.targets)]
        if classes := preprocessor.classes:
            names.append(list(classes))
        digest = hashlib.sha256(json.dumps(names).encode())

        def split(index: IntArray, rows: Rows | None = None) -> Split:
            preprocessor.check_size(len(index))
            digest.update((rows or self._all.take(index)).fingerprint())
            return Split(self._all, index, preprocessor)

        return Dataset(
            spec.name,
            split(self._rest[kept], train),
            split(self._rest[held]) if len(held) else None,
            split(self._test),
            preprocessor,
            digest.hexdigest()[:16],
        )
