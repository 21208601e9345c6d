"""Reads a CSV file, or any other file of separated text, as a grid."""

import csv
import io
import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.datasets import arrow
from pipeline.datasets.cells import Cells
from pipeline.datasets.files import HEAD, FileRequest, Grid, check_size
from pipeline.datasets.notation import is_number
from pipeline.datasets.spec import IntArray
from pipeline.errors import PipelineError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}


def read_text(path: Path, request: FileRequest) -> Grid:
    data = _as_utf8(path, request.encoding)
    separator = _named_separator(request.separator) or _find_separator(
        _head(data), _named_separator(request.usual_separator)
    )
    data = _without_padding(data, separator)
    lengths = Counter(len(cells) for cells in _split(_head(data), separator) if any(cells))
    if not lengths:
        return Grid([], np.arange(0), np.arange(0), separator)
    [(usual_length, _)] = lengths.most_common(1)
    line_count = data.count(b"\n") + 1
    check_size(path, line_count, usual_length)
    columns, row_lengths = _parse(path, data, separator, usual_length)
    del data

    lines: IntArray = np.arange(1, len(row_lengths) + 1)
    if len(lines) != line_count:
        lines = _lines_with_breaks(path, columns, separator, usual_length)
    is_blank = np.ones(len(lines), bool)
    for column in columns:
        rows = np.flatnonzero(is_blank)
        is_blank[rows] = arrow.matches(arrow.take(column, rows), r"[\s\p{Z}]*")
    kept = np.flatnonzero(~is_blank)
    cells = [Cells(arrow.take(column, kept)) for column in columns]
    return Grid(cells, lines[kept], row_lengths[kept], separator)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    """The file's text, with plain line ends."""
    data = path.read_bytes()
    if encoding is None:
        import chardet

        found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)
        encoding = found["encoding"]
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read() if encoding else "\0"
    except LookupError:
        raise PipelineError(
            f"data.encoding={encoding} is unknown. Use a name such as utf-8, gb18030 or cp1252."
        ) from None
    except UnicodeError:
        text = "\0"
    del data
    if "\0" in text:
        raise PipelineError(
            f"{path} is damaged, or is not a CSV, TSV, xlsx, xls or Parquet file. If it is text, "
            "save it as UTF-8 or name its encoding, as in data.encoding=gb18030."
        )
    text = text.removeprefix("\ufeff").rstrip("\n\x1a")
    return text.encode(errors="replace")


def _head(data: bytes) -> list[str]:
    return [line.decode() for line in islice(filter(bytes.strip, io.BytesIO(data)), HEAD)]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [" ".join(line.removeprefix("# ").split()) for line in lines]
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of over 128 kB
        return [line.split(separator) for line in lines]


def _named_separator(name: str | None) -> str | None:
    separator = SEPARATORS.get((name or "").lower(), "\t" if name == r"\t" else name)
    if separator and (len(separator.encode()) > 1 or separator in '"\r\n'):
        raise PipelineError(
            f"data.separator={name} is unknown. Use {', '.join(SEPARATORS)} or one character."
        )
    return separator


def _find_separator(head: list[str], usual: str | None) -> str:
    """The right separator leaves the most characters inside numbers."""

    def last_rows(separator: str) -> list[list[str]]:
        return [cells for cells in _split(head, separator) if len(cells) > 1][-20:]

    def fit(separator: str) -> tuple[int, int]:
        rows = last_rows(separator)
        return sum(len(cell.strip()) for cell in chain(*rows) if is_number(cell)), len(rows)

    best = max(filter(None, (usual, "\t", ";", ",", "|")), key=fit)
    spaced = last_rows(" ")
    # Spaces also stand inside labels and dates. Then they leave the true separator in a word.
    if best == "\t":
        with_rival = max(Counter(map(len, last_rows(best))).values(), default=0)
    else:
        with_rival = sum(any(best in c and not is_number(c) for c in cells) for cells in spaced)
    is_spaced = 2 * with_rival < len(spaced) and fit(" ") > fit(best)
    return " " if is_spaced else best


def _without_padding(data: bytes, separator: str) -> bytes:
    """Arrow would take each space for a separator, and a quotation mark after one for text."""
    if separator == " ":
        return re.sub(rb"(?m)^ (# )?|^# | $", b"", re.sub(rb"[ \t]{2,}|\t", b" ", data))
    if f'{separator} "'.encode() in data:
        return re.sub(rb'(?<=%b) +(?=")' % re.escape(separator.encode()), b"", data)
    return data


def _parse(path: Path, data: bytes, separator: str, width: int) -> tuple[list[pa.Array], IntArray]:
    """The columns, and each row's length. Arrow leaves the rows of another length to us."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        [cells, *_] = _split([row.text], separator) or [[]]
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        uneven[row.number - 1] = cells
        return "skip"

    names = [str(number) for number in range(width)]
    pa.enable_signal_handlers(False)  # They need a thread, and workers could then not be forked.
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data + b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, arrow.TEXT)),
        )
    except pa.ArrowInvalid:
        raise PipelineError(
            f"{path} has a row without an end. Check its quotation marks and line ends."
        ) from None
    finally:
        pa.enable_signal_handlers(True)
    even_rows, columns = table.num_rows, table.columns
    del table
    lengths = np.full(even_rows + len(uneven), width)
    if uneven:
        lengths[list(uneven)] = list(map(len, uneven.values()))
        check_size(path, len(lengths), lengths.max())
        columns += [pa.chunked_array([pa.repeat(pa.scalar("", arrow.TEXT), even_rows)])] * (
            lengths.max() - width
        )
        order = np.argsort(np.r_[np.delete(np.arange(len(lengths)), list(uneven)), list(uneven)])
    for at, column in enumerate(columns):
        if uneven:
            cells = pa.array([row[at] if row[at:] else "" for row in uneven.values()], arrow.TEXT)
            column = pa.chunked_array([*column.chunks, cells]).take(order)
        columns[at] = column.combine_chunks()
    return columns, lengths


def _lines_with_breaks(path: Path, columns: list[pa.Array], separator: str, width: int) -> IntArray:
    """Each row's first line, if cells hold line breaks. A cell that holds whole rows is refused."""
    breaks = [arrow.to_numpy(pc.count_substring(column, "\n")) for column in columns]
    heights = 1 + np.sum(breaks, axis=0)
    lines = 1 + np.cumsum(heights) - heights
    swallowing = [
        row
        for column, counts in zip(columns, breaks, strict=True)
        for row in np.flatnonzero(counts)
        if _holds_rows(column[int(row)].as_py(), separator, width)
    ]
    if swallowing:
        raise PipelineError(
            f"{path}, line {lines[min(swallowing)]}: a quotation mark opens a cell that takes in "
            'the lines below it. If quotation marks stand for "the same as above", write the '
            "values out. Otherwise close or remove it."
        )
    return lines


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    whole_rows = cell.count(separator) >= cell.rstrip("\n").count("\n") * (width - 1) > 0
    one_row = cell.count("\n") == 1 and cell.count(separator) == width - 1
    pieces = cell.replace("\n", separator).split(separator)
    return (whole_rows or one_row) and any(map(is_number, pieces))
