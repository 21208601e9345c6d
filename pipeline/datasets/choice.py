"""Decide which columns are inputs and which are targets."""

import re
from typing import NamedTuple

import numpy as np

from pipeline.datasets.cells import TEXT
from pipeline.datasets.spec import DataSpec
from pipeline.datasets.table import ParsedTable
from pipeline.datasets.wording import first_few, option
from pipeline.errors import PipelineError
from pipeline.text import count, did_you_mean

_ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|index|level_0|row\.?names")
_IDENTIFIER = re.compile(r"(?i:id|^no\.?|^nr\.?|^#)$|编号|序号")


class ColumnChoice(NamedTuple):
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    categorical: tuple[str, ...]
    left_out: tuple[str, ...]  # without being asked to
    notes: tuple[str, ...]


def choose(table: ParsedTable, spec: DataSpec) -> ColumnChoice:
    names = table.names
    settings = ("target", "features", "ignore", "categorical")
    asked = {s: {name: table.find(name) for name in getattr(spec, s)} for s in settings}
    if unknown := [
        f"data.{setting}: {table.label} has no column {name}.{_hint(name, table)}"
        for setting, found in asked.items()
        for name, position in found.items()
        if position is None
    ]:
        raise PipelineError("\n".join([*unknown, f"Its columns: {first_few(names, 100)}."]))
    targets, features, ignore, categorical = (
        list(dict.fromkeys(names[i] for i in asked[s].values() if i is not None)) for s in settings
    )

    written = dict(zip(names, table.header or names, strict=True))
    filled = {n: np.mean(~np.isnan(c.values)) for n, c in zip(names, table.columns, strict=True)}
    free = [name for name in names if name not in targets + features + ignore + categorical]
    counters = [name for at, name in enumerate(names[:2]) if name in free and _is_index(table, at)]
    unnamed = [name for name in free if not written[name] and filled[name] < 0.5]
    usable = [name for name in names if name not in ignore + counters + unnamed]
    targets = targets or usable[-1:]
    empty = [name for name in free if not filled[name] and name not in targets]
    inputs = [n for n in features or usable if n not in ignore + targets + empty]

    for setting, chosen in (
        ("features", features),
        ("ignore", ignore),
        ("categorical", categorical),
    ):
        if both := [name for name in targets if name in chosen]:
            raise PipelineError(
                f"{table.label}: {both[0]} is the target, so it cannot be in data.{setting}. "
                "Take it out, or choose another column with data.target."
            )
    if not inputs:
        raise PipelineError(
            f"{table.label}: no column is left as an input; its columns are {first_few(names)}. "
            "Cells must be separated by commas, semicolons, tabs or spaces, and not all be ignored."
        )

    notes = []
    if table.header is None:
        notes.append(
            f"found no column names, so they are column1 to {names[-1]}; data.header=1 "
            f"takes them from the first {table.unit}."
        )
    unasked = {} if features else {"row numbers": counters, "unnamed": unnamed, "empty": empty}
    for why, group in unasked.items():
        if group:
            notes.append(f"dropped {count(len(group), 'column')} ({why}): {first_few(group)}.")
    for name in [] if features else [name for name in inputs if _IDENTIFIER.search(name)]:
        if _counts_rows(table, names.index(name)):
            notes.append(
                f"{name} looks like an identifier but is used as an input; "
                f"{option('ignore', [*spec.ignore, name])} leaves it out."
            )
    return ColumnChoice(
        tuple(inputs),
        tuple(targets),
        tuple(name for name in inputs if name in categorical),
        tuple(name for group in unasked.values() for name in group),
        tuple(f"{table.label}: {note}" for note in notes),
    )


def locate(table: ParsedTable, names: tuple[str, ...], origin: str) -> dict[str, int]:
    """Where another table has the columns that `origin` has."""
    found = {name: at for name in names if (at := table.find(name)) is not None}
    # A lone Co must not stand in for CO as well.
    taken = {table.names[at] for name, at in found.items() if table.names[at] == name}
    absent = [
        n for n in names if n not in found or (n not in taken and table.names[found[n]] in taken)
    ]
    if absent:
        has = (
            f"Its columns: {first_few(table.names, 30)}"
            if table.header
            else "It has no column names"
        )
        raise PipelineError(
            f"{table.label} lacks {count(len(absent), 'column')} of {origin}: "
            f"{first_few(absent, 30)}. {has}. Columns are matched by name."
        )
    return found


def _hint(name: str, table: ParsedTable) -> str:
    within = [
        other for other in table.names if name.casefold() in re.split(r"[\W_]", other.lower())
    ]
    return f" Did you mean {within[0]}?" if within else did_you_mean(name, table.names)


def _is_index(table: ParsedTable, position: int) -> bool:
    """Whether pandas or R left this column of row numbers."""
    if table.header is None:
        return False
    if position == 0 and not table.header[0]:  # after pandas.concat, the numbers repeat
        return _counts_rows(table, position, distinct=False)
    return bool(_ROW_NUMBERS.fullmatch(table.header[position])) and _counts_rows(table, position)


def _counts_rows(table: ParsedTable, position: int, distinct: bool = True) -> bool:
    column = table.columns[position]
    values = column.values[~table.blank]
    if (column.flags == TEXT).any() or not (values == np.rint(values)).all():
        return False
    return not distinct or len(np.unique(values)) == len(values)
