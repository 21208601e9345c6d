"""Cast a column to labels: categories, classes or the names of groups."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pipeline.datasets import arrow, numerals
from pipeline.datasets.cells import Cells
from pipeline.datasets.column import NO_ROWS, Column
from pipeline.datasets.notation import key, tidy
from pipeline.datasets.quantities import marked_missing
from pipeline.datasets.spec import BoolArray, Reading
from pipeline.datasets.table import ParsedTable
from pipeline.datasets.wording import first_few
from pipeline.grouping import grouped

_SAME_AS_ABOVE = "\"|''|〃|”"
_NO_CLASS = r"\s*(?i:\?|\.|missing|n\.a\.)\s*"


def as_labels(table: ParsedTable, position: int, reading: Reading) -> Column:
    return _labelled(table, position, _is_missing(table, position, reading), _label_key)


def as_classes(table: ParsedTable, position: int, reading: Reading) -> Column:
    """As labels, but among classes that are all numbers, 1 and 1.0 are one."""
    cells, is_missing = table.columns[position], _is_missing(table, position, reading)
    kinds = cells.numerals.kinds
    if (kinds[~is_missing] > numerals.GAP).any() or not (kinds == numerals.NUMBER).any():
        is_missing |= arrow.matches(cells.text, _NO_CLASS)
        return _labelled(table, position, is_missing, _label_key)
    is_missing |= kinds == numerals.GAP
    return _labelled(table, position, is_missing, lambda label: re.sub(r"[.,]0*$", "", key(label)))


def as_groups(table: ParsedTable, position: int) -> Column:
    """A cell that is empty, or holds a ditto mark, continues the group above it."""
    cells = table.columns[position]
    is_unnamed = cells.is_empty | arrow.matches(cells.text, _SAME_AS_ABOVE)
    column = _labelled(table, position, is_unnamed, key)
    last_named = np.maximum.accumulate(np.where(is_unnamed, 0, np.arange(len(cells))))
    notes = column.notes
    if unnamed := (is_unnamed & ~table.blank).sum():
        notes += (f"{unnamed:,} rows without a {table.names[position]} count with the row above.",)
    values = np.nan_to_num(column.values[last_named], nan=-1)
    return replace(column, values=values, missing=NO_ROWS, notes=notes)


def respelt(column: Column, known: tuple[str, ...]) -> tuple[Column, list[str]]:
    """The column in the spelling of the `known` labels, and its labels that are none of them."""
    labels, name = list(column.labels or ()), column.table.names[column.position]
    spellings: dict[str, str] = {label: label for label in set(labels) & set(known)}
    if others := [label for label in labels if label not in spellings]:
        # A spreadsheet may have saved 01 as 1, and models of format 1 hold numbers in that form.
        numbers = Cells.of_objects([*known, *others]).numerals
        values = np.where(numbers.kinds == numerals.NUMBER, numbers.values, np.nan).tolist()
        number_of = dict(zip([*known, *others], values, strict=True))
        for likeness in (_word_key, lambda label: number_of[label]):
            alike = grouped(known, likeness)
            for label in others:
                if len(found := alike.get(likeness(label), [])) == 1:
                    spellings.setdefault(label, found[0])
    notes = (*column.notes, *_spelling_notes(name, spellings))
    unknown = [label for label in labels if label not in spellings]
    return _with_labels(column, [spellings.get(label, label) for label in labels], notes), unknown


def _is_missing(table: ParsedTable, position: int, reading: Reading) -> BoolArray:
    cells = table.columns[position]
    is_missing = cells.is_empty
    # Among codes such as EU and AS, NA is one too.
    if (is_na := arrow.matches(cells.text, "NA")).any():
        codes = cells.take(np.flatnonzero(~is_missing)).text
        if len(codes.unique()) > 2 and arrow.matches(codes, "[A-Z]{2}").all():
            is_missing &= ~is_na
    marks = reading.marks_of(table.names[position])
    return is_missing | marked_missing(cells, cells.numerals.values, marks)


def _label_key(label: str) -> str:
    """In a short code, such as Co and CO or the genotypes Aa and aa, case may be the point."""
    is_code = len(label) <= 2 and key(label) != "no"
    return unicodedata.normalize("NFKC", label) if is_code else _word_key(label)


def _word_key(label: str) -> str:
    """A full stop after a word makes no other label of it."""
    return re.sub(r"(?<=[^\W\d]{3})\.$", "", key(label))


def _labelled(
    table: ParsedTable, position: int, is_missing: BoolArray, likeness: Callable[[str], str]
) -> Column:
    """Labels that are alike get the spelling of the commonest."""
    present, name = np.flatnonzero(~is_missing), table.names[position]
    texts, codes = arrow.distinct(table.columns[position].take(present).text)
    typed, counts = list(map(tidy, texts)), Counter[str]()
    for label, rows in zip(typed, np.bincount(codes).tolist(), strict=True):
        counts[label] += rows
    commonest = {likeness(label): label for label, _ in reversed(counts.most_common())}
    spellings = {label: commonest[likeness(label)] for label in counts}

    notes = _spelling_notes(name, spellings)
    by_case = grouped(commonest.values(), key).values()
    if similar := [" and ".join(sorted(alike)) for alike in by_case if len(alike) > 1]:
        notes.append(f"in {name}, these differ only in case and stay apart: {first_few(similar)}.")
    values = np.full(len(is_missing), np.nan)
    values[present] = codes
    column = Column(table, position, values, np.flatnonzero(is_missing))
    return _with_labels(column, [spellings[label] for label in typed], tuple(notes))


def _spelling_notes(name: str, spellings: dict[str, str]) -> list[str]:
    changes = [f'"{old}" as "{new}"' for old, new in spellings.items() if old != new]
    return [f"in {name}, read {first_few(changes)}."] if changes else []


def _with_labels(column: Column, spellings: list[str], notes: tuple[str, ...]) -> Column:
    """`spellings` has a label for each of the column's codes. They may repeat, in any order."""
    place = {label: code for code, label in enumerate(sorted(set(spellings)))}
    lookup = np.array([*(place[label] for label in spellings), np.nan])
    values = lookup[np.nan_to_num(column.values, nan=len(spellings)).astype(np.int64)]
    return replace(column, values=values, labels=tuple(place), notes=notes)
