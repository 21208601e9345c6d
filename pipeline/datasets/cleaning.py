"""Apply the reading settings to a column, and mark the cells that they leave unsettled."""

from typing import NamedTuple

import numpy as np

from pipeline.datasets import cells
from pipeline.datasets.cells import COMMA, POINT, Column, as_text, read_cell
from pipeline.datasets.spec import Array, BoolArray, IntArray, Reading
from pipeline.datasets.table import ParsedTable
from pipeline.datasets.wording import key
from pipeline.text import count

DECIMAL_MARKS = {"point": POINT, "comma": COMMA}


class CleanColumn(NamedTuple):
    """A column's values, NaN where there is none, and the indices of its unusual rows."""

    table: ParsedTable
    column: Column
    values: Array
    labels: tuple[str, ...] | None  # sorted; a categorical column's values index them
    missing: IntArray
    below: IntArray
    text: IntArray
    doubtful: IntArray

    def quote(self, row: int) -> str:
        """The cell, much as it was written."""
        value, flags = self.column.values[row], self.column.flags[row]
        if flags & cells.EITHER and not flags & cells.BELOW:
            return f"{value:.3f}".replace(".", "," if flags & COMMA else ".")
        return _label(value, flags, list(self.column.words))

    def words(self) -> list[str]:
        """The distinct texts that stand where numbers should."""
        words = list(self.column.words)
        return [words[int(code)] for code in np.unique(self.column.values[self.text])]


def clean(table: ParsedTable, position: int, reading: Reading, categorical: bool) -> CleanColumn:
    column = table.columns[position]
    values, flags = column.values, column.flags
    text = flags == cells.TEXT
    missing = np.isnan(values)
    gaps = set(map(key, reading.missing_marks)) | (set() if categorical else cells.GAPS)
    if codes := [code for word, code in column.words.items() if key(word) in gaps]:
        missing |= text & np.isin(values, codes)
    below = flags & cells.BELOW > 0
    doubtful = np.zeros_like(missing)
    for mark in (POINT, COMMA):
        either = flags & (cells.EITHER | mark) == cells.EITHER | mark
        if either.any() and (meant := _decimal_mark(table, column, mark, reading)) != mark:
            if meant:
                values = np.where(either, np.rint(values * 1000), values)
            else:
                doubtful |= either
    for number, flag in map(read_cell, reading.missing_marks):
        same = np.isinf(values) if np.isinf(number) else values == number
        missing |= same & ~text & (below == bool(flag & cells.BELOW))

    labels = None
    if categorical:
        values, labels = _categories(column, values, missing)
        text = below = doubtful = np.zeros_like(missing)
    elif missing.any() or text.any() or below.any():
        factor = {"half": 0.5, "limit": 1.0}.get(reading.below_limit, np.nan)
        values = np.where(missing | text, np.nan, np.where(below, values * factor, values))
    unusual = (missing, below & ~missing, text & ~missing, doubtful & ~missing)
    return CleanColumn(table, column, values, labels, *map(np.flatnonzero, unusual))


def dropped_rows(
    columns: dict[str, CleanColumn], targets: tuple[str, ...], reading: Reading, skipped: BoolArray
) -> tuple[BoolArray, list[str]]:
    """The rows that go, `skipped` among them, and phrases for what is dropped or replaced."""
    dropped, phrases = skipped.copy(), []
    # A target is never filled in.
    needed = [c for name, c in columns.items() if name in targets or reading.missing != "median"]
    censored = columns.values() if reading.below_limit == "drop" else ()
    for why, groups in (
        (
            "missing values" if reading.missing == "drop" else "no target",
            [c.missing for c in needed],
        ),
        ("values below a limit", [column.below for column in censored]),
    ):
        before = dropped.sum()
        for rows in groups:
            dropped[rows] = True
        if lost := dropped.sum() - before:
            phrases.append(f"dropped {count(lost, 'row')} with {why}")
    if cases := sum((~dropped[column.missing]).sum() for column in columns.values()):
        phrases.append(f"filled in {count(cases, 'missing value')}")
    if cases := sum((~dropped[column.below]).sum() for column in columns.values()):
        share = "half of it" if reading.below_limit == "half" else "it"
        phrases.append(f"set {count(cases, 'value')} below a limit to {share}")
    return dropped, phrases


def _decimal_mark(table: ParsedTable, column: Column, mark: int, reading: Reading) -> int:
    """The decimal mark of a column with cells like 1,234 or 1.234, or 0 if it is in doubt."""
    if column.marks == mark or (column.marks in (POINT, COMMA) and _is_grouped(column)):
        return column.marks
    if reading.decimal in DECIMAL_MARKS:
        return DECIMAL_MARKS[reading.decimal]
    # Semicolons go with decimal commas, so there 1.234 needs proof as much as 1,234 does.
    shown = table.marks or (POINT if table.separator != ";" else 0)
    return mark if shown == mark else 0


def _is_grouped(column: Column) -> bool:
    return bool((column.flags & cells.GROUPED).any())


def _categories(column: Column, values: Array, missing: BoolArray) -> tuple[Array, tuple[str, ...]]:
    kinds = column.flags & (cells.TEXT | cells.BELOW)
    words, present = list(column.words), ~missing
    # A complex number pairs each value with its kind, for one pass of np.unique.
    pairs = values[present].astype(complex)
    pairs.imag = kinds[present]
    distinct, index = np.unique(pairs, return_inverse=True)
    found = [_label(pair.real, int(pair.imag), words) for pair in distinct]
    place = {label: code for code, label in enumerate(sorted(set(found)))}
    codes = np.full(len(values), np.nan)
    codes[present] = np.array([place[label] for label in found])[index]
    return codes, tuple(place)


def _label(value: float, flags: int, words: list[str]) -> str:
    if flags == cells.TEXT:
        return words[int(value)]
    return ("<" if flags & cells.BELOW else "") + as_text(float(value) + 0.0)
