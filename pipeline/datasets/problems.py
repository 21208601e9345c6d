"""One message for everything that the settings leave unsettled, with settings that settle it."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pipeline.datasets.cells import COMMA, POINT
from pipeline.datasets.choice import Choice
from pipeline.datasets.decoding import Decoded
from pipeline.datasets.spec import DataSpec, IntArray, Reading
from pipeline.datasets.wording import option, places, some
from pipeline.errors import PipelineError

Columns = dict[str, Decoded]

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
        self.kinds: dict[str, list[tuple[str, Decoded, IntArray]]] = defaultdict(list)

    def add(self, kind: str, name: str, column: Decoded, rows: IntArray) -> None:
        if len(rows):
            self.kinds[kind].append((name, column, rows))

    def add_cells(self, name: str, column: Decoded, reading: Reading) -> None:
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
                lines.append(f"  also {some([name for name, _, _ in found[5:]], 8)}")
        return "\n".join(lines)


def check_for_prediction(inputs: Columns, targets: Columns, reading: Reading) -> None:
    findings = _Findings()
    for name, column in inputs.items():
        findings.add("text", name, column, column.text)
        findings.add_cells(name, column, reading)
        if reading.missing == "error":
            findings.add("missing", name, column, column.missing)
    for name, column in targets.items():
        findings.add("doubtful", name, column, column.doubtful)
    if findings.kinds:
        raise PipelineError(findings.message(_HEADINGS_FOR_PREDICTION))


def check_for_training(tables: list[Columns], choice: Choice, spec: DataSpec) -> None:
    """`tables` are the training file's columns, and the test file's if there is one."""
    findings, train = _Findings(), tables[0]
    roles = {name: _role(column) for name, column in train.items()}
    targets = [name for name in choice.targets if roles[name] == "numbers"]
    for name in [name for name in choice.targets if name not in targets]:
        findings.add("target", name, train[name], _evidence(train[name]))
    if findings.kinds and not spec.target:  # the last column was a poor default
        targets = [n for n in choice.inputs if roles[n] == "numbers" and not train[n].labels][-1:]
    for name, role in roles.items():
        if spec.target and name in findings.names("target"):
            continue
        if role in ("ignore", "categorical"):
            findings.add(role, name, train[name], _evidence(train[name]))
        for column in (columns[name] for columns in tables):
            if role == "numbers":
                findings.add("text", name, column, column.text)
                findings.add_cells(name, column, spec.reading)
            if role != "ignore" and spec.missing == "error":
                gaps = column.missing[~column.table.blank[column.missing]]
                findings.add("missing", name, column, gaps)
    if not findings.kinds:
        return
    message = findings.message(_HEADINGS)
    used = [name for name in train if name not in findings.names("ignore")]
    if targets and len(used) > len(targets) and not (spec.target and "target" in findings.kinds):
        remedy = " ".join(_remedy(findings, tables, used, targets, spec))
        message += f"\n\nOne way to settle all this is to add:\n  {remedy}"
    raise PipelineError(message)


def _role(column: Decoded) -> str:
    """What a column can be used as, judged by the training file."""
    present = len(column.values) - len(column.missing)
    if not present:
        return "ignore"
    if not len(column.text):
        return "numbers"
    words = column.words()
    numbers = len(np.unique(column.values[~np.isnan(column.values)]))
    if 2 * len(column.text) <= present or numbers > len(words):
        return "numbers" if len(words) <= MOST_ADVISED_MARKS or numbers > len(words) else "ignore"
    few = 1 < len(words) + numbers <= min(MOST_ADVISED_CATEGORIES, present / 3)
    return "categorical" if few and not _DATE.match(words[0]) else "ignore"


def _evidence(column: Decoded) -> IntArray:
    return column.text if len(column.text) else column.missing


def _remedy(
    findings: _Findings, tables: list[Columns], used: list[str], targets: list[str], spec: DataSpec
) -> Iterable[str]:
    kinds = findings.kinds
    if "target" in kinds:
        yield option("target", targets)
    for setting in ("ignore", "categorical"):
        if setting in kinds:
            yield option(setting, [*getattr(spec, setting), *findings.names(setting)])
    if "doubtful" in kinds:
        table = kinds["doubtful"][0][1].table
        comma = table.marks == COMMA or (table.marks != POINT and table.separator == ";")
        yield f"data.decimal={'comma' if comma else 'point'}"
    if "below" in kinds:
        yield "data.below_limit=half"
    marks = [word for _, column, _ in kinds.get("text", ()) for word in column.words()]
    if marks := list(dict.fromkeys(marks + ["inf"] * ("infinite" in kinds))):
        yield option("missing_marks", [*spec.missing_marks, *marks])
    if (marks or "missing" in kinds) and spec.missing != "median":
        # Dropping invents nothing, so it is advised wherever it costs few rows.
        lost = [np.zeros(len(columns[targets[0]].values), bool) for columns in tables]
        for rows, columns in zip(lost, tables, strict=True):
            for name in used:
                rows[columns[name].missing] = True
                rows[columns[name].text] |= name in findings.names("text")
                rows |= np.isinf(columns[name].values)
        yield f"data.missing={'drop' if max(map(np.mean, lost)) <= 0.1 else 'median'}"
