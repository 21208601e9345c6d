"""Small helpers for the text of messages."""

import difflib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from pipeline.passwords import redact_argument

SCRIPT = "optimizer-pipeline"
# A spreadsheet runs a cell that starts like this as a formula, unless it is a number.
FORMULA, NUMBER = r"^\s*[=+\-@]", r"^\s*[+-][.,]?\d[\d.,]*([eE][+-]?\d+)?\s*$"


def count(amount: int, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{amount:,} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def listing(items: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves an abbreviation in capitals."""
    return text[:1].upper() + text[1:]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known word, if one is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def storable(text: str) -> str:
    """Spell out the bytes of a file name that is not UTF-8, which no store could hold."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_cell(text: str) -> str:
    """Text for a CSV file, which a spreadsheet will not run."""
    return f"'{text}" if re.match(FORMULA, text) and not re.match(NUMBER, text) else text


def program() -> str:
    """The command that started us. A user's own pipeline.py may shadow the other one."""
    return SCRIPT if sys.argv and Path(sys.argv[0]).stem == SCRIPT else "python -m pipeline"


def shell_command(arguments: Sequence[str]) -> str:
    """A command of ours, quoted for this system's shell, with any password hidden."""
    words = [*program().split(), *map(redact_argument, arguments)]
    if os.name == "nt":
        return storable(subprocess.list2cmdline(words))
    return storable(" ".join(map(_quoted_if_needed, words)))


def quoted_for_shell(word: str) -> str:
    """Double quotes work in every shell, but POSIX shells expand some signs inside them."""
    return shlex.quote(word) if re.search(r'[$`"\\!]', word) else f'"{word}"'


def _quoted_if_needed(word: str) -> str:
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else quoted_for_shell(word)
