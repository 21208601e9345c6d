"""One message for everything that the settings leave unsettled, with settings that settle it."""

import re
from collections import defaultdict

import numpy as np

from pipeline.datasets.cells import COMMA, POINT
from pipeline.datasets.choice import ColumnChoice
from pipeline.datasets.cleaning import CleanColumn
from pipeline.datasets.spec import MIN_ROWS, BoolArray, DataSpec, IntArray, Reading
from pipeline.datasets.wording import first_few, option, places
from pipeline.errors import PipelineError

Columns = dict[str, CleanColumn]

MOST_ADVISED_CATEGORIES = 30
MOST_ADVISED_MARKS = 8
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d\d?:\d\d")
_HEADINGS = {
    "target": "The target must hold numbers. data.target=NAME chooses it:",
    "ignore": "Not usable as inputs (labels, dates or no values). data.ignore leaves them out; "
    "if they are meant as numbers, remove units and signs from the cells:",
    "categorical": "Text with few distinct values. data.categorical codes it one-hot, and "
    "data.ignore leaves it out:",
    "text": "Text among numbers. Correct it, or list it in data.missing_marks as meaning no value:",
    "doubtful": "Numbers that can be read in two ways. Say which is the decimal mark, with "
    "data.decimal=point or data.decimal=comma:",
    "below": "Values below a detection limit. data.below_limit=half takes half the limit, =limit "
    "the limit itself, and =drop drops the row:",
    "missing": "Missing values. data.missing=drop drops their rows, and data.missing=median fills "
    "in inputs and drops only rows without a target:",
    "infinite": "Infinite values. Correct them, or list inf in data.missing_marks:",
}
_HEADINGS_FOR_PREDICTION = {
    "text": "Text among numbers. Correct it:",
    "doubtful": _HEADINGS["doubtful"],
    "below": "Values below a detection limit. Replace them with numbers, or train again with "
    "data.below_limit=half, limit or drop:",
    "missing": "Missing values. Fill them in, or train again with data.missing=drop or median:",
    "infinite": "Infinite values. Correct them:",
}


class _Findings:
    def __init__(self) -> None:
        self.kinds: dict[str, list[tuple[str, CleanColumn, IntArray]]] = defaultdict(list)

    def add(self, kind: str, name: str, column: CleanColumn, rows: IntArray) -> None:
        if len(rows):
            self.kinds[kind].append((name, column, rows))

    def add_cells(self, name: str, column: CleanColumn, reading: Reading) -> None:
        self.add("text", name, column, column.text)
        self.add("doubtful", name, column, column.doubtful)
        self.add("infinite", name, column, np.flatnonzero(np.isinf(column.values)))
        if reading.below_limit == "error":
            self.add("below", name, column, column.below)

    def names(self, kind: str) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self.kinds.get(kind, ())))

    def message(self, headings: dict[str, str]) -> str:
        files = list(dict.fromkeys(c.table.label for f in self.kinds.values() for _, c, _ in f))
        lines = [f"{' and '.join(files)} cannot be used as {'they are' if files[1:] else 'it is'}."]
        for kind, heading in headings.items():
            if found := self.kinds.get(kind):
                lines += ["", heading]
            for name, column, rows in (found or [])[:5]:
                table, cell = column.table, column.quote(rows[0])[:40]
                where = f"{name} in {table.label}" if files[1:] else name
                example = "" if cell == "nan" else f' ("{cell}")'
                lines.append(f"  {where}: {places(table.unit, table.lines[rows])}{example}")
            if found and found[5:]:
                lines.append(f"  also {first_few([name for name, _, _ in found[5:]], 8)}")
        return "\n".join(lines)


def check_for_prediction(inputs: Columns, targets: Columns, reading: Reading) -> None:
    findings = _Findings()
    for name, column in inputs.items():
        findings.add_cells(name, column, reading)
        if reading.missing == "error":
            findings.add("missing", name, column, column.missing)
    for name, column in targets.items():
        findings.add("doubtful", name, column, column.doubtful)
    if findings.kinds:
        raise PipelineError(findings.message(_HEADINGS_FOR_PREDICTION))


def check_for_training(tables: list[Columns], choice: ColumnChoice, spec: DataSpec) -> None:
    """`tables` are the training file's columns, and the test file's if there is one."""
    findings, train = _Findings(), tables[0]
    roles = {name: _role([columns[name] for columns in tables]) for name in train}
    targets = list(choice.targets)
    if unfit := [name for name in targets if roles[name] != "numbers"]:
        for name in unfit:
            findings.add("target", name, *_evidence(tables, name))
        if spec.target or spec.features:
            roles = {name: role for name, role in roles.items() if name not in unfit}
            targets = []
        else:  # the last column was a poor default: advise the last one of numbers
            targets = [n for n in train if roles[n] == "numbers" and not train[n].labels][-1:]
    for name, role in roles.items():
        if role != "numbers":
            findings.add(role, name, *_evidence(tables, name))
        for column in (columns[name] for columns in tables):
            if role == "numbers":
                findings.add_cells(name, column, spec.reading)
            if role != "ignore" and spec.missing == "error":
                gaps = column.missing[~column.table.blank[column.missing]]
                findings.add("missing", name, column, gaps)
    if findings.kinds:
        used = [name for name, role in roles.items() if role != "ignore"]
        raise PipelineError(
            findings.message(_HEADINGS) + _advice(findings, tables, used, targets, spec)
        )


def _role(parts: list[CleanColumn]) -> str:
    """What a column is fit for: "numbers", "categorical" or "ignore"."""
    column, words = parts[0], parts[0].words()
    present = len(column.values) - len(column.missing)
    numbers = len(np.unique(column.values[~np.isnan(column.values)])) if words else present
    if present and (2 * len(column.text) <= present or numbers > len(words)):
        strays = max(len(part.words()) for part in parts)
        return "numbers" if strays <= MOST_ADVISED_MARKS else "ignore"
    few = 1 < len(words) + numbers <= min(MOST_ADVISED_CATEGORIES, present / 3)
    return "categorical" if few and not _DATE.match(words[0]) else "ignore"


def _evidence(tables: list[Columns], name: str) -> tuple[CleanColumn, IntArray]:
    """Cells that show why a column is not one of numbers."""
    column = max((columns[name] for columns in tables), key=lambda column: len(column.text))
    return column, column.text if len(column.text) else column.missing


def _advice(
    findings: _Findings, tables: list[Columns], used: list[str], targets: list[str], spec: DataSpec
) -> str:
    """Settings that settle every finding, or nothing if none would leave enough to train on."""

    def complete(names: list[str]) -> list[BoolArray]:
        keep = [~columns[names[0]].table.blank for columns in tables]
        for rows, columns in zip(keep, tables, strict=True):
            for name in names:
                rows[columns[name].missing] = False
                rows[columns[name].text] &= name not in findings.names("text")
                rows &= ~np.isinf(columns[name].values)
        return keep

    if not 0 < len(targets) < len(used):
        return ""
    with_target = [rows.sum() for rows in complete(targets)]
    if with_target[0] <= MIN_ROWS or not with_target[-1]:
        return ""
    kinds, options, remark = findings.kinds, [], ""
    if "target" in kinds:
        options.append(option("target", targets))
    for setting in ("ignore", "categorical"):
        if setting in kinds:
            options.append(option(setting, [*getattr(spec, setting), *findings.names(setting)]))
    if "doubtful" in kinds:
        table = kinds["doubtful"][0][1].table
        comma = table.marks == COMMA or (table.marks != POINT and table.separator == ";")
        options.append(f"data.decimal={'comma' if comma else 'point'}")
    if "below" in kinds:
        options.append("data.below_limit=half")
    marks = [word for _, column, _ in kinds.get("text", ()) for word in column.words()]
    if marks := list(dict.fromkeys(marks + ["inf"] * ("infinite" in kinds))):
        options.append(option("missing_marks", [*spec.missing_marks, *marks]))
    if (marks or "missing" in kinds) and spec.missing != "median":
        # Dropping invents nothing, so it is advised wherever it costs few rows.
        whole = [rows.sum() for rows in complete(used)]
        cheap = all(n >= 0.9 * most for n, most in zip(whole, with_target, strict=True))
        options.append(f"data.missing={'drop' if cheap else 'median'}")
        if not cheap:
            remark = f"data.missing=drop would leave {sum(whole):,} of {sum(with_target):,} rows. "
    return f"\n\n{remark}One way to settle all this is to add:\n  {' '.join(options)}"
