"""A table, and how it is written for the terminal, a spreadsheet, Markdown and LaTeX."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.report.numbers import number
from pipeline.text import as_cell

WIDTH = 100
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after \\ these would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "²": r"$^2$",
    }
)


class Spread(NamedTuple):
    mean: float
    spread: float


class Share(NamedTuple):
    part: int
    whole: int


Cell = str | int | float | Spread | Share | None


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name a row. `spread` says what follows a ±, for CSV headers."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    spread: str = "sd"

    def cells(self) -> list[list[str]]:
        """The header and the rows as they are shown."""
        return [[_shown(cell) for cell in row] for row in (self.header, *self.rows)]

    def text(self) -> str:
        cells = self.cells()
        lines = self._aligned(cells)
        if max(map(len, lines)) > WIDTH:
            lines = self._aligned([[cell.replace(" ± ", "±") for cell in row] for row in cells])
        return "\n".join(lines)

    def _aligned(self, cells: list[list[str]]) -> list[str]:
        columns = []
        for index, column in enumerate(zip(*cells, strict=True)):
            widths = [columns_of(cell) for cell in column]
            pads = (" " * (widest - width) for widest in [max(widths)] for width in widths)
            pairs = zip(column, pads, strict=True)
            columns.append([c + pad if index < self.labels else pad + c for c, pad in pairs])
        return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]

    def csv(self) -> bytes:
        """Exact numbers. A cell that shows two numbers becomes two columns."""
        columns: list[list[object]] = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            columns.append([name, *(c[0] if isinstance(c, tuple) else c for c in cells)])
            if pair := next((cell for cell in cells if isinstance(cell, tuple)), None):
                second = f"{name} {self.spread if isinstance(pair, Spread) else 'out of'}"
                columns.append([second, *(c[1] if isinstance(c, tuple) else None for c in cells)])
        return csv_bytes(zip(*columns, strict=True))

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in self.cells())
        rule = [":--" if index < self.labels else "--:" for index in range(len(header))]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([*lines, "", _markdown(self.caption), ""])

    def latex(self) -> str:
        """A `tabular` that needs no package. The caption is a comment, ready to be used."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in self.cells()
        )
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        caption = f"% {_shown(self.caption).translate(_LATEX)}"
        body = [r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([caption, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """CSV that a spreadsheet reads as UTF-8, and in which it finds no formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")


def _shown(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case Spread():
            return number(*cell)
        case Share():
            return f"{cell.part}/{cell.whole}"
        case float():
            return number(cell)
    return " ".join(str(cell).split())


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text)


def columns_of(text: str) -> int:
    """Columns on a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)
