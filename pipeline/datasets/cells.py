"""What a cell says. No setting is consulted here, so one parse serves every setting."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.datasets.spec import Array

Flags = np.ndarray[tuple[int, ...], np.dtype[np.uint8]]

# What a cell shows besides its value.
POINT, COMMA = 1, 2  # its decimal mark
EITHER = 4  # like 1,234: the mark may as well separate thousands
GROUPED = 8  # like 1,234.5: it has separated thousands
BELOW = 16  # like <0.1
TEXT = 32  # no number
MARKS = {".": POINT, ",": COMMA}

_NO_VALUE = {"", "NA", "<NA>", "N/A", "n/a", "NULL", "null", "#N/A", "#DIV/0!", "#VALUE!"}
_NO_VALUE |= {"#REF!", "#NUM!", "#NAME?", "#NULL!"}
_NAMED = {"true": 1.0, "false": 0.0, "nan": math.nan, "+nan": math.nan, "-nan": math.nan}
_NAMED |= {s + word: float(s + word) for s in ("", "+", "-") for word in ("inf", "infinity")}
# Among numbers these mean "no value" too, but elsewhere they may name a category.
GAPS = {"na", "n/a", "n.a.", "n.s.", "none", "null", "missing", "-", "--", "–", "—", "?", "."}

_PLAIN = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([., '’])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")


def read_cell(cell: object) -> tuple[float, int]:
    """A cell's number, NaN if it has none, and its flags."""
    if not isinstance(cell, str):
        if cell is None:
            return math.nan, 0
        return (float(cell), 0) if isinstance(cell, float | int) else (math.nan, TEXT)
    text = cell.strip()
    if not text.isascii():  # full-width digits, no-break spaces, a typeset minus; but not 10²
        text = re.sub(r"[\s！-～]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
        text = text.replace("−", "-")
    flags = 0
    if text in _NO_VALUE:
        return math.nan, 0
    if text.startswith(("<", "≤")):
        text, flags = text[1:].lstrip("= "), BELOW
    if _PLAIN.fullmatch(text):
        flags |= POINT if "." in text else COMMA if "," in text else 0
        return float(text.replace(",", ".")), flags | (EITHER if _EITHER.fullmatch(text) else 0)
    if match := _GROUPED.fullmatch(text):
        digits = text.replace(match[1], "")
        flags |= {",": POINT | GROUPED, ".": COMMA | GROUPED}.get(match[1], 0)
        flags |= POINT if "." in digits else COMMA if "," in digits else 0
        return float(digits.replace(",", ".")), flags
    value = _NAMED.get(text.lower())
    return (math.nan, TEXT) if value is None or flags else (value, 0)


def as_text(cell: object) -> str:
    """A cell as a name or a label: 7.0 in a spreadsheet is the 7 of a text file."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))


@dataclass(eq=False)
class Column:
    """A column's cells, added in batches. A text cell's value is its place in `words`."""

    words: dict[str, int] = field(default_factory=dict)
    marks: int = 0  # the decimal marks that its cells show beyond doubt
    _values: bytearray = field(default_factory=bytearray)
    _flags: bytearray = field(default_factory=bytearray)

    @property
    def values(self) -> Array:
        return np.frombuffer(self._values, np.float64)

    @property
    def flags(self) -> Flags:
        return np.frombuffer(self._flags, np.uint8)

    def add(self, cells: Sequence[object], *, bulk: bool = False) -> None:
        """`bulk`, for strings only, gives the same numbers faster but has to import pyarrow."""
        self.add_numbers(*(self._read_bulk(cells) if bulk else self._read(cells)))

    def add_numbers(self, values: Array, flags: Flags | None = None) -> None:
        self._values += values.tobytes()
        self._flags += bytes(len(values)) if flags is None else flags.tobytes()
        if flags is not None:
            self.marks |= int(np.bitwise_or.reduce(flags[flags & EITHER == 0])) & (POINT | COMMA)

    def _read(self, cells: Sequence[object]) -> tuple[Array, Flags]:
        place = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
        values, flags = np.empty(len(place)), np.empty(len(place), np.uint8)
        for cell, i in place.items():
            value, flag = read_cell(cell)
            if flag == TEXT:
                value = self.words.setdefault(as_text(cell), len(self.words))
            values[i], flags[i] = value, flag
        index = np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))
        return values[index], flags[index]

    def _read_bulk(self, cells: Sequence[object]) -> tuple[Array, Flags | None]:
        import pyarrow as pa
        import pyarrow.compute as pc

        def numbers(strings: Any, commas: bool = True) -> Array:
            pointed = pc.replace_substring(strings, ",", ".") if commas else strings
            return np.array(pointed.cast(pa.float64()))

        def having(pattern: str) -> Any:
            return np.asarray(pc.match_substring_regex(strings, pattern))

        strings = pa.array(cells, pa.string())
        raw = strings.buffers()[2].to_pybytes()
        marks = sum(flag for mark, flag in MARKS.items() if mark.encode() in raw)
        if marks != POINT | COMMA and marks in (0, self.marks):  # no doubt is left to flag
            try:
                return numbers(strings, marks == COMMA), None
            except pa.ArrowInvalid:
                pass
        plain = having(f"^{_PLAIN.pattern}$")
        flags = (
            POINT * having(r"\.") + COMMA * having(",") + EITHER * having(f"^{_EITHER.pattern}$")
        )
        values = numbers(pc.if_else(plain, strings, "0"))
        values[~plain], flags[~plain] = self._read(strings.filter(pa.array(~plain)).to_pylist())
        return values, flags.astype(np.uint8)
