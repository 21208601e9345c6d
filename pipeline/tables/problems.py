"""Find all that the settings leave unsettled in a table, and propose settings that do no harm."""

import numpy as np

from pipeline.datasets import BoolArray, IntArray
from pipeline.errors import PipelineError
from pipeline.tables import arrow
from pipeline.tables.cells import COMMA, POINT
from pipeline.tables.columns import NO_ROWS, Column, Columns, marked_missing, short_rows, stand_ins
from pipeline.tables.dates import DATE, as_times
from pipeline.tables.findings import HEADINGS, HEADINGS_FOR_PREDICTION, Findings
from pipeline.tables.relations import AMOUNT, FEWEST_CODES, MOST_CATEGORIES, is_text
from pipeline.tables.roles import ColumnChoice, proposed_task
from pipeline.tables.spec import MIN_ROWS, DataSpec, Reading
from pipeline.tables.wording import option, setting

MOST_ADVISED_MARKS = 8  # different words in one column of numbers

_TO_BE_MARKED = ("text", "dates", "stand_in", "infinite")
_ONLY_THE_USER_CAN_SETTLE = ("amounts", "not_positive")


def check_for_prediction(inputs: Columns, targets: Columns, reading: Reading) -> None:
    findings, short = Findings(), short_rows(inputs)
    if reading.missing == "error":
        findings.add("short", "", next(iter(inputs.values())), short)
    for name, column in inputs.items():
        unsettled = column.unsettled | (
            {"missing": column.missing} if reading.missing == "error" else {}
        )
        for kind, rows in unsettled.items():
            findings.add(kind, name, column, np.setdiff1d(rows, short))
    for name, column in targets.items():
        findings.add("doubtful", name, column, column.unsettled.get("doubtful", NO_ROWS))
    if findings:
        raise PipelineError(findings.message(HEADINGS_FOR_PREDICTION))


def check_for_training(tables: list[Columns], choice: ColumnChoice, spec: DataSpec) -> None:
    """`tables` are the training file's columns, and the test file's if there is one."""
    findings, train = Findings(), tables[0]
    roles = {name: _role([t[name] for t in tables if name in t]) for name in train}
    roles |= _roles_of_relations(train, choice, roles, spec)
    roles |= {name: "usable" for name in (choice.time, choice.group) if name}
    targets = _usable_targets(findings, train, roles, choice, spec)
    for name, role in roles.items():
        if role not in ("usable", "unfit target"):
            column = max((t[name] for t in tables if name in t), key=lambda c: len(c.text))
            findings.add(role, name, column, _evidence(column))

    # What is checked from here on are the columns as they will be, once the advice is taken.
    kept = ("usable", "categorical", "time")
    tables = [{name: c for name, c in t.items() if roles[name] in kept} for t in tables]
    for name in findings.names("time"):
        tables[0][name] = _as_times(train[name], spec)
    for columns in filter(None, tables):
        short = short_rows(columns)
        if spec.missing == "error":
            findings.add("short", "", next(iter(columns.values())), short)
        for name, column in columns.items():
            is_quantity = roles[name] == "usable" and name != choice.time
            unsettled = _unsettled_cells(column, spec, is_quantity, name in targets)
            if roles[name] == "categorical" or (roles[name] == "time" and columns is not tables[0]):
                unsettled = {"missing": unsettled["missing"]} if "missing" in unsettled else {}
            for kind, rows in unsettled.items():
                findings.add(kind, name, column, np.setdiff1d(rows, short))
    if findings:
        raise PipelineError(findings.message(HEADINGS) + advice(findings, tables, targets, spec))


def _role(parts: list[Column]) -> str:
    """What a column is fit for as an input: "usable", "categorical", "ignore" or "amounts"."""
    column = parts[0]
    if not (present := len(column.values) - len(column.missing)):
        return "ignore"
    if not any(len(part.text) for part in parts):
        return "usable"
    if not is_text(column.table, column.position) or not len(column.text):
        return "usable"
    words = column.cells.take(column.text).text.unique()
    labels = len(words) + len(np.unique(column.values[~np.isnan(column.values)]))
    if 1 < labels <= min(MOST_CATEGORIES, present / 2) and not arrow.matches(words, DATE).all():
        return "categorical"
    return "amounts" if labels > 1 and arrow.matches(words, AMOUNT).mean() > 0.5 else "ignore"


def _roles_of_relations(
    train: Columns, choice: ColumnChoice, roles: dict[str, str], spec: DataSpec
) -> dict[str, str]:
    """One column of dates is proposed as the time, and one identifier as the group."""

    def different(name: str) -> int:
        return len(train[name].cells.text.unique())

    def is_nearly_complete(name: str) -> bool:
        return bool(np.isnan(_as_times(train[name], spec).values).mean() <= 0.1)

    proposed = {n: "ignore" for n in choice.relations if roles[n] != "categorical"}
    dates = [name for name, found in choice.relations.items() if found == "time"]
    if not choice.time and (name := next(filter(is_nearly_complete, dates), None)):
        proposed[name] = "time"
    identifiers = [name for name, found in choice.relations.items() if found == "group"]
    if identifiers and not choice.group:
        # The largest groups hold the smaller ones, but very few groups cannot be split well.
        largest = min(identifiers, key=lambda n: (different(n) < FEWEST_CODES, different(n)))
        proposed[largest] = "group"
    return proposed


def _usable_targets(
    findings: Findings, train: Columns, roles: dict[str, str], choice: ColumnChoice, spec: DataSpec
) -> list[str]:
    """The targets, or the one to propose in their place. Unfit ones lose their `roles`."""
    targets = list(choice.targets)
    if unfit := [name for name in targets if roles[name] != "usable"]:
        for name in unfit:
            findings.add("target", name, train[name], _evidence(train[name]))
        if spec.target or spec.features or roles[unfit[0]] not in ("ignore", "time"):
            roles |= dict.fromkeys(unfit, "unfit target")
            return []
        # The last column was a poor default: propose the last one of numbers.
        numbers = [n for n in choice.inputs if roles[n] == "usable" and not train[n].labels]
        targets = numbers[-1:]
    if targets and proposed_task([train[name] for name in targets], spec):
        findings.add("task", targets[0], train[targets[0]], _evidence(train[targets[0]]))
    return targets


def _unsettled_cells(
    column: Column, spec: DataSpec, is_quantity: bool, is_target: bool
) -> dict[str, IntArray]:
    unsettled = dict(column.unsettled)
    if spec.missing == "error":
        unsettled["missing"] = column.missing[~column.table.blank[column.missing]]
    if not is_quantity or column.labels is not None:
        return unsettled
    unsettled["stand_in"] = stand_ins(column.values, spec.real_values)
    if is_target and spec.transform == "log":
        not_positive = np.flatnonzero(column.values <= 0)
        unsettled["not_positive"] = np.setdiff1d(not_positive, unsettled["stand_in"])
    if len(rows := column.text):
        # A cell with a digit holds a value to whoever reads it, and so may very many words.
        words = column.cells.take(rows).text
        is_value = arrow.matches(words, r"(?s:.*\p{N}.*)")
        is_value |= len(words.unique()) > MOST_ADVISED_MARKS
        unsettled |= {"amounts": rows[is_value], "text": rows[~is_value]}
    return unsettled


def _as_times(column: Column, spec: DataSpec) -> Column:
    return as_times(column.table, column.position, spec.reading, spec.date_order)


def _evidence(column: Column) -> IntArray:
    """Cells that show what a column holds."""
    filled = np.flatnonzero(~column.cells.is_empty)
    return next(rows for rows in (column.text, filled, column.missing) if len(rows))


def advice(findings: Findings, tables: list[Columns], targets: list[str], spec: DataSpec) -> str:
    """A last paragraph for the message. `tables` have the columns that would be used."""
    if not 0 < len(targets) < len(tables[0]) or any(findings[k] for k in _ONLY_THE_USER_CAN_SETTLE):
        return ""
    with_target = [_complete(findings, columns, targets).sum() for columns in tables]
    if with_target[0] <= MIN_ROWS or not with_target[-1]:
        return ""
    options = _for_columns(findings, tables[0], targets, spec) + _for_numbers(findings)
    if marks := _marks(findings, tables):
        options.append(option("missing_marks", [*spec.missing_marks, *marks]))
    remark = ""
    if (marks and spec.missing == "error") or findings["missing"] or findings["short"]:
        # Dropping invents nothing, so it is advised wherever it costs few rows.
        whole = [_complete(findings, columns, list(columns)).sum() for columns in tables]
        if not marks and _gaps_are_zeros(tables[0], targets):
            options.append("data.missing=zero")
            remark = "The rows have the same sum if gaps are 0. "
        elif all(n >= 0.9 * most for n, most in zip(whole, with_target, strict=True)):
            options.append("data.missing=drop")
        else:
            options.append("data.missing=median")
            remark = f"data.missing=drop would leave {sum(whole):,} of {sum(with_target):,} rows. "
    if not options:
        return ""
    scope = "all but the order of day and month" if findings["date_order"] else "all this"
    return f"\n\n{remark}One way to settle {scope} is to add:\n  {' '.join(options)}"


def _for_columns(
    findings: Findings, train: Columns, targets: list[str], spec: DataSpec
) -> list[str]:
    options = [option("target", targets)] if findings["target"] else []
    if findings["task"]:
        options.append(f"data.task={proposed_task([train[targets[0]]], spec)}")
    options += [setting(key, name) for key in ("group", "time") for name in findings.names(key)]
    for key in ("ignore", "categorical"):
        if names := findings.names(key):
            options.append(option(key, [*getattr(spec, key), *names]))
    return options


def _for_numbers(findings: Findings) -> list[str]:
    options = []
    if doubtful := findings["doubtful"]:
        table = doubtful[0].column.table
        has_commas = table.marks == {COMMA} or (table.marks != {POINT} and table.separator == ";")
        options.append(f"data.decimal={'comma' if has_commas else 'point'}")
    if findings["below"]:
        options.append("data.below_limit=half")
    if findings["above"]:
        options.append("data.above_limit=limit")
    return options


def _marks(findings: Findings, tables: list[Columns]) -> list[str]:
    """Missing marks. One that another column holds as a value is tied to its column."""
    found: dict[str, dict[str, None]] = {}
    for kind in _TO_BE_MARKED:
        for name, column, rows in findings[kind]:
            cells = column.cells.take(rows).text.unique().to_pylist()
            for mark in ["inf"] if kind == "infinite" else map(str.strip, cells):
                found.setdefault(mark, {})[name] = None
    marks = []
    for mark, names in found.items():
        others = (c for columns in tables for name, c in columns.items() if name not in names)
        is_value = any(
            marked_missing(c.cells, c.cells.numerals.values, [mark]).any() for c in others
        )
        marks += [f"{name}:{mark}" for name in names] if is_value else [mark]
    return marks


def _complete(findings: Findings, columns: Columns, names: list[str]) -> BoolArray:
    """The rows that would have a value in each of these columns."""
    table = next(iter(columns.values())).table
    is_complete = ~table.blank
    is_complete[short_rows(columns)] = False
    for name in names:
        is_complete[columns[name].missing] = False
    for kind in _TO_BE_MARKED:
        for name, column, rows in findings[kind]:
            if name in names and column.table is table:
                is_complete[rows] = False
    return is_complete


def _gaps_are_zeros(train: Columns, targets: list[str]) -> bool:
    """Whether the numbers are shares of a whole, which add up only if each gap is 0."""
    numbers = {name: c for name, c in train.items() if c.labels is None and not len(c.text)}
    for names in (list(numbers), [name for name in numbers if name not in targets]):
        if len(names) > 1 and any(len(numbers[name].missing) > 1 for name in names):
            sums = np.nansum([numbers[name].values for name in names], axis=0)
            if any(np.allclose(sums, whole, rtol=0.01) for whole in (1, 100)):
                return True
    return False
