"""What is learnt from the training rows and saved with each model."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.datasets.choice import locate
from pipeline.datasets.column import Column, dropped_rows
from pipeline.datasets.files import FileRequest
from pipeline.datasets.labels import as_classes, as_labels, respelt
from pipeline.datasets.notation import COMMA, POINT
from pipeline.datasets.problems import check_for_prediction
from pipeline.datasets.quantities import DECIMAL_MARKS, as_quantities
from pipeline.datasets.rows import Rows
from pipeline.datasets.scaling import Category, Quantity
from pipeline.datasets.spec import MAX_CELLS, Array, DataSpec, Reading, Scaling
from pipeline.datasets.table import ParsedTable, from_frame, read_table
from pipeline.datasets.wording import first_few
from pipeline.errors import PipelineError
from pipeline.tasks import CLASSIFICATION, REGRESSION, Task

if TYPE_CHECKING:
    from pandas import DataFrame


class Dialect(NamedTuple):
    """How to write a CSV file for the spreadsheet that saved another file."""

    separator: str = ","
    decimal: str = "."


@dataclass(frozen=True, eq=False)
class Prepared:
    """Every data row of a new table, ready for a saved model."""

    x: Array  # (N, D), scaled; NaN in rows that training would have dropped
    measured: Array | None  # (N, O), NaN where absent; None without the target columns
    outside: int  # rows with an input beyond the training range, or an unseen category
    notes: tuple[str, ...]
    frame: Callable[[], DataFrame]  # the same rows with all their columns, as written
    dialect: Dialect


@dataclass(frozen=True)
class Preprocessor:
    scaling: Scaling
    _reading: Reading
    _inputs: tuple[Quantity | Category, ...]
    _targets: tuple[Quantity | Category, ...]

    @classmethod
    def learn(cls, rows: Rows, spec: DataSpec, scaling: Scaling) -> Preprocessor:
        reading = spec.reading
        inputs = tuple(
            (Category if name in rows.labels else Quantity).learn(rows, name, spec.missing)
            for name in rows.inputs
        )
        if classes := rows.labels.get(rows.targets[0]):
            return cls(scaling, reading, inputs, (Category(rows.targets[0], classes),))
        is_log = spec.transform == "log"
        targets = tuple(Quantity.learn(rows, name, "error", is_log) for name in rows.targets)
        for target in targets:
            if target.min == target.max:
                raise PipelineError(
                    f"The target {target.name} is constant: it is the same in every training "
                    "row, so there is nothing to learn. Choose another column with data.target."
                )
        return cls(scaling, reading, inputs, targets)

    @property
    def task(self) -> Task:
        return CLASSIFICATION if self.classes else REGRESSION

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that are predicted, in the order of the outputs. Regression has none."""
        return self._targets[0].categories if isinstance(self._targets[0], Category) else ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """What each of the network's outputs stands for: a target, or a class."""
        return self.classes or self.targets

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._inputs)

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._targets)

    @cached_property
    def input_width(self) -> int:
        """The number of network inputs, after one-hot coding."""
        return sum(column.width for column in self._inputs)

    def check_size(self, rows: int) -> None:
        if rows * self.input_width > MAX_CELLS:
            raise PipelineError(
                f"One-hot coding gives {rows:,} rows of {self.input_width:,} inputs, over the "
                f"limit of {MAX_CELLS:,} cells. Use fewer rows, or fewer columns in "
                "data.categorical."
            )

    def scale_inputs(self, rows: Rows) -> Array:
        self.check_size(len(rows.lines))
        x, start = np.empty((len(rows.lines), self.input_width)), 0
        for column in self._inputs:
            x[:, start : start + column.width] = column.scale(rows, self.scaling)
            start += column.width
        return x

    def scale_targets(self, rows: Rows) -> Array:
        return np.hstack(
            [column.scale(rows, self.scaling) for column in self._targets], dtype=float
        )

    def measured(self, rows: Rows) -> Array:
        """The targets in the form of predictions. Those that `rows` lack are NaN."""
        absent = np.full((len(rows.lines), 1), np.nan)
        return np.hstack(
            [c.measured(rows) if c.name in rows.values else absent for c in self._targets]
        )

    def restore(self, y: Array) -> Array:
        """The network's outputs (..., O) in the targets' own units, or as probabilities."""
        parts = np.split(np.asarray(y, dtype=np.float64), len(self._targets), axis=-1)
        restored = (
            c.restore(part, self.scaling) for c, part in zip(self._targets, parts, strict=True)
        )
        return np.concatenate(list(restored), axis=-1)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. Old models hold this, so a new field needs a default and none may go."""

        def plain(part: Any) -> dict[str, Any]:
            items = asdict(part).items()
            return {k: list(v) if isinstance(v, tuple) else v for k, v in items if v is not None}

        return {
            "scaling": self.scaling,
            "reading": plain(self._reading),
            "inputs": list(map(plain, self._inputs)),
            "targets": list(map(plain, self._targets)),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Preprocessor:
        def build(kind: Any, part: dict[str, Any]) -> Any:
            return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in part.items()})

        return cls(
            saved["scaling"],
            build(Reading, saved.get("reading", {})),
            *(
                tuple(build(Category if "categories" in c else Quantity, c) for c in saved[part])
                for part in ("inputs", "targets")
            ),
        )

    def read(
        self,
        source: str | Path | DataFrame,
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
    ) -> Prepared:
        """Read a new table as the training table was read, matching columns by name."""
        if decimal not in (None, "auto", *DECIMAL_MARKS):
            raise PipelineError(f"The decimal mark must be auto, point or comma, not {decimal}.")
        try:
            if not isinstance(source, str | Path):
                return self._prepare(from_frame(source, "The table"), decimal)
            request = FileRequest(
                str(source),
                sheet,
                encoding or self._reading.encoding,
                separator,
                usual_separator=self._reading.separator,
                usual_sheet=self._reading.sheet,
                usual_names=self.inputs,
            )
            return self._prepare(read_table(request), decimal)
        except PipelineError as error:
            raise PipelineError(_as_flags(str(error))) from None

    def _prepare(self, table: ParsedTable, decimal: str | None) -> Prepared:
        reading = self._reading
        shown = table.marks or ({POINT} if table.separator == "," else set())
        if decimal or not shown <= {DECIMAL_MARKS.get(reading.decimal)}:
            # What this file shows of its decimal mark outranks what was said of another.
            reading = replace(reading, decimal=decimal or "auto")
        places = locate(table, self.inputs, "the model")
        inputs = {c.name: _cast(c, table, places[c.name], reading, as_labels) for c in self._inputs}
        targets = {
            target.name: _cast(target, table, position, reading, as_classes)
            for target in self._targets
            if (position := table.find(target.name)) is not None and position not in places.values()
        }
        check_for_prediction(inputs, targets, reading)
        rows = Rows.join(self.inputs, self.targets, [inputs | targets])
        dropped, changes = dropped_rows(inputs, (), reading, np.zeros_like(table.blank))
        x = self.scale_inputs(rows)
        x[dropped] = np.nan
        outside = np.any([column.outside(rows) for column in self._inputs], axis=0) & ~dropped

        measured = None
        if targets:
            measured = self.measured(rows)
            measured[np.isinf(measured)] = np.nan
        notes = [_as_flags(note) for note in table.notes if "data.header" not in note]
        notes += [f"{table.label}: {n}" for c in (inputs | targets).values() for n in c.notes]
        notes += [f"{table.label}: {c.replace('dropped', 'no prediction for')}." for c in changes]
        dialect = _dialect(table, reading)
        return Prepared(x, measured, int(outside.sum()), tuple(notes), table.as_written, dialect)


def _cast(
    known: Quantity | Category,
    table: ParsedTable,
    position: int,
    reading: Reading,
    with_labels: Callable[[ParsedTable, int, Reading], Column],
) -> Column:
    if isinstance(known, Quantity):
        return as_quantities(table, position, reading)
    column, unknown = respelt(with_labels(table, position, reading), known.categories)
    if not unknown:
        return column
    note = f"the model does not know the {known.name} {first_few(unknown)}."
    return replace(column, notes=(*column.notes, note))


def _dialect(table: ParsedTable, reading: Reading) -> Dialect:
    mark = min(table.marks) if len(table.marks) == 1 else DECIMAL_MARKS.get(reading.decimal)
    has_commas = mark == COMMA or (mark is None and table.separator == ";")
    # A spreadsheet splits a .csv file at commas or semicolons only, as its decimal mark decides.
    usual = ";" if has_commas else ","
    separator = table.separator if table.separator in (",", ";") else usual
    return Dialect(separator, "," if has_commas else ".")


def _as_flags(message: str) -> str:
    """`predict` takes these settings as flags."""
    return re.sub(r"data\.(sheet|encoding|decimal|separator)=", r"--\1=", message)
