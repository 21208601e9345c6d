"""Cast a table's columns by their roles, and gather all that does not depend on the split."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.datasets.choice import ColumnChoice, choose, locate
from pipeline.datasets.column import Columns, dropped_rows
from pipeline.datasets.dates import as_times
from pipeline.datasets.labels import as_classes, as_groups, as_labels, respelt
from pipeline.datasets.problems import check_for_training
from pipeline.datasets.quantities import as_quantities
from pipeline.datasets.rows import Rows
from pipeline.datasets.spec import BoolArray, DataSpec
from pipeline.datasets.splitter import Splitter
from pipeline.datasets.table import ParsedTable
from pipeline.datasets.targets import check_classes, task_of
from pipeline.datasets.wording import first_few
from pipeline.errors import PipelineError
from pipeline.tasks import CLASSIFICATION, Task
from pipeline.text import count


class Content(NamedTuple):
    """`rows`, `splitter` and `dropped` have the training file's rows, then the test file's."""

    task: Task
    rows: Rows
    splitter: Splitter
    dropped: BoolArray
    tables: list[ParsedTable]
    choice: ColumnChoice
    changes: list[str]
    notes: tuple[str, ...]


def read_content(tables: list[ParsedTable], spec: DataSpec) -> Content:
    train = tables[0]
    choice = choose(train, spec)
    places = locate(train, choice.targets, train.label).values()
    task = task_of([as_quantities(train, at, spec.reading) for at in places], spec)
    has_classes = task is CLASSIFICATION
    cast = [_cast(table, train, choice, spec, has_classes) for table in tables]
    check_for_training(cast, choice, spec)
    notes = [note for table in tables for note in table.notes] + list(choice.notes)
    if spec.test:
        notes += _respell_test_labels(cast[0], cast[1], choice)
    notes += [f"{c.table.label}: {n}" for table in cast for c in table.values() for n in c.notes]

    lost, changes = [], []
    if choice.left_out:
        changes.append(f"dropped {count(len(choice.left_out), 'column')}")
    for table, columns in zip(tables, cast, strict=True):
        never_filled = [*choice.targets, *filter(None, [choice.time])]
        is_lost, phrases = dropped_rows(columns, never_filled, spec.reading, table.blank)
        lost.append(is_lost)
        changes += [p if table is train else f"{p} in the test file" for p in phrases]
    dropped = np.concatenate(lost)

    rows = Rows.join(choice.inputs, choice.targets, cast)
    splitter = _splitter(rows, cast, choice)
    if has_classes:
        [target], kept = choice.targets, np.flatnonzero(~lost[0])
        rows = rows.with_labels_of(kept, target)
        unit_names = splitter.unit_names if choice.group else "different rows"
        units = splitter.units if choice.group else rows.copies()
        check_classes(
            target, rows.labels[target], rows.values[target][kept], units[kept], unit_names
        )
        codes = np.nan_to_num(rows.values[target]).clip(0).astype(np.int64)
        splitter = replace(splitter, classes=codes)
    return Content(task, rows, splitter, dropped, tables, choice, changes, tuple(notes))


def _cast(
    table: ParsedTable, train: ParsedTable, choice: ColumnChoice, spec: DataSpec, has_classes: bool
) -> Columns:
    columns = {}
    for name, at in locate(table, choice.inputs + choice.targets, train.label).items():
        if has_classes and name in choice.targets:
            columns[name] = as_classes(table, at, spec.reading)
        elif name in choice.categorical:
            columns[name] = as_labels(table, at, spec.reading)
        else:
            columns[name] = as_quantities(table, at, spec.reading)
    # A test file is not split, so it needs neither. Its groups serve only to find shared ones.
    if choice.group and (position := table.find(choice.group)) is not None:
        columns[choice.group] = as_groups(table, position)
    if choice.time and table is train:
        position = table.names.index(choice.time)
        columns[choice.time] = as_times(table, position, spec.reading, spec.date_order)
    return columns


def _respell_test_labels(train: Columns, test: Columns, choice: ColumnChoice) -> list[str]:
    """Give the test file's labels the training file's spelling. Returns notes on new ones."""
    notes = []
    for name, column in test.items():
        if column.labels is None:
            continue
        test[name], unknown = respelt(column, train[name].labels or ())
        if unknown and name != choice.group:
            text = f"{column.table.label}: no training row has the {name} {first_few(unknown)}."
            if name in choice.targets:
                raise PipelineError(f"{text} Add such rows, or remove these from the test file.")
            notes.append(text)
    return notes


def _splitter(rows: Rows, cast: list[Columns], choice: ColumnChoice) -> Splitter:
    def of_all_rows(values: np.ndarray) -> np.ndarray:
        return np.pad(values, (0, len(rows.lines) - len(values)), constant_values=np.nan)

    times = of_all_rows(cast[0][choice.time].values) if choice.time else None
    if group := choice.group:
        having = [columns for columns in cast if group in columns]
        units = of_all_rows(Rows.join((group,), (), having).values[group])
        return Splitter(units, times, group=group, unit_names=f"groups of {group}")
    if times is not None:
        return Splitter(times, times, unit_names=f"values of {choice.time}")
    return Splitter(rows.copies())
