"""Small helpers for the text of messages."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from pipeline.passwords import redact_argument

SCRIPT = "optimizer-pipeline"
# A spreadsheet runs a cell that starts like this as a formula, unless it is a number.
FORMULA, NUMBER = r"^\s*[=+\-@]", r"^\s*[+-][.,]?\d[\d.,]*([eE][+-]?\d+)?\s*$"
IS_WINDOWS = os.name == "nt"
# PowerShell passes on all that follows this word as it stands. cmd passes on the word as well,
# and the command line ignores it.
VERBATIM = "--%"


def count(amount: int, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{amount:,} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def listing(items: Iterable[str], most: int | None = 6) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(items)
    if most and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shortened(names: Sequence[str], letters: int) -> list[str]:
    """The names, cut to a length. Each keeps the word that tells it from the most similar one.

    If that leaves two alike, all are numbered.
    """

    def cut(name: str, room: int) -> str:
        return name if len(name) <= room else f"{name[: room - 1]}…"

    def shared_start(name: str, other: str) -> str:
        return next(name[:end] for end in range(len(name), -1, -1) if other.startswith(name[:end]))

    def short(name: str) -> str:
        if len(name) <= letters:
            return name
        starts = (shared_start(name, other) for other in names if other != name)
        shared = max(starts, key=len, default="")
        if len(shared) < letters * 2 // 3:
            return cut(name, letters)
        from_its_word = name[len(re.sub(r"[^\W_]{1,8}$", "", shared)) :]
        head = cut(name, letters // 3)
        return head + cut(from_its_word, letters - len(head))

    found = [short(name) for name in names]
    if len(set(found)) < len(set(names)):
        return [cut(f"{number}: {name}", letters) for number, name in enumerate(found, start=1)]
    return found


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves an abbreviation in capitals."""
    return text[:1].upper() + text[1:]


def unused_name(name: str, taken: Container[str]) -> str:
    """A name for a new column of a table, which may already have one of that name."""
    return unused_name(f"{name}_new", taken) if name in taken else name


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
    """A command of ours, quoted for this system's shells, with any password hidden."""
    words = [*program().split(), *map(redact_argument, arguments)]
    return storable(" ".join(map(quoted_if_needed, words)))


def quoted_if_needed(word: str) -> str:
    # To PowerShell, a comma makes an array, and an `@` at the start names a variable.
    plain = r"[\w+=:./\\-]+" if IS_WINDOWS else r"[\w@%+=:,./-]+"
    return word if re.fullmatch(plain, word) else quoted_for_shell(word)


def quoted_for_shell(word: str) -> str:
    """Double quotes work in every shell, but most shells still act on some signs inside them."""
    if not IS_WINDOWS:
        return shlex.quote(word) if re.search(r'[$`"\\!]', word) else f'"{word}"'
    # Windows programs read `""` as a quote, and halve the backslashes that come before a quote.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    powershell_would_change_it = re.search(r'[$`"“”„]|\\$', word)
    return f'{VERBATIM} "{escaped}"' if powershell_would_change_it else f'"{escaped}"'
