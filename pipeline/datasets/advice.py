"""The settings that settle a table's findings. They never change a value that is there."""

import numpy as np

from pipeline.datasets.column import Columns, short_rows
from pipeline.datasets.findings import Findings
from pipeline.datasets.notation import COMMA, POINT
from pipeline.datasets.quantities import marked_missing
from pipeline.datasets.spec import MIN_ROWS, BoolArray, DataSpec
from pipeline.datasets.targets import proposed_task
from pipeline.datasets.wording import option, setting

_TO_BE_MARKED = ("text", "dates", "stand_in", "infinite")
_ONLY_THE_USER_CAN_SETTLE = ("amounts", "not_positive")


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
