"""Read the tables that a `DataSpec` names, and set the test rows aside."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.datasets.choice import choose, locate
from pipeline.datasets.cleaning import clean, dropped_rows
from pipeline.datasets.files import FileRequest
from pipeline.datasets.problems import check_for_training
from pipeline.datasets.rows import Rows
from pipeline.datasets.source import Source, held_out_count, hold_out
from pipeline.datasets.spec import MIN_ROWS, BoolArray, DataSpec, IntArray
from pipeline.datasets.table import ParsedTable, from_frame, read_table
from pipeline.datasets.wording import first_few, places
from pipeline.errors import PipelineError
from pipeline.text import count

if TYPE_CHECKING:
    from pandas import DataFrame


class _Content(NamedTuple):
    """All that does not depend on the split."""

    rows: Rows  # the training file's, then the test file's
    tables: list[ParsedTable]
    dropped: BoolArray
    changes: list[str]
    notes: tuple[str, ...]


class Loader:
    """Parses each file once. `frames` holds DataFrames that a spec may name in place of paths."""

    def __init__(self, frames: Mapping[str, DataFrame] | None = None) -> None:
        self._frames = frames or {}
        self._tables: dict[FileRequest, ParsedTable] = {}
        self._contents: dict[DataSpec, _Content] = {}

    def load(self, spec: DataSpec) -> Source:
        unsplit = replace(spec, name="", test_fraction=0.5, split_seed=0, validation=0.0)
        if unsplit not in self._contents:
            self._contents[unsplit] = self._read(unsplit)
        content = self._contents[unsplit]
        rest, test = _split(content, spec)
        if len(rest) < MIN_ROWS or not len(test):
            remedy = "Add rows" if spec.test else "Add rows, or change data.test_fraction"
            if content.changes:
                remedy = (
                    f"The settings {' and '.join(content.changes)}. Keep more with data.missing="
                    "median or data.below_limit=half, or leave sparse columns out with data.ignore"
                )
            raise PipelineError(
                f"{content.tables[0].label} has too few rows: {len(rest)} to train on and "
                f"{len(test)} to test, where at least {MIN_ROWS} and 1 are needed. {remedy}."
            )
        notes = content.notes
        if spec.test and len(twins := content.rows.twins(test, rest)):
            train, other = content.tables
            notes += (
                f"Warning: {len(twins):,} of {count(len(test), 'test row')} also stand in "
                f"{train.label} ({other.label}, {places(other.unit, content.rows.lines[twins])}), "
                "so the test errors may look better than they are.",
            )
        summary = _summary(content, spec, len(rest), len(test))
        return Source(summary, notes, spec, content.rows, rest, test)

    def _table(self, request: FileRequest) -> ParsedTable:
        if request not in self._tables:
            frame = self._frames.get(request.path)
            self._tables[request] = (
                read_table(request) if frame is None else from_frame(frame, request.path)
            )
        return self._tables[request]

    def _read(self, spec: DataSpec) -> _Content:
        tables = [
            train := self._table(FileRequest(spec.train, spec.sheet, spec.encoding, spec.header))
        ]
        choice = choose(train, spec)
        if spec.test:
            request = FileRequest(
                spec.test,
                encoding=spec.encoding,
                header=0 if spec.header == 0 else None,
                usual_sheet=spec.sheet,
                usual_names=tuple(filter(None, train.header or ())),
            )
            tables.append(self._table(request))
        names = choice.inputs + choice.targets
        cleaned = [
            {
                name: clean(table, position, spec.reading, name in choice.categorical)
                for name, position in locate(table, names, train.label).items()
            }
            for table in tables
        ]
        check_for_training(cleaned, choice, spec)

        dropped, changes = [], []
        if choice.left_out:
            changes.append(f"dropped {count(len(choice.left_out), 'column')}")
        for table, columns in zip(tables, cleaned, strict=True):
            lost, phrases = dropped_rows(columns, choice.targets, spec.reading, table.blank)
            dropped.append(lost)
            changes += [p if table is train else f"{p} in the test file" for p in phrases]
        notes = tuple(note for table in tables for note in table.notes) + choice.notes
        rows = Rows.join(choice.inputs, choice.targets, cleaned)
        return _Content(rows, tables, np.concatenate(dropped), changes, notes)


def _split(content: _Content, spec: DataSpec) -> tuple[IntArray, IntArray]:
    """Rows are dropped after the split, so no value has a say in which are test rows."""
    train = content.tables[0]
    rest = np.flatnonzero(~train.blank)
    if spec.test:
        test = np.arange(len(train.lines), len(content.dropped))
    else:
        rest, test = (rest[i] for i in hold_out(len(rest), spec.test_fraction, spec.split_seed))
    return rest[~content.dropped[rest]], test[~content.dropped[test]]


def _summary(content: _Content, spec: DataSpec, rest: int, test: int) -> str:
    rows, validation = content.rows, held_out_count(rest, spec.validation)
    inputs = count(len(rows.inputs), "input")
    if rows.labels:
        inputs += f" ({len(rows.labels)} categorical)"
    target = f"target{'s' if rows.targets[1:] else ''} {first_few(rows.targets)}"
    if not spec.target:
        target += " (the last column)"
    split = f"{rest - validation:,} training" + (f", {validation:,} validation" * (validation > 0))
    origin = f"from {Path(spec.test).name}" if spec.test else f"split seed {spec.split_seed}"
    return "; ".join(
        [
            f"{spec.name}: {count(rest + test, 'row')}, {inputs}, {target}",
            f"{split} and {count(test, 'test row')} ({origin})",
            *content.changes,
        ]
    )
