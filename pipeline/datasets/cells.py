"""A column as the file holds it: text, and the numbers that a file stores as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pipeline.datasets import arrow
from pipeline.datasets.numerals import EMPTY, GAP, Numerals, read_numerals
from pipeline.datasets.spec import Array, BoolArray, IntArray

if TYPE_CHECKING:
    from pandas import Series


@dataclass(frozen=True, eq=False)
class Cells:
    _array: pa.Array  # text, or numbers if no cell holds text
    _stored: Array | None = None  # NaN in the cells that are not stored as numbers

    @classmethod
    def of_objects(cls, cells: Sequence[object]) -> Cells:
        stored = [float(c) if isinstance(c, Real | Decimal) else np.nan for c in cells]
        return cls(pa.array(list(map(as_text, cells)), arrow.TEXT), np.array(stored))

    @classmethod
    def of_series(cls, series: Series) -> Cells:
        if series.dtype.kind in "iuf" and "decimal" not in str(series.dtype):
            numbers = series.to_numpy(np.float64, na_value=np.nan)
            return cls(pa.array(series if series.dtype.kind in "iu" else numbers), numbers)
        return cls.of_objects(series.astype(object).where(series.notna(), None).tolist())

    def __len__(self) -> int:
        return len(self._array)

    def take(self, rows: IntArray) -> Cells:
        stored = None if self._stored is None else self._stored[rows]
        return Cells(arrow.take(self._array, rows), stored)

    @cached_property
    def text(self) -> pa.Array:
        text = self._array.cast(arrow.TEXT)
        return text.fill_null("") if text.null_count else text

    @cached_property
    def numerals(self) -> Numerals:
        if self._stored is not None and self._array.type != arrow.TEXT:
            return Numerals.of_numbers(self._stored)
        return read_numerals(self.text, self._stored)

    @property
    def is_empty(self) -> BoolArray:
        return self.numerals.kinds == EMPTY

    @property
    def is_empty_or_gap(self) -> BoolArray:
        """A gap is a mark such as `-` or `?`, which among numbers means no value."""
        return self.is_empty | (self.numerals.kinds == GAP)

    def quote(self, row: int) -> str:
        return str(self.text[int(row)].as_py()).strip()


def as_text(cell: object) -> str:
    """A stored value as a text file would spell it, so that all formats give the same labels."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return cell.isoformat() if isinstance(cell, date) else str(cell)
