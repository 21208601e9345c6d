"""Read the tables that a `DataSpec` names, and set the test rows aside."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.datasets.content import Content, read_content
from pipeline.datasets.files import FileRequest
from pipeline.datasets.source import Source
from pipeline.datasets.spec import MIN_ROWS, DataSpec, IntArray
from pipeline.datasets.summary import split_notes, summary
from pipeline.datasets.table import ParsedTable, from_frame, read_table
from pipeline.errors import PipelineError
from pipeline.paths import data_file
from pipeline.tasks import Task

if TYPE_CHECKING:
    from pandas import DataFrame


class TableFacts(NamedTuple):
    """What default settings may depend on. No value of any row is among it."""

    task: Task | None  # None: not known
    rows: int  # about how many are not test rows
    inputs: int  # after one-hot coding
    outputs: int


class Loader:
    """Parses each file once. `frames` holds DataFrames that a spec may name in place of paths."""

    def __init__(self, frames: Mapping[str, DataFrame] | None = None) -> None:
        self._frames = frames or {}
        self._tables: dict[FileRequest, ParsedTable] = {}
        self._contents: dict[DataSpec, Content] = {}

    def facts(self, spec: DataSpec) -> TableFacts:
        content = self._content(spec)
        rows, in_file = content.rows, ~content.dropped[: len(content.tables[0].lines)]
        inputs, outputs = (
            sum(len(rows.labels.get(name, [name])) for name in names)
            for names in (rows.inputs, rows.targets)
        )
        share = 1 if spec.test else 1 - spec.test_fraction
        return TableFacts(content.task, round(share * in_file.sum()), inputs, outputs)

    def load(self, spec: DataSpec) -> Source:
        content = self._content(spec)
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
        return Source(
            summary(content, spec, rest, test),
            content.notes + split_notes(content, spec, rest, test),
            content.choice.cautions,
            spec,
            content.rows,
            content.splitter,
            rest,
            test,
        )

    def _content(self, spec: DataSpec) -> Content:
        unsplit = replace(spec, name="", test_fraction=0.5, split_seed=0, validation=0.0)
        if unsplit not in self._contents:
            self._contents[unsplit] = content = read_content(self._tables_of(spec), unsplit)
            self._contents[replace(unsplit, task=content.task.name)] = content  # type: ignore[arg-type]
        return self._contents[unsplit]

    def _tables_of(self, spec: DataSpec) -> list[ParsedTable]:
        request = FileRequest(
            data_file(spec.train), spec.sheet, spec.encoding, spec.separator, spec.header
        )
        train = self._table(request)
        if not spec.test:
            return [train]
        request = FileRequest(
            data_file(spec.test),
            encoding=spec.encoding,
            header=0 if spec.header == 0 else None,
            usual_sheet=spec.sheet,
            usual_separator=spec.separator,
            usual_names=tuple(filter(None, train.header or ())),
        )
        return [train, self._table(request)]

    def _table(self, request: FileRequest) -> ParsedTable:
        if request not in self._tables:
            frame = self._frames.get(request.path)
            self._tables[request] = (
                read_table(request) if frame is None else from_frame(frame, request.path)
            )
        return self._tables[request]


def _split(content: Content, spec: DataSpec) -> tuple[IntArray, IntArray]:
    """At random, rows are dropped after the split, so no gap has a say in which are test rows."""
    train, dropped = content.tables[0], content.dropped
    rest = np.flatnonzero(~train.blank)
    if spec.test:
        test = np.arange(len(train.lines), len(dropped))
    else:
        if spec.time or spec.group or content.splitter.classes is not None:
            rest = rest[~dropped[rest]]
        kept, held = content.splitter.take(rest).hold_out(spec.test_fraction, spec.split_seed)
        rest, test = rest[kept], rest[held]
    return rest[~dropped[rest]], test[~dropped[test]]
