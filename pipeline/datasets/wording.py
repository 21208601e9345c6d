"""How names are compared, and how lists and options are put in messages."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence

from pipeline.datasets.cells import as_text
from pipeline.datasets.spec import IntArray


def key(name: object) -> str:
    """A name without its letter case and padding."""
    return unicodedata.normalize("NFKC", as_text(name)).casefold()


def first_few(items: Sequence[object] | IntArray, most: int = 6) -> str:
    shown = ", ".join(str(item)[:60] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def places(unit: str, lines: Sequence[int] | IntArray) -> str:
    return f"{unit}{'' if len(lines) == 1 else 's'} {first_few(lines, 3)}"


def option(name: str, values: Iterable[str]) -> str:
    """A list setting that survives both a shell and Hydra's grammar."""
    text = f"data.{name}=[{','.join(map(_quoted, values))}]"
    # Double quotes work on Windows too, but POSIX shells expand some signs inside them.
    return shlex.quote(text) if re.search(r'[$`!"\\]', text) else f'"{text}"'


def _quoted(value: str) -> str:
    if re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_][a-z0-9_]*", value, re.I | re.A):
        return value
    return "'" + value.replace("'", r"\'") + "'"
