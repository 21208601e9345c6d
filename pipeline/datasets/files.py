"""Open a text file or a workbook as numbered rows of cells."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pipeline.datasets.cells import TEXT, read_cell
from pipeline.errors import PipelineError
from pipeline.text import did_you_mean

Row = tuple[int, list[Any]]  # its line number and its cells
Format = Literal["text", "workbook", "parquet"]

MAX_BYTES = {"text": 4_000_000_000, "parquet": 4_000_000_000, "workbook": 250_000_000}
HEAD = 300  # rows that are looked at to find the separator and the header
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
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
    header: int | None = None
    usual_sheet: str | None = None  # another file's sheet: taken if this one has it too
    usual_names: tuple[str, ...] = ()  # a row that holds them all is the header


class Grid(NamedTuple):
    rows: Iterator[Row]  # without the blank ones
    separator: str = ""  # none in a workbook
    sheet: str | None = None
    notes: tuple[str, ...] = ()


def format_of(path: Path) -> Format:
    """The format that the file's first bytes announce; instruments often misname their files."""
    if path.is_dir():
        raise PipelineError(f"{path} is a folder. Name the file in it that holds the table.")
    if not path.is_file():
        beside = [file.name for file in islice(path.parent.glob("*"), 1000)]
        hint = did_you_mean(path.name, beside) or " Check the path."
        raise PipelineError(f"There is no file {path.absolute()}.{hint}")
    with path.open("rb") as file:
        found = _SIGNATURES.get(file.read(4), "text")
    if (size := path.stat().st_size) > MAX_BYTES[found]:
        raise PipelineError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit for {found} files is "
            f"{MAX_BYTES[found] / 1e6:,.0f} MB. Use fewer rows or columns."
        )
    return found


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Grid]:
    try:
        encoding = codecs.lookup(encoding or _detect_encoding(path)).name
        file = path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    except LookupError:
        raise PipelineError(
            f"data.encoding={encoding} is unknown. Use a name such as utf-8, gb18030 or cp1252."
        ) from None
    with file:
        try:
            head = list(islice(file, HEAD))
            if any("\0" in line for line in head):
                raise UnicodeError
            separator = max("\t;,| ", key=lambda separator: _fit(head, separator))
            yield Grid(_split(chain(head, file), separator), separator)
        except UnicodeError:
            raise _not_text(path) from None
        except csv.Error as error:
            raise PipelineError(f"{path}, {error}. Check the quotation marks there.") from None


def _detect_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        sample = file.read(2**20)
        if rest := file.readline(2**20):  # stop between characters, in UTF-16 too
            sample += rest[: len(rest) // 2 * 2]
    if (match := from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()) is None:
        raise _not_text(path)
    return match.encoding


def _not_text(path: Path) -> PipelineError:
    return PipelineError(
        f"{path} is damaged, or is not a CSV, TSV, xlsx, xls or Parquet file. If it is text, "
        "save it as UTF-8 or name its encoding, as in data.encoding=gb18030."
    )


def _split(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    # Without `strict`, one unclosed quote would swallow the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(f"line {line}: {error}") from None


def _fit(head: list[str], separator: str) -> tuple[int, bool]:
    """The right separator leaves the most characters inside numbers."""
    if separator != " " and not any(separator in line for line in head):
        return 0, False
    rows = [cells for _, cells in _split(head, separator, strict=False) if len(cells) > 1][-20:]
    in_numbers = sum(len(cell.strip()) for cell in chain(*rows) if is_number(cell))
    return in_numbers, separator != " "


def is_number(cell: object) -> bool:
    value, flags = read_cell(cell)
    return flags != TEXT and value == value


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


def open_workbook(path: Path, request: FileRequest) -> Grid:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def rows_of(name: str) -> list[Row]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
        return [row for row in rows if any(str(cell).strip() for cell in row[1])]

    with path.open("rb") as file, library_errors(path, "a workbook"):
        book = CalamineWorkbook.from_filelike(file)
        known = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        known |= {name.strip().casefold(): name for name in book.sheet_names}
        if name := known.get((request.sheet or request.usual_sheet or "").strip().casefold()):
            return Grid(iter(rows_of(name)), sheet=name)
        if request.sheet:
            raise PipelineError(
                f"{path} has no sheet {request.sheet}. Its sheets: {', '.join(book.sheet_names)}."
            )
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for name in names:  # pass over covers and notes
            rows = rows_of(name)
            if sum(any(map(is_number, cells)) for _, cells in rows[:HEAD]) > 2:
                break
        else:
            name = max(names, key=lambda name: sum(len(cells) for _, cells in rows_of(name)))
            rows = rows_of(name)
    note = f"read sheet {name}, of {', '.join(names)}; data.sheet=NAME chooses another."
    return Grid(iter(rows), sheet=name, notes=(note,) if len(names) > 1 else ())
