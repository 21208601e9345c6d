"""A table as LaTeX that fits an A4 page, in several parts if need be."""

import math
import re

from pipeline.report.fitting import GAP, FittedColumn, parts, text_width
from pipeline.report.table import TIED_SIGN, Table

# In points: the text of `article` on A4 paper, and one of its two columns.
PAGE_WIDTH, COLUMN_WIDTH = 345, 221
MOST_LINES = 48  # of one part, which cannot break across pages
WRAP_LOSS = 1.3  # Lines end early where the next word does not fit.
_ESCAPES = str.maketrans(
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
        "×": r"$\times$",
        TIED_SIGN: r"$^\dagger$",
    }
)
# The rules are those of booktabs if it is loaded, so no package is needed.
_OPENING = [
    r"\begingroup",
    rf"\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}",
    "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")),
]


def latex(table: Table) -> str:
    """The caption is a comment, ready to be used."""
    width = COLUMN_WIDTH if table.is_for_paper else PAGE_WIDTH
    blocks = [
        _tabular(table, columns, rows)
        for columns in parts(table, width)
        for rows in _pages(table, columns)
    ]
    caption = f"% {' '.join(table.caption.split()).translate(_ESCAPES)}"
    body = "\n\\par\\medskip\n".join(blocks)
    return "\n".join([caption, *_OPENING, body, r"\endgroup", ""])


def _pages(table: Table, columns: list[FittedColumn]) -> list[list[int]]:
    """The numbers of the rows, in runs that each fit on a page."""

    def lines(row: list[str]) -> int:
        wrapped = (WRAP_LOSS * text_width(row[c.place]) / c.width for c in columns if c.wraps)
        return math.ceil(max([1, *wrapped]))

    header, *rows = table.cells
    room = MOST_LINES - max(lines(header), *(len(column.lines) for column in columns))
    pages: list[list[int]] = [[]]
    used = 0
    for number, row in enumerate(rows):
        if pages[-1] and used + lines(row) > room:
            pages.append([])
            used = 0
        pages[-1].append(number)
        used += lines(row)
    return pages


def _tabular(table: Table, columns: list[FittedColumn], rows: list[int]) -> str:
    def side(column: FittedColumn) -> str:
        return "l" if table.holds_words[column.place] else "r"

    def heading(column: FittedColumn) -> str:
        if column.wraps:
            return _wrapped(table.cells[0][column.place], column, "b")
        lines = r"\\".join(line.translate(_ESCAPES) for line in column.lines)
        if len(column.lines) == 1:
            return lines
        return rf"\begin{{tabular}}[b]{{@{{}}{side(column)}@{{}}}}{lines}\end{{tabular}}"

    def cell(row: int, column: FittedColumn) -> str:
        text = table.cells[row + 1][column.place]
        if column.wraps:
            return _wrapped(text, column, "t")
        text = text.translate(_ESCAPES)
        if not table.holds_words[column.place]:
            text = re.sub(r"-(?=\d)", "$-$", text)
        return rf"\textbf{{{text}}}" if table.is_bold(row, column.place) else text

    return "\n".join(
        [
            rf"\noindent\begin{{tabular}}{{@{{}}{''.join(map(side, columns))}@{{}}}}",
            r"\toprule",
            " & ".join(map(heading, columns)) + r" \\",
            r"\midrule",
            *(" & ".join(cell(row, c) for c in columns) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _wrapped(text: str, column: FittedColumn, anchor: str) -> str:
    """A word that is wider than the column may break after any letter."""
    words = (
        (r"\allowbreak{}" if text_width(word) > column.width else "").join(
            letter.translate(_ESCAPES) for letter in word
        )
        for word in text.split()
    )
    content = rf"\raggedright\strut {' '.join(words)}\strut"
    return rf"\parbox[{anchor}]{{{math.floor(column.width)}pt}}{{{content}}}"
