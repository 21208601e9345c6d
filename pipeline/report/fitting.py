"""Cuts a table into parts that fit on paper. Widths are in points, for type of 8 points."""

import re
from functools import lru_cache
from typing import NamedTuple

from pipeline.report.table import Table, columns_of

GAP = 6  # between columns
LABELS_SHARE = 0.5  # of the width, if other columns need room too
WORDS_SHARE = 0.4  # for any other column of words
# Widths in Computer Modern, rounded up. Times and most other fonts for text are narrower.
NARROW, USUAL, BROAD, BROADEST = 3.4, 4.8, 6.9, 8.8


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
