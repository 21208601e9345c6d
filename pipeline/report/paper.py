"""A table on paper: cut into parts that fit the page, and written as LaTeX.

Widths are in points, for type of 8 points.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from pipeline.report.table import TIED_SIGN, Table, columns_of

GAP = 6  # between columns
LABELS_SHARE = 0.5  # of the width, if other columns need room too
WORDS_SHARE = 0.4  # for any other column of words
# Widths in Computer Modern, rounded up. Times and most other fonts for text are narrower.
NARROW, USUAL, BROAD, BROADEST = 3.4, 4.8, 6.9, 8.8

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


class FittedColumn(NamedTuple):
    """`lines` is its heading, broken to its width. If it `wraps`, its cells are broken too."""

    place: int
    width: float
    lines: list[str]
    wraps: bool


def parts(table: Table, width: float) -> list[list[FittedColumn]]:
    """Sets of columns that each fit the width. All of them start with the row's labels."""
    texts = list(zip(*table.cells, strict=True))
    natural = [_natural_width(heading, cells) for heading, *cells in texts]
    widths = _limited(natural, table.labels, width)
    columns = [
        FittedColumn(at, widths[at], _broken(heading, widths[at]), widths[at] < natural[at])
        for at, (heading, *_) in enumerate(texts)
    ]
    labels, values = columns[: table.labels], columns[table.labels :]
    found = [list(labels)]
    for column in values:
        needed = sum(each.width + GAP for each in found[-1]) + column.width
        if needed > width and len(found[-1]) > len(labels):
            found.append(list(labels))
        found[-1].append(column)
    return found


@lru_cache(maxsize=4096)
def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


def _pieces(text: str) -> list[str]:
    """The text, cut wherever a line may end."""
    return re.findall(r"[^\s_:/,;]*[\s_:/,;]+|[^\s_:/,;]+", text)


def _limited(natural: list[float], labels: int, width: float) -> list[float]:
    """The columns' widths. In a table that is too wide, long texts give way."""
    if sum(natural) + GAP * (len(natural) - 1) <= width:
        return natural
    for_labels = width * LABELS_SHARE if labels < len(natural) else width
    limit = _fair_limit(natural[:labels], for_labels - GAP * (labels - 1))
    return [
        min(each, limit if at < labels else width * WORDS_SHARE) for at, each in enumerate(natural)
    ]


def _letter_width(letter: str) -> float:
    if letter in " .,:;!()[]|ijlft'":
        return NARROW
    if letter in "MW" or columns_of(letter) == 2:
        return BROADEST
    return USUAL if letter in "/_" or re.fullmatch("[0-9a-ln-vx-z]", letter) else BROAD


def _natural_width(heading: str, cells: list[str]) -> float:
    """A heading may take several lines, so only its longest word counts."""
    return max(map(text_width, [*cells, *(piece.strip() for piece in _pieces(heading))]), default=0)


def _broken(heading: str, width: float) -> list[str]:
    lines = [""]
    for piece in _pieces(heading):
        if lines[-1] and text_width((lines[-1] + piece).strip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _fair_limit(widths: list[float], total: float) -> float:
    """The width to which the widest columns must shrink, for all to fit the total."""
    for done, width in enumerate(sorted(widths)):
        if width > (share := total / (len(widths) - done)):
            return max(share, BROADEST)
        total -= width
    return max(widths, default=0)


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
