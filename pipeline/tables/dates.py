"""Cast a column to times: dates as people and Excel spell them, or plain numbers."""

import re
import warnings
from dataclasses import replace

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import IntArray
from pipeline.tables import arrow
from pipeline.tables.cells import Kind, in_ascii
from pipeline.tables.columns import Column, as_quantities
from pipeline.tables.spec import Reading
from pipeline.tables.table import ParsedTable

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR, _CLOCK = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d", r"(?:,?[ t]+\d\d?[:.]\d\d.*)?"
DATE = (
    rf"(?i:\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    rf"\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.] ?\d\d(?:\d\d)?"
    rf"|{_DAY}\.?[- /]?{_MONTH},?[- /]?\d\d(?:\d\d)?|{_MONTH} {_DAY},? \d{{4}}"
    rf"|{_MONTH}[- ]\d\d(?:\d\d)?"
    rf"|{_YEAR}[-/年](?:0?[1-9]|1[0-2])月?|\d\d?/{_YEAR}|{_YEAR}[- ]?q[1-4]"
    rf"){_CLOCK}\s*)"
)
_CLOCK_ONLY = r"(?i:\s*\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?\s*)"
_THREE_NUMBERS = re.compile(r"(?:[a-z]+,? )?(\d\d?)[-/.](\d\d?)[-/.] ?(\d\d|\d{4})(\D.*)?", re.I)
_REWRITES = (
    (r"^(\d{4})[年./](\d\d?)[月./](\d\d?)日?", r"\1-\2-\3"),
    (r"^(\d{4})年(\d\d?)月?$", r"\1-\2"),
    (r"(?i)^(\d{4})[- ]q", r"\1Q"),
    (rf"(?i)^({_MONTH})[- ](\d\d)$", r"1 \1 \2"),  # Excel's Jan-24 is a month of 2024.
)


def as_times(table: ParsedTable, position: int, reading: Reading, order: str) -> Column:
    """Dates become seconds since 1970. `order` is that of day, month and year, or "auto"."""
    column, cells = as_quantities(table, position, reading), table.columns[position]
    is_number = (cells.numerals.kinds == Kind.NUMBER) & ~np.isnan(column.values)
    if len(column.text) <= is_number.sum():
        return column
    rows = column.text[arrow.matches(cells.take(column.text).text, f"{DATE}|{_CLOCK_ONLY}")]
    texts, codes = arrow.distinct(cells.take(rows).text)
    texts = list(map(in_ascii, texts))
    parts = list(map(_THREE_NUMBERS.fullmatch, texts))
    orders = _possible_orders([p for p in parts if p]) if order == "auto" else [order]
    plain = [_year_first(p, orders[0]) if p else t for t, p in zip(texts, parts, strict=True)]
    values = np.full(len(cells), np.nan)
    values[rows] = _seconds(plain)[codes]

    is_unread = np.isnan(values)
    is_unread[column.missing] = False
    unsettled: dict[str, IntArray] = {"dates": np.flatnonzero(is_unread)}
    if len(orders) > 1:
        is_open = np.array([bool(part and int(part[1]) != int(part[2])) for part in parts])
        unsettled["date_order"] = rows[is_open[codes]]
    return replace(column, values=values, unsettled=unsettled, dropped={}, changed={})


def _possible_orders(dates: list[re.Match[str]]) -> list[str]:
    """The orders in which all of these dates make sense. If there is none, all are in question."""
    if not dates:
        return ["ymd"]
    first, second, third = np.array([date.groups()[:3] for date in dates], np.int64).T
    possible = {
        "dmy": first.max() <= 31 and second.max() <= 12,
        "mdy": first.max() <= 12 and second.max() <= 31,
        # A table has fewer different years than days.
        "ymd": second.max() <= 12 and third.max() <= 31 and len(set(first)) < len(set(third)),
    }
    return [order for order, fits in possible.items() if fits] or list(possible)


def _year_first(date: re.Match[str], order: str) -> str:
    year, month, day = (int(date[order.index(part) + 1]) for part in "ymd")
    if year < 100:
        year += 2000 if year < 69 else 1900
    return f"{year}-{month:02}-{day:02}{(date[4] or '').lstrip(',')}"


def _seconds(texts: list[str]) -> Array:
    import pandas as pd

    def parsed(cells: "pd.Series[str]", form: str) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # about unknown time zones
            times = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        return times.to_numpy("datetime64[us]", na_value=np.datetime64("NaT")).copy()

    cells = pd.Series(texts, dtype=object)
    times = parsed(cells, "ISO8601")
    if (is_unread := np.isnat(times)).any():
        others = cells[is_unread]
        for pattern, replacement in _REWRITES:
            others = others.str.replace(pattern, replacement, regex=True)
        times[is_unread] = parsed(others, "mixed")
    return np.asarray((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
