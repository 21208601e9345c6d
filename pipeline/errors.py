"""The one exception that users are meant to read, and what all messages share."""

import difflib
import re
from collections.abc import Iterable

_PASSWORD = re.compile(r"(://[^:/\s]*:)\S+(?=@)|((?:password|pwd)=)[^&\s'\"]+", re.IGNORECASE)


class PipelineError(Exception):
    """Bad input or a failing environment. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def redact(text: str) -> str:
    """Hide the password of any URI in `text`."""
    return _PASSWORD.sub(lambda match: f"{match[1] or match[2]}***", text)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known word, if one is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
