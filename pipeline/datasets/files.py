"""What is asked of a file, what kind of file it is, and the grid of cells that it gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pipeline.datasets.cells import Cells
from pipeline.datasets.spec import MAX_CELLS, IntArray
from pipeline.errors import PipelineError
from pipeline.text import did_you_mean

Row = tuple[int, list[str]]  # its line number and its cells
Format = Literal["text", "workbook", "parquet"]

MAX_BYTES = {"text": 4_000_000_000, "parquet": 4_000_000_000, "workbook": 250_000_000}
HEAD = 300  # rows that are looked at to find the separator and the header
_SIGNATURES: dict[bytes, Format] = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "parquet",
}


class FileRequest(NamedTuple):
    """A table, and what is known of how to open it."""

    path: str
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    # What another file had. It is taken if this one has it too.
    usual_sheet: str | None = None
    usual_separator: str | None = None
    usual_names: tuple[str, ...] = ()  # a row that holds them all is the header


@dataclass(frozen=True, eq=False)
class Grid:
    """All rows of a text file or a sheet, except the blank ones."""

    columns: list[Cells]
    lines: IntArray
    lengths: IntArray  # how many cells each row has
    separator: str = ""  # none in a workbook
    sheet: str | None = None
    notes: tuple[str, ...] = ()
    objects: np.ndarray | None = None  # a workbook's cells, as it stores them

    def rows(self, index: IntArray) -> list[Row]:
        cells = zip(*(column.take(index).text.to_pylist() for column in self.columns), strict=True)
        return [
            (int(self.lines[at]), list(row[: self.lengths[at]]))
            for at, row in zip(index, cells, strict=True)
        ]


def format_of(path: Path) -> Format:
    """The format that the file's first bytes announce; instruments often misname their files."""
    if path.is_dir():
        raise PipelineError(f"{path} is a folder. Name the file in it that holds the table.")
    if not path.is_file():
        neighbours = [file.name for file in islice(path.parent.glob("*"), 1000)]
        hint = did_you_mean(path.name, neighbours) or " Check the path."
        raise PipelineError(f"There is no file {path.absolute()}.{hint}")
    with path.open("rb") as file:
        found = _SIGNATURES.get(file.read(4), "text")
    if (size := path.stat().st_size) > MAX_BYTES[found]:
        raise PipelineError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit for {found} files is "
            f"{MAX_BYTES[found] / 1e6:,.0f} MB. Use fewer rows or columns."
        )
    return found


def check_size(label: object, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise PipelineError(
            f"{label} is over the limit of {MAX_CELLS:,} cells. Use fewer rows or columns."
        )


@contextmanager
def library_errors(path: Path, kind: str) -> Iterator[None]:
    """A damaged file makes a reader raise nearly anything, a Rust panic included."""
    try:
        yield
    except (PipelineError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        raise PipelineError(
            f"{path} cannot be read as {kind} ({str(error).strip()}). It may be damaged or "
            "protected by a password: save it again, or export it as CSV."
        ) from None
