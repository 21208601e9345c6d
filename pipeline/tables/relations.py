"""Recognise the columns that tie rows together or only name them: dates and identifiers."""

import re
from typing import Literal

import numpy as np

from pipeline.datasets import IntArray
from pipeline.tables import arrow
from pipeline.tables.cells import Cells, Kind
from pipeline.tables.dates import DATE
from pipeline.tables.table import ParsedTable

# "time": dates. "group": an identifier that repeats. "name": one that never does.
Relation = Literal["time", "group", "name"]

MOST_CATEGORIES = 30  # Text with more values than this is taken for names.
FEWEST_CODES = 8  # Fewer sites, or codes such as S01, are taken for categories.
AMOUNT = r"\s*[~≈$€£¥]?\s*[-+]?\d[\d.,]*\s*(%|[$€£¥*]|[a-zA-Zµμ°/²³]{1,8}|± ?[\d.,]+)?\s*"

_BEINGS = (
    "subject|subj|patient|participant|specimen|sample|animal|mouse|rat|person|individual|donor"
    "|user|customer|respondent|student"
)
_PLACES = (
    "site|plot|batch|well|station|school|hospital|clinic|farm|cage|litter|lab|state|case|household"
)
_NUMBERED = "id|no|nr|num|number|code|name|#"
# These are matched against a name's words, in lower case and with single spaces.
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|pid|identifier|({_BEINGS}|{_PLACES}) ?({_NUMBERED}))|id .*|{_BEINGS}"
    r"|#|.*(编号|序号)"
)
_ROW_NUMBER = re.compile(r"(?i:no\.|nr\.?)|No|no")  # NO is a gas.
_TIME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?|.*日期")
_CODE = r"\s*\pL[\pL_ .#-]*\d+\s*"
_SAMPLE_ROWS = 1000


def relation(table: ParsedTable, position: int) -> Relation | None:
    cells, name = table.columns[position], table.names[position]
    words = _words(name)
    if len(present := np.flatnonzero(~cells.is_empty_or_gap)) < 2:
        return None
    sample = cells.take(present[:_SAMPLE_ROWS])
    is_named = bool(_IDENTIFIER.fullmatch(words) or _ROW_NUMBER.fullmatch(name))
    if is_text(table, position):
        if arrow.matches(sample.text, DATE).mean() >= 0.8:
            return "time" if len(_sizes(cells, present)) > 1 else None
        if not is_named and arrow.matches(sample.text, AMOUNT).mean() > 0.5:
            return None
        return _of_text(cells, present, sample, is_named)

    values = sample.numerals.values[sample.numerals.kinds == Kind.NUMBER]
    if not len(values):
        return None
    are_whole = (values == np.rint(values)).all()
    if (_TIME.fullmatch(words) and values.min() > 1000) or (are_whole and _are_days(values)):
        return "time" if len(_sizes(cells, present)) > 1 else None
    if not are_whole or not (is_named or position == 0 or re.fullmatch(_PLACES, words)):
        return None
    sizes = _sizes(cells, present)
    if is_named:
        return _by_repeats(sizes, len(cells))
    is_place = re.fullmatch(_PLACES, words) or _numbers_blocks(table)
    return "group" if is_place and FEWEST_CODES <= len(sizes) <= len(present) / 2 else None


def is_text(table: ParsedTable, position: int) -> bool:
    """Whether a column is one of words, rather than of numbers with some remarks among them."""
    cells = table.columns[position]
    kinds = cells.numerals.kinds
    words = np.flatnonzero(kinds == Kind.TEXT)
    if 2 * len(words) <= (~cells.is_empty_or_gap).sum():
        return False
    # In a row that is shorter than most, a number may have slipped in from the next column.
    is_whole = table.lengths >= np.median(table.lengths)
    numbers = np.unique(cells.numerals.values[(kinds == Kind.NUMBER) & is_whole])
    return len(numbers) <= len(cells.take(words).text.unique())


def _of_text(cells: Cells, present: IntArray, sample: Cells, is_named: bool) -> Relation | None:
    sizes = _sizes(cells, present)
    are_codes = len(sizes) >= FEWEST_CODES and arrow.matches(sample.text, _CODE).mean() >= 0.9
    if is_named or are_codes:
        return _by_repeats(sizes, len(cells))
    if sizes.max() == 1:
        return "name"
    is_category = len(sizes) <= min(MOST_CATEGORIES, len(present) / 2)
    is_remark = 2 * len(present) < len(cells) or 2 * sizes.max() > len(present)
    return None if is_category or is_remark or len(sizes) < FEWEST_CODES else "group"


def _by_repeats(sizes: IntArray, rows: int) -> Relation | None:
    # People often write an identifier only in the first row of its group.
    if sizes.max() == 1 and 3 * len(sizes) > 2 * rows:
        return "name"
    return "group" if len(sizes) > 2 else None


def _sizes(cells: Cells, present: IntArray) -> IntArray:
    """How many rows hold each of the column's values."""
    counts = cells.take(present).text.value_counts().field("counts")
    return arrow.to_numpy(counts).astype(np.int64)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z#])", " ", name).lower()
    return " ".join(re.findall(r"[^\W_]+|#", spaced))


@np.errstate(invalid="ignore")
def _are_days(values: np.ndarray) -> bool:
    """Whether all are numbers like 20240131."""
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    is_day = (abs(year - 2000) <= 100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool(is_day.all())


@np.errstate(invalid="ignore", over="ignore")  # Infinite values are reported later.
def _numbers_blocks(table: ParsedTable) -> bool:
    """Whether the first column counts blocks of rows in which another one does not change."""
    steps = np.diff(table.columns[0].numerals.values)
    if table.columns[0].numerals.values[0] > 1 or not np.isin(steps, (0, 1)).all():
        return False
    changes = (np.diff(column.numerals.values) for column in table.columns[1:])
    return any(
        not change[steps == 0].any() and (change > 0).any() and (change < 0).any()
        for change in changes
    )
