"""Cast a column to numbers, as the settings say."""

import re

import numpy as np

from pipeline.datasets import arrow, numerals
from pipeline.datasets.cells import Cells
from pipeline.datasets.column import NO_ROWS, Column
from pipeline.datasets.notation import COMMA, POINT, key
from pipeline.datasets.numerals import Numerals
from pipeline.datasets.spec import Array, BoolArray, IntArray, Reading
from pipeline.datasets.table import ParsedTable

DECIMAL_MARKS = {"point": POINT, "comma": COMMA}
_SHARES_OF_LIMIT = {"half": (0.5, "half of it"), "limit": (1.0, "it"), "zero": (0.0, "0")}
# What programs and instruments write for "no value": -999, 9999.9, -8888, -200 or -32768.
_STAND_IN = re.compile(r"-9|-?99+(\.9+)?|-?(777+|888+)|-[1-9]0{2,3}|-32768|-1|.*e\+[2-9]\d")


def as_quantities(table: ParsedTable, position: int, reading: Reading) -> Column:
    cells = table.columns[position]
    kinds = cells.numerals.kinds
    values, is_doubtful = _by_decimal_mark(table, cells.numerals, reading)
    is_missing = cells.is_empty_or_gap
    is_missing |= marked_missing(cells, values, reading.marks_of(table.names[position]))
    if is_missing.any() or kinds.any():
        values = np.where(is_missing, np.nan, values)

    def rows(chosen: BoolArray) -> IntArray:
        return np.flatnonzero(chosen & ~is_missing)

    column = Column(table, position, values, np.flatnonzero(is_missing))
    column.unsettled.update(
        text=rows(kinds == numerals.TEXT),
        doubtful=rows(is_doubtful),
        infinite=rows(np.isinf(values)),
    )
    _censor(column, rows(kinds == numerals.BELOW), "below", reading.below_limit)
    _censor(column, rows(kinds == numerals.ABOVE), "above", reading.above_limit)
    return column


def marked_missing(cells: Cells, values: Array, marks: list[str]) -> BoolArray:
    """The cells that hold one of the user's marks for "no value". -999 is also -999.0."""
    is_marked, kinds = np.zeros(len(cells), bool), cells.numerals.kinds
    if not marks:
        return is_marked
    written = Cells.of_objects(marks).numerals
    for number, kind in zip(written.values, written.kinds, strict=True):
        is_same = np.isinf(values) if np.isinf(number) else values == number
        is_marked |= is_same & (kinds == kind)
    if len(rows := np.flatnonzero(kinds != numerals.NUMBER)):
        texts, codes = arrow.distinct(cells.take(rows).text)
        keys = set(map(key, marks))
        is_marked[rows] |= np.array([key(text) in keys for text in texts])[codes]
    return is_marked


def stand_ins(values: Array, real_values: tuple[float, ...]) -> IntArray:
    """The rows whose value looks like a stand-in for "no value", and lies far from all others."""

    def is_suspect(value: float) -> bool:
        return bool(_STAND_IN.fullmatch(f"{value:.15g}")) and value not in real_values

    if not any(is_suspect(end.reduce(values)) for end in (np.fmin, np.fmax)):
        return NO_ROWS
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    low, high = 0, len(distinct)
    while low < high and distinct[low] < 0 and is_suspect(distinct[low]):
        low += 1
    while low < high and distinct[high - 1] > 0 and is_suspect(distinct[high - 1]):
        high -= 1
    if high - low < 2:
        return NO_ROWS
    least, greatest = distinct[low], distinct[high - 1]
    found = []
    for at in (*range(low), *range(high, len(distinct))):
        value = distinct[at]
        gap = max(least - value, value - greatest) / (greatest - least)
        is_far = gap > (1 if value < -1 else 3) or (value <= -99 and least >= 0)
        if is_far and (counts[at] > 1 or value <= -999) and (high - low > 2 or abs(value) >= 99):
            found.append(value)
    return np.flatnonzero(np.isin(values, found))


def _by_decimal_mark(
    table: ParsedTable, read: Numerals, reading: Reading
) -> tuple[Array, BoolArray]:
    """The values, and the cells like 1,234 or 1.234 that nothing settles."""
    values, is_doubtful = read.values, np.zeros(len(read.kinds), bool)
    if read.by_point is read.by_comma:
        return values, is_doubtful
    # A mark that separates thousands gives the larger number.
    with_point = np.abs(read.by_point) < np.abs(read.by_comma)
    with_comma = np.abs(read.by_point) > np.abs(read.by_comma)
    for mark, cells in ((POINT, with_point), (COMMA, with_comma)):
        meant = _decimal_mark(table, read, mark, reading) if cells.any() else POINT
        if meant == COMMA:
            values[cells] = read.by_comma[cells]
        is_doubtful |= cells & (meant is None)
    return values, is_doubtful


def _decimal_mark(table: ParsedTable, read: Numerals, mark: str, reading: Reading) -> str | None:
    """The decimal mark of a column in which `mark` stands before three digits, if it is known."""
    if read.marks == {mark} or (len(read.marks) == 1 and read.has_thousands):
        return min(read.marks)
    if reading.decimal in DECIMAL_MARKS:
        return DECIMAL_MARKS[reading.decimal]
    # Semicolons go with decimal commas, so there 1.234 needs proof as much as 1,234 does.
    shown = table.marks or ({POINT} if table.separator != ";" else set())
    return mark if shown == {mark} else None


def _censor(column: Column, rows: IntArray, side: str, setting: str) -> None:
    """Settle the values that are only known to lie `side` a limit."""
    if not len(rows):
        return
    values = column.values
    limits, values[rows] = values[rows], np.nan
    if setting == "error":
        column.unsettled[side] = rows
    elif setting == "drop":
        column.dropped[f"values {side} a limit"] = rows
    else:
        share, name = _SHARES_OF_LIMIT[setting]
        is_stated = ~np.isnan(limits)
        values[rows] = limits * share
        column.changed[f"{side} a limit to {name}"] = rows[is_stated]
        # Below a limit that the file does not state, 0 is the only value that is sure to be low.
        if side == "below" and not (values < 0).any():
            values[rows[~is_stated]] = 0
            column.changed["below an unstated limit to 0"] = rows[~is_stated]
        else:
            column.dropped[f"values {side} an unstated limit"] = rows[~is_stated]
