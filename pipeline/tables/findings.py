"""The cells that the settings leave unsettled, and the message that lists them."""

from collections import defaultdict
from typing import NamedTuple

from pipeline.datasets import IntArray
from pipeline.tables.columns import Column
from pipeline.tables.wording import first_few, places

MOST_LISTED = 5  # columns under one heading

HEADINGS = {
    "target": "The target must hold numbers, unless data.task=classification takes each value for "
    "a class. data.target=NAME chooses another column:",
    "task": "The target has only a few whole numbers. data.task=classification takes them for "
    "names of classes, and data.task=regression for quantities:",
    "time": "Dates. A random split would test on days between the training days, which flatters "
    "the score. data.time tests on the latest rows, and data.ignore keeps the random split:",
    "date_order": "Dates whose day and month can be read in two ways. Say which comes first by "
    "adding data.date_order=dmy or data.date_order=mdy (or ymd, if the year does):",
    "dates": "Not readable as dates. Correct them, or list them in data.missing_marks:",
    "group": "An identifier that repeats. A random split would test on the same ones as it trains "
    "on. data.group keeps each one's rows together; data.ignore or data.categorical does not:",
    "ignore": "Not usable as inputs (names, remarks or no values). data.ignore leaves them out:",
    "categorical": "Text with few distinct values. data.categorical codes it one-hot, and "
    "data.ignore leaves it out:",
    "short": "Rows that are too short, so their cells may stand in the wrong columns. Correct "
    "them, or set data.missing, which drops them:",
    "amounts": "Numbers with a unit, a sign or a slip. Correct the cells, or leave the column out "
    "with data.ignore:",
    "text": "Text among numbers. Correct it, or list it in data.missing_marks as meaning no value:",
    "stand_in": "Values far from all others that look like stand-ins for no value. List them in "
    "data.missing_marks, or in data.real_values if they were measured:",
    "doubtful": "Numbers that can be read in two ways. Say which is the decimal mark, with "
    "data.decimal=point or data.decimal=comma:",
    "below": "Values below a detection limit. data.below_limit=half takes half the limit, =limit "
    "the limit itself, =zero 0, and =drop drops the row. Where no limit is stated, 0 is taken:",
    "above": "Values above a limit. data.above_limit=limit takes the limit, and =drop drops "
    "the row:",
    "missing": "Missing values. data.missing=drop drops their rows, data.missing=median fills in "
    "inputs, and data.missing=zero says that an input without a value is 0:",
    "infinite": "Infinite values. Correct them, or list inf in data.missing_marks:",
    "not_positive": "Targets that have no logarithm. Correct them, or leave data.transform out:",
}
HEADINGS_FOR_PREDICTION = {
    "short": "Rows that are too short. Correct them:",
    "text": "Text among numbers. Correct it:",
    "doubtful": "Numbers that can be read in two ways. Say which is the decimal mark, with "
    "--decimal=point or --decimal=comma:",
    "below": "Values below a detection limit. Replace them with numbers, or train again with "
    "data.below_limit=half, limit, zero or drop:",
    "above": "Values above a limit. Replace them with numbers, or train again with "
    "data.above_limit=limit or drop:",
    "missing": "Missing values. Fill them in, or train again with data.missing=drop, median "
    "or zero:",
    "infinite": "Infinite values. Correct them:",
}


class UnsettledCells(NamedTuple):
    name: str
    column: Column
    rows: IntArray


class Findings:
    def __init__(self) -> None:
        self._by_kind: dict[str, list[UnsettledCells]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._by_kind)

    def __getitem__(self, kind: str) -> list[UnsettledCells]:
        return self._by_kind.get(kind, [])

    def add(self, kind: str, name: str, column: Column, rows: IntArray) -> None:
        if len(rows):
            self._by_kind[kind].append(UnsettledCells(name, column, rows))

    def names(self, kind: str) -> list[str]:
        return list(dict.fromkeys(finding.name for finding in self[kind]))

    def message(self, headings: dict[str, str]) -> str:
        findings = (finding for found in self._by_kind.values() for finding in found)
        files = list(dict.fromkeys(finding.column.table.label for finding in findings))
        lines = [f"{' and '.join(files)} cannot be used as {'they are' if files[1:] else 'it is'}."]
        for kind, heading in headings.items():
            if found := self[kind]:
                lines += ["", heading]
            lines += [_line(kind, finding, len(files) > 1) for finding in found[:MOST_LISTED]]
            if others := [finding.name for finding in found[MOST_LISTED:]]:
                lines.append(f"  also {first_few(others, 8)}")
        return "\n".join(lines)


def _line(kind: str, finding: UnsettledCells, names_file: bool) -> str:
    name, column, rows = finding
    table = column.table
    where = places(table.unit, table.lines[rows])
    if kind == "short":
        return f"  {table.label}: {where} ({table.lengths[rows[0]]} of {len(table.columns)} cells)"
    cell = " ".join(column.cells.quote(rows[0]).split())[:40]
    subject = f"{name} in {table.label}" if names_file else name
    return f'  {subject}: {where} ("{cell}")' if cell else f"  {subject}: {where}"
