"""Lets paths and column names work as typed, by quoting them for Hydra's grammar."""

import re
from os.path import exists, expanduser

from hydra.core.override_parser.types import Quote, QuotedString

from pipeline.config.values import field_types
from pipeline.tables import DataSpec

_DATA_TYPES = {f"data.{name}": hint for name, hint in field_types(DataSpec).items()}
LISTS = {key for key, hint in _DATA_TYPES.items() if hint == tuple[str, ...]}
PATHS = {"data.train", "data.test"}
NEVER_SWEPT = {"tracking.uri", "tracking.experiment", "engine.address", "compare.baseline"}
NEVER_SWEPT |= {"data.date_format", "data.separator"}  # Their commas belong to the value.
TEXT = {key for key, hint in _DATA_TYPES.items() if hint in (str, str | None)}
TEXT |= LISTS | NEVER_SWEPT | {"optimizer", "optimizer.name", "optimizer.function"}

_HYDRA_SYNTAX = re.compile(r"(choice|glob|range|sort|shuffle)\(.*\)|\{.*:.*\}")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_value(key: str, value: str) -> str:
    """The value of an override, with its text quoted. Commas still separate choices."""
    key = re.sub(r"\.\d+$", "", key)  # An item of a list is text if the list's items are.
    if key not in TEXT or not value or _HYDRA_SYNTAX.fullmatch(value):
        return value
    if key in NEVER_SWEPT or (key in PATHS and exists(expanduser(value))):  # noqa: PTH110, PTH111
        return _quote_item(value)
    return ",".join(_quote_choice(key, choice) for choice in _split(value))


def _quote_choice(key: str, choice: str) -> str:
    if key in LISTS and choice.startswith("[") and choice.endswith("]"):
        return f"[{','.join(_quote_item(item) for item in _split(choice[1:-1]) if item)}]"
    return _quote_item(choice)


def _quote_item(item: str) -> str:
    return item if item == "null" or re.fullmatch(_QUOTED, item) else quote(item)


def _split(text: str) -> list[str]:
    """Split at the commas that stand outside brackets and outside quoted items."""
    items, depth = [""], 0
    for token in re.findall(rf"(?:^|(?<=[,\[]))\s*(?:{_QUOTED})|.", text, re.DOTALL):
        depth = max(0, depth + (token in "([{") - (token in ")]}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]
