"""What a column's cells say as numbers. No setting is consulted, so one pass serves them all."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.datasets import arrow, notation
from pipeline.datasets.notation import COMMA, POINT
from pipeline.datasets.spec import Array

# The kinds of cell.
NUMBER, EMPTY, GAP, BELOW, ABOVE, TEXT = range(6)

# A mark before exactly three digits may as well separate thousands. Elsewhere it cannot.
_EITHER_WAY = "[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_ROWS_FOR_PROOF = 1000


class Numerals(NamedTuple):
    kinds: np.ndarray
    # Each cell's number with either decimal mark, or NaN. For <0.1 it is the limit.
    by_point: Array
    by_comma: Array
    marks: frozenset[str] = frozenset()  # the decimal marks that some cell shows beyond doubt
    has_thousands: bool = False  # as in 1,234.5

    @classmethod
    def of_numbers(cls, values: Array, marks: str = "") -> Self:
        kinds = np.where(np.isnan(values), np.uint8(EMPTY), np.uint8(NUMBER))
        return cls(kinds, values, values, frozenset(marks))

    @property
    def values(self) -> Array:
        """The numbers, with a decimal point where both marks are possible."""
        if self.by_point is self.by_comma:
            return self.by_point
        return np.where(np.isnan(self.by_point), self.by_comma, self.by_point)


def read_numerals(text: pa.Array, stored: Array | None) -> Numerals:
    if stored is None and (plain := _plain_numbers(text)):
        return plain
    text = _in_ascii(text)
    bare = pc.replace_substring_regex(text, notation.LIMIT_SIGN, "")
    by_point, by_comma = _numbers(bare, POINT), _numbers(bare, COMMA)
    if stored is not None:
        by_point, by_comma = (np.where(np.isnan(stored), v, stored) for v in (by_point, by_comma))

    kinds = np.full(len(text), NUMBER, np.uint8)
    has_sign = arrow.to_numpy(pc.binary_length(text)) != arrow.to_numpy(pc.binary_length(bare))
    rows = np.flatnonzero(has_sign | (np.isnan(by_point) & np.isnan(by_comma)))
    others, kinds[rows] = arrow.take(text, rows), TEXT
    for kind, pattern in (
        (BELOW, notation.BELOW),
        (ABOVE, notation.ABOVE),
        (GAP, notation.GAP),
        (EMPTY, notation.NO_VALUE),
    ):
        kinds[rows[arrow.matches(others, pattern)]] = kind
    for word, number in notation.NAMED_NUMBERS.items():
        named = rows[arrow.matches(others, f"(?i:{word})")]
        kinds[named], by_point[named], by_comma[named] = NUMBER, float(number), float(number)

    only = {
        POINT: np.isnan(by_comma) & ~np.isnan(by_point),
        COMMA: np.isnan(by_point) & ~np.isnan(by_comma),
    }
    has_thousands = (only[POINT] & arrow.contains(text, COMMA)).any() or (
        only[COMMA] & arrow.contains(text, POINT)
    ).any()
    marks = frozenset(mark for mark, cells in only.items() if cells.any())
    return Numerals(kinds, by_point, by_comma, marks, bool(has_thousands))


def _plain_numbers(text: pa.Array) -> Numerals | None:
    """The usual column, in one cast: only numbers, whose first rows prove their decimal mark."""
    first = text[:_ROWS_FOR_PROOF]
    is_proof = ~arrow.matches(first, _EITHER_WAY)
    marks = "".join(m for m in (POINT, COMMA) if (arrow.contains(first, m) & is_proof).any())
    if marks != POINT and arrow.contains(text, POINT).any():
        return None
    try:
        pointed = pc.replace_substring(text, COMMA, POINT) if marks == COMMA else text
        return Numerals.of_numbers(arrow.to_numpy(pointed.cast(pa.float64())), marks)
    except pa.ArrowInvalid:
        return None


def _numbers(text: pa.Array, mark: str) -> Array:
    rows = np.flatnonzero(arrow.matches(text, notation.number_pattern(mark)))
    digits = pc.replace_substring_regex(arrow.take(text, rows), f"[^0-9eE{mark}+-]|^[+]", "")
    values = np.full(len(text), np.nan)
    values[rows] = arrow.to_numpy(pc.replace_substring(digits, mark, POINT).cast(pa.float64()))
    return values


def _in_ascii(text: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(text)).as_py():
        return pc.ascii_trim_whitespace(text)
    texts, codes = arrow.distinct(text)
    return arrow.take(pa.array(list(map(notation.in_ascii, texts)), arrow.TEXT), codes)
