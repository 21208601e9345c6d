"""A table on paper: cut into parts that fit the page, and written as LaTeX.

Widths are in points, for type of 8 points.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pipeline.grouping import grouped
from pipeline.report.table import SIGNS, Interval, Placed, Spread, Table, columns_of

GAP = 6  # between columns
TIGHT_GAP, WIDE_GAP = 4, 10  # the least and the most in a stacked table
LABELS_SHARE = 0.5  # of the width, if other columns need room too
NARROWEST_LABELS = 48  # to which they wrap, if that keeps a table for a paper in one piece
SMALL = 0.83  # the size of a spread or an interval that stands below its value
WORDS_SHARE = 0.4  # for any other column of words
# Widths in Computer Modern, rounded up. Times and most other fonts for text are narrower.
NARROW, USUAL, BROAD, BROADEST = 3.4, 4.8, 6.9, 8.8

# In points: the text of `article` on A4 paper, one of its two columns, and both.
PAGE_WIDTH, COLUMN_WIDTH, BOTH_COLUMNS = 345, 221, 452
MOST_SHRINKING = 1.2
MOST_LINES = 50  # of one part, which cannot break across pages
STACKED_LINES = 1.6  # the height of a value with its spread below it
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
        "−": "$-$",
        SIGNS["tied"]: r"$^\dagger$",
        SIGNS["equivalent"]: r"$^\ddagger$",
        SIGNS["unsuited"]: r"$^\S$",
        SIGNS["failed"]: r"$^\P$",
    }
)
# The rules are those of booktabs if it is loaded, so no package is needed.
_OPENING = [
    r"\begingroup",
    r"\fontsize{8}{10}\selectfont",
    "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")),
]
_FOR_STACKS = [
    r"\fontsize{8}{9}\selectfont",
    r"\def\stack#1#2{\vtop{\baselineskip7pt\lineskiplimit-7pt\halign{\hfil##\cr",
    r"  #1\cr\fontsize{7}{8}\selectfont#2\strut\cr}}}",
]
_FOR_BOTH_COLUMNS = "% In a paper with two columns, put this in table*."
_FOR_SHRINKING = [
    "% With graphicx, it shrinks if its float is too narrow.",
    r"\providecommand{\resizebox}[3]{#3}",
]
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


class Typesetting(NamedTuple):
    """A table's layout. In a stacked one, each spread or interval stands below its value."""

    width: float
    is_stacked: bool = False


# A table for a paper takes the first in which it is one piece.
FOR_PAPER = (
    Typesetting(COLUMN_WIDTH),
    Typesetting(COLUMN_WIDTH, is_stacked=True),
    Typesetting(COLUMN_WIDTH * MOST_SHRINKING, is_stacked=True),
    Typesetting(BOTH_COLUMNS),
    Typesetting(BOTH_COLUMNS * MOST_SHRINKING, is_stacked=True),
)


class FittedColumn(NamedTuple):
    """`lines` is its heading, broken to its width. If it `wraps`, its cells are broken too."""

    place: int
    width: float
    lines: list[str]
    wraps: bool


def parts(table: Table, width: float, is_stacked: bool = False) -> list[list[FittedColumn]]:
    """Sets of columns that each fit the width. All of them start with the row's labels."""
    header, gap = table.cells[0], TIGHT_GAP if is_stacked else GAP
    natural = [natural_width(table, at, is_stacked) for at in range(len(header))]
    room = width - gap * (len(header) - 1)
    if table.is_for_paper and (spare := room - sum(natural)) > 0:  # Headings get some of it.
        more = spare / len(header) / 2
        natural = [
            max(w, min(w + more, text_width(h))) for w, h in zip(natural, header, strict=True)
        ]
    widths = _limited(natural, table, room, width)
    columns = [
        FittedColumn(at, widths[at], _broken(heading, widths[at]), widths[at] < natural[at])
        for at, heading in enumerate(header)
    ]
    labels, values = columns[: table.labels], columns[table.labels :]
    found = [list(labels)]
    for column in values:
        needed = sum(each.width + gap for each in found[-1]) + column.width
        if needed > width and len(found[-1]) > len(labels):
            found.append(list(labels))
        found[-1].append(column)
    return found


@lru_cache(maxsize=4096)
def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


def _pieces(text: str) -> list[str]:
    """The text, cut wherever a line may end."""
    return re.findall(r"[^\s_:/,;=]*[\s_:/,;=]+|[^\s_:/,;=]+", text)


def _limited(natural: list[float], table: Table, room: float, width: float) -> list[float]:
    """The columns' widths. If they need more `room` than the gaps leave, long texts give way."""
    labels = table.labels
    if sum(natural) <= room:
        return natural
    left = math.floor(room - sum(natural[labels:]))
    if table.is_for_paper and labels == 1 and left >= NARROWEST_LABELS:
        return [left, *natural[1:]]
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


def natural_width(table: Table, column: int, is_stacked: bool = False) -> float:
    """A heading may take several lines, so only its longest word counts."""
    widths = [text_width(piece.strip()) for piece in _pieces(table.cells[0][column])]
    for row in range(len(table.rows)):
        value, below = _cell_lines(table, row, column, is_stacked)
        widths += [text_width(value), SMALL * text_width(below)]
    return max(widths, default=0)


def _cell_lines(table: Table, row: int, column: int, is_stacked: bool) -> tuple[str, str]:
    """A cell's first line, and the one below it, which is empty unless it is stacked."""
    text, cell = table.cells[row + 1][column], table.rows[row][column]
    if is_stacked and isinstance(cell, Interval):
        value, _, ends = text.removesuffix(")").partition(" (")
        return value, f"[{ends.replace(' to', ',')}]"
    if is_stacked and isinstance(cell, Spread | Placed) and cell.spread is not None:
        value, _, spread = text.partition(" ± ")
        return value, f"±{spread}"
    return text, ""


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


def latex_prose(paragraphs: Sequence[str]) -> str:
    return "\n\n".join(map(_prose, paragraphs)) + "\n"


def _prose(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES).replace(r" \%", r"\,\%")


def latex(table: Table) -> str:
    """The caption is a comment, ready to be used."""
    groups = [row[0] if table.has_groups else "" for row in table.cells[1:]]
    first = 1 if table.has_groups else 0
    table = replace(
        table,
        header=[table.short_headings.get(heading, heading) for heading in table.header[first:]],
        rows=[row[first:] for row in table.rows],
        labels=table.labels - first,
        decimals={table.short_headings.get(key, key): n for key, n in table.decimals.items()},
    )
    layout = _layout(table)
    pieces = parts(table, *layout)
    blocks = [
        _tabular(table, columns, {row: groups[row] for row in rows}, layout.is_stacked)
        for columns in pieces
        for rows in _pages(table, columns, layout.is_stacked)
    ]
    lines = [f"% {_prose(table.caption)}", *_OPENING, *(_FOR_STACKS if layout.is_stacked else ())]
    gap = min(_stacked_gap(columns, layout) for columns in pieces) if layout.is_stacked else GAP
    lines.append(rf"\setlength{{\tabcolsep}}{{{gap / 2:g}pt}}")
    if table.is_for_paper and layout.width > COLUMN_WIDTH:
        lines += [_FOR_BOTH_COLUMNS] * (layout.width >= BOTH_COLUMNS) + _FOR_SHRINKING
        blocks = [f"{_SHRUNK}{{%\n{block}}}" for block in blocks]
    lines.append("\n\\par\\medskip\n".join(rf"\noindent{block}" for block in blocks))
    if table.footnotes:
        notes = " ".join(map(_prose, table.footnotes))
        lines.append(rf"\par\smallskip\noindent\parbox{{\linewidth}}{{\centering {notes}}}")
    return "\n".join([*lines, r"\par\endgroup", ""])


def _layout(table: Table) -> Typesetting:
    if not table.is_for_paper:
        return Typesetting(PAGE_WIDTH)
    for layout in FOR_PAPER:
        columns, *further = parts(table, *layout)
        has_wrapped_numbers = any(c.wraps and not table.holds_words[c.place] for c in columns)
        if not further and not has_wrapped_numbers:
            return layout
    return Typesetting(BOTH_COLUMNS, is_stacked=True)


def _stacked_gap(columns: list[FittedColumn], layout: Typesetting) -> int:
    float_width = BOTH_COLUMNS if layout.width >= BOTH_COLUMNS else COLUMN_WIDTH
    spare = (float_width - sum(column.width for column in columns)) / max(1, len(columns) - 1)
    return min(max(TIGHT_GAP, math.floor(spare)), WIDE_GAP)


def _pages(table: Table, columns: list[FittedColumn], is_stacked: bool) -> list[list[int]]:
    """The numbers of the rows, in runs that each fit on a page."""

    def lines(row: list[str]) -> float:
        wrapped = (
            math.ceil(WRAP_LOSS * text_width(row[c.place]) / c.width) for c in columns if c.wraps
        )
        # Stacked tables have closer lines.
        return max([STACKED_LINES, *(0.9 * n for n in wrapped)] if is_stacked else [1, *wrapped])

    header, *rows = table.cells
    room = MOST_LINES - max(lines(header), *(len(column.lines) for column in columns))
    pages: list[list[int]] = [[]]
    used = 0.0
    for number, row in enumerate(rows):
        if pages[-1] and used + lines(row) > room:
            pages.append([])
            used = 0
        pages[-1].append(number)
        used += lines(row)
    return pages


def _tabular(
    table: Table, columns: list[FittedColumn], rows: dict[int, str], is_stacked: bool
) -> str:
    """`rows` holds each row's number, and the name of its group if it has one."""

    def side(column: FittedColumn) -> str:
        return "l" if table.holds_words[column.place] else "r"

    def heading(column: FittedColumn) -> str:
        if column.wraps:
            return _wrapped(table.cells[0][column.place], column, "b")
        lines = r"\\".join(line.translate(_ESCAPES) for line in column.lines)
        return lines if len(column.lines) == 1 else rf"\shortstack[{side(column)}]{{{lines}}}"

    def cell(row: int, column: FittedColumn) -> str:
        lines = _cell_lines(table, row, column.place, is_stacked)
        if column.wraps:
            text, below = _wrapped(table.cells[row + 1][column.place], column, "t"), ""
        elif table.holds_words[column.place]:
            text, below = lines[0].translate(_ESCAPES), ""
        else:
            text, below = (re.sub(r"-(?=\d)", "−", line).translate(_ESCAPES) for line in lines)
        if table.is_bold(row, column.place):
            text = rf"\textbf{{{text}}}"
        return rf"\stack{{{text}}}{{{below}}}" if below else text

    body = []
    for group, members in grouped(rows, rows.__getitem__).items():
        body.append(r"\midrule")
        if group:
            name = rf"\textit{{{_prose(group)}}}"
            body.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{name}}} \\")
        body += [" & ".join(cell(row, c) for c in columns) + r" \\" for row in members]
    return "\n".join(
        [
            rf"\begin{{tabular}}{{@{{}}{''.join(map(side, columns))}@{{}}}}",
            r"\toprule",
            " & ".join(map(heading, columns)) + r" \\",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _wrapped(text: str, column: FittedColumn, anchor: str) -> str:
    """A word that is wider than the column may break after any letter."""
    pieces = (
        (r"\allowbreak{}" if text_width(piece.strip()) > column.width else "").join(
            letter.translate(_ESCAPES) for letter in piece
        )
        for piece in _pieces(text)
    )
    content = r"\raggedright\strut " + r"\allowbreak{}".join(pieces) + r"\strut"
    if anchor == "t" and text_width(text) > column.width:
        content += r"\vspace{2pt}"  # This keeps its last line apart from the next row.
    return rf"\parbox[{anchor}]{{{math.floor(column.width)}pt}}{{{content}}}"
