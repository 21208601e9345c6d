"""A column once it is cast by its role, and the rows that the settings then drop."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from pipeline.datasets import numerals
from pipeline.datasets.cells import Cells
from pipeline.datasets.spec import Array, BoolArray, IntArray, Reading
from pipeline.datasets.table import ParsedTable
from pipeline.datasets.wording import places
from pipeline.text import count

NO_ROWS = np.arange(0)
FEWEST_SHORT_BY_HABIT = 3  # rows


@dataclass(frozen=True, eq=False)
class Column:
    table: ParsedTable
    position: int
    values: Array  # NaN where there is none
    missing: IntArray
    labels: tuple[str, ...] | None = None  # sorted; the values of a column of labels index them
    # Rows by what is the matter with them, by why they go, and by what they were set to.
    unsettled: dict[str, IntArray] = field(default_factory=dict)
    dropped: dict[str, IntArray] = field(default_factory=dict)
    changed: dict[str, IntArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def cells(self) -> Cells:
        return self.table.columns[self.position]

    @property
    def text(self) -> IntArray:
        """The rows that hold text where a number or a date should be."""
        return self.unsettled.get("text", NO_ROWS)


Columns = dict[str, Column]


def short_rows(columns: Columns) -> IntArray:
    """Rows that lack a separator, so that their cells may stand in the wrong columns.

    Some programs leave out the empty cells at the end of every row. Those rows are sound.
    """
    table = next(iter(columns.values())).table
    is_short = table.lengths < len(table.columns)
    if not is_short.any():
        return NO_ROWS
    has_misfit = np.zeros_like(is_short)
    for column in columns.values():
        is_text = column.cells.numerals.kinds == numerals.TEXT
        if column.labels is None and 2 * is_text.sum() < len(is_text):
            has_misfit |= is_text
    is_habit = is_short.sum() >= max(FEWEST_SHORT_BY_HABIT, len(is_short) / 10)
    lacks_used = table.lengths <= max(column.position for column in columns.values())
    return np.flatnonzero(is_short & (has_misfit | (lacks_used & ~is_habit)) & ~table.blank)


def dropped_rows(
    columns: Columns, never_filled: Collection[str], reading: Reading, skipped: BoolArray
) -> tuple[BoolArray, list[str]]:
    """The rows that go, `skipped` among them, and phrases for what is dropped or replaced."""
    table, short = next(iter(columns.values())).table, short_rows(columns)
    reasons = defaultdict(list)
    reasons[f"too few cells ({places(table.unit, table.lines[short])})"].append(short)
    for name, column in columns.items():
        if reading.missing == "drop":
            reasons["missing values"].append(column.missing)
        elif name in never_filled:
            reasons[f"no value for {name}"].append(column.missing)
    for column in columns.values():
        for why, rows in column.dropped.items():
            reasons[why].append(rows)

    dropped, phrases = skipped.copy(), []
    for why, groups in reasons.items():
        before = dropped.sum()
        dropped[np.concatenate(groups)] = True
        if lost := dropped.sum() - before:
            phrases.append(f"dropped {count(lost, 'row')} with {why}")
    if cases := sum((~dropped[column.missing]).sum() for column in columns.values()):
        values = count(cases, "missing value")
        phrases.append(f"set {values} to 0" if reading.missing == "zero" else f"filled in {values}")
    changes: dict[str, int] = defaultdict(int)
    for column in columns.values():
        for how, rows in column.changed.items():
            changes[how] += (~dropped[rows]).sum()
    return dropped, phrases + [f"set {count(n, 'value')} {how}" for how, n in changes.items() if n]
