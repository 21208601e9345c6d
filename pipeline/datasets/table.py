"""A file or a DataFrame as named columns of parsed cells."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline.datasets.cells import COMMA, POINT, Column, as_text
from pipeline.datasets.files import FileRequest, format_of, library_errors, open_text, open_workbook
from pipeline.datasets.layout import TableFinder
from pipeline.datasets.spec import MAX_CELLS, BoolArray, IntArray
from pipeline.datasets.wording import key
from pipeline.errors import PipelineError

if TYPE_CHECKING:
    from pandas import DataFrame

BULK_BYTES = 2_000_000  # from here on, importing pyarrow pays


@dataclass(frozen=True, eq=False)
class ParsedTable:
    label: str  # how messages name it
    header: tuple[str, ...] | None  # as written
    columns: tuple[Column, ...]
    lines: IntArray
    unit: str = "row"
    separator: str = ""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.lines) or not self.columns:
            raise PipelineError(f"{self.label} is empty. It needs a row for each sample.")

    @cached_property
    def names(self) -> list[str]:
        written = self.header or [""] * len(self.columns)
        return [name or f"column{number}" for number, name in enumerate(written, 1)]

    @cached_property
    def marks(self) -> int:
        """The decimal marks that some cell shows beyond doubt."""
        return sum(m for m in (POINT, COMMA) if any(column.marks & m for column in self.columns))

    @cached_property
    def blank(self) -> BoolArray:
        """Rows without any value."""
        return np.logical_and.reduce([np.isnan(column.values) for column in self.columns])

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(key(name), []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        """A column's position. Letter case counts only where it has to, as with Co and CO."""
        alike = self._positions.get(key(name), [])
        found = [i for i in alike if self.names[i] == as_text(name)] or alike
        if len(found) > 1:
            raise PipelineError(
                f"{self.label}: columns {' and '.join(str(i + 1) for i in found)} share the name "
                f"{name}. Give each column its own name."
            )
        return found[0] if found else None


def read_table(request: FileRequest) -> ParsedTable:
    with _opened(request) as opened:
        if not isinstance(opened, TableFinder):
            return from_frame(opened, request.path)
        size = Path(request.path).expanduser().stat().st_size
        bulk = size > BULK_BYTES and bool(opened.separator)
        columns = [Column() for _ in range(opened.width)]
        lines: list[int] = []
        for batch in opened.batches():
            numbers, rows = zip(*batch, strict=True)
            lines += numbers
            _check_size(request.path, len(lines), opened.width)
            for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
                column.add(cells, bulk=bulk)
    names = opened.names
    kept = _kept(names, [not np.isnan(column.values).all() for column in columns])
    return ParsedTable(
        opened.label,
        tuple(names[i] for i in kept) if names else None,
        tuple(columns[i] for i in kept),
        np.array(lines, np.int64),
        opened.unit,
        opened.separator,
        tuple(f"{opened.label}: {note}" for note in opened.notes),
    )


def from_frame(frame: DataFrame, label: str) -> ParsedTable:
    _check_size(label, *frame.shape)
    columns = []
    for _, series in frame.items():
        columns.append(column := Column())
        if series.dtype.kind in "biuf":
            column.add_numbers(series.to_numpy(np.float64, na_value=np.nan))
        else:
            cells = series.astype(object).where(series.notna(), None)
            column.add([c if c is None or isinstance(c, int | float) else str(c) for c in cells])
    names = tuple(map(as_text, frame.columns))
    return ParsedTable(label, names, tuple(columns), np.arange(1, len(frame) + 1))


def read_as_written(request: FileRequest) -> DataFrame:
    """The rows that `read_table` gives, with every cell left as it is."""
    import pandas as pd
    import pyarrow as pa

    with _opened(request) as opened:
        if not isinstance(opened, TableFinder):
            return opened
        batches = ([cells for _, cells in batch] for batch in opened.batches())
        if opened.separator:
            parts = [
                [pa.array(c, pa.string()) for c in zip(*rows, strict=True)] for rows in batches
            ]
            columns = [pa.chunked_array(chunks) for chunks in zip(*parts, strict=True)]
            frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))))
        else:  # a workbook stores 7 as 7.0
            frame = pd.DataFrame([list(map(_whole, row)) for row in chain(*batches)], dtype=object)
    kept = _kept(opened.names, [bool((cells != "").any()) for _, cells in frame.items()])
    names = [opened.names[i] if opened.names else f"column{i + 1}" for i in kept]
    return frame[kept].set_axis(names, axis="columns")


def _kept(names: list[str] | None, filled: list[bool]) -> list[int]:
    """Columns with a name or a value. Without names, a column's place is its name and must stay."""
    if names is None:
        return list(range(np.max(np.flatnonzero(filled), initial=-1) + 1))
    return [i for i, name in enumerate(names) if name or filled[i]]


def _whole(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


@contextmanager
def _opened(request: FileRequest) -> Iterator[TableFinder | DataFrame]:
    try:
        path = Path(request.path).expanduser()
        if (found := format_of(path)) == "parquet":
            yield _read_parquet(path)
            return
        with (
            open_text(path, request.encoding)
            if found == "text"
            else nullcontext(open_workbook(path, request))
        ) as grid:
            yield TableFinder(grid, request)
    except OSError as error:
        raise PipelineError(
            f"{request.path} cannot be read: {error.strerror}. Check its permissions, and close "
            "any program that has it open."
        ) from None


def _read_parquet(path: Path) -> DataFrame:
    import pandas as pd
    import pyarrow.parquet as pq

    with path.open("rb") as file, library_errors(path, "Parquet"):
        shape = pq.read_metadata(file)
        _check_size(str(path), shape.num_rows, shape.num_columns)
        frame = pd.read_parquet(file, dtype_backend="pyarrow")
        return frame.reset_index(drop=not any(frame.index.names))


def _check_size(label: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise PipelineError(
            f"{label} is over the limit of {MAX_CELLS:,} cells. Use fewer rows or columns."
        )
