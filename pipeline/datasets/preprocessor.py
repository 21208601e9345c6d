"""What is learnt from the training rows and saved with each model."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.datasets.cells import COMMA, POINT
from pipeline.datasets.choice import locate
from pipeline.datasets.cleaning import DECIMAL_MARKS, clean, dropped_rows
from pipeline.datasets.files import FileRequest
from pipeline.datasets.problems import check_for_prediction
from pipeline.datasets.rows import Rows
from pipeline.datasets.scaling import Category, Quantity
from pipeline.datasets.spec import MAX_CELLS, Array, Reading, Scaling
from pipeline.datasets.table import ParsedTable, from_frame, read_as_written, read_table
from pipeline.errors import PipelineError
from pipeline.tasks import REGRESSION, Task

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
    _targets: tuple[Quantity, ...]

    @classmethod
    def learn(cls, rows: Rows, reading: Reading, scaling: Scaling) -> Preprocessor:
        fills = reading.missing == "median"
        inputs = tuple(
            (Category if name in rows.labels else Quantity).learn(rows, name, fills)
            for name in rows.inputs
        )
        targets = tuple(Quantity.learn(rows, name, fills=False) for name in rows.targets)
        for target in targets:
            if target.min == target.max:
                raise PipelineError(
                    f"The target {target.name} is constant: it is {target.min:g} in every training "
                    "row, so there is nothing to learn. Choose another column with data.target."
                )
        return cls(scaling, reading, inputs, targets)

    @property
    def task(self) -> Task:
        return REGRESSION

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
        return np.hstack([column.scale(rows, self.scaling) for column in self._targets])

    def restore(self, y: Array) -> Array:
        """Scaled outputs (..., O) in the targets' own units."""
        y = np.asarray(y, dtype=np.float64)
        return np.stack(
            [c.restore(y[..., i], self.scaling) for i, c in enumerate(self._targets)], axis=-1
        )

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
            tuple(build(Category if "categories" in c else Quantity, c) for c in saved["inputs"]),
            tuple(build(Quantity, column) for column in saved["targets"]),
        )

    def read(
        self,
        source: str | Path | DataFrame,
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> Prepared:
        """Read a new table as the training table was read, matching columns by name."""
        if decimal not in (None, "auto", *DECIMAL_MARKS):
            raise PipelineError(f"The decimal mark must be auto, point or comma, not {decimal}.")
        try:
            if not isinstance(source, str | Path):
                return self._prepare(from_frame(source, "The table"), decimal, source.copy)
            request = FileRequest(
                str(source),
                sheet,
                encoding or self._reading.encoding,
                usual_sheet=self._reading.sheet,
                usual_names=self.inputs,
            )
            return self._prepare(read_table(request), decimal, partial(read_as_written, request))
        except PipelineError as error:
            raise PipelineError(_as_flags(str(error))) from None

    def _prepare(
        self, table: ParsedTable, decimal: str | None, frame: Callable[[], DataFrame]
    ) -> Prepared:
        reading = self._reading
        shown = table.marks or (POINT if table.separator == "," else 0)
        if decimal or shown not in (0, DECIMAL_MARKS.get(reading.decimal)):
            # What this file shows of its decimal mark outranks what was said of another.
            reading = replace(reading, decimal=decimal or "auto")
        inputs = {
            column.name: clean(table, position, reading, isinstance(column, Category))
            for column, position in zip(
                self._inputs, locate(table, self.inputs, "the model").values(), strict=True
            )
        }
        targets = {
            name: clean(table, position, reading, categorical=False)
            for name in self.targets
            if (position := table.find(name)) is not None
            and table.names[position] not in self.inputs
        }
        check_for_prediction(inputs, targets, reading)
        rows = Rows.join(self.inputs, self.targets, [inputs | targets])
        dropped, changes = dropped_rows(inputs, (), reading, np.zeros_like(table.blank))
        x = self.scale_inputs(rows)
        x[dropped] = np.nan
        outside = np.any([column.outside(rows) for column in self._inputs], axis=0) & ~dropped

        measured = None
        if targets:
            absent = np.full(len(x), np.nan)
            measured = np.column_stack([rows.values.get(name, absent) for name in self.targets])
            measured[np.isinf(measured)] = np.nan
        notes = [_as_flags(note) for note in table.notes if "data.header" not in note]
        notes += [f"{table.label}: {c.replace('dropped', 'no prediction for')}." for c in changes]
        return Prepared(
            x, measured, int(outside.sum()), tuple(notes), frame, _dialect(table, reading)
        )


def _dialect(table: ParsedTable, reading: Reading) -> Dialect:
    mark = table.marks if table.marks in (POINT, COMMA) else DECIMAL_MARKS.get(reading.decimal)
    has_commas = mark == COMMA or (mark is None and table.separator == ";")
    # A spreadsheet splits a .csv file at commas or semicolons only, as its decimal mark decides.
    usual = ";" if has_commas else ","
    separator = table.separator if table.separator in (",", ";") else usual
    return Dialect(separator, "," if has_commas else ".")


def _as_flags(message: str) -> str:
    """`predict` takes these three settings as flags."""
    return re.sub(r"data\.(sheet|encoding|decimal)=", r"--\1=", message)
