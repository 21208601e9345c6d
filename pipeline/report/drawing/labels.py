"""Keeps users' names short enough for a figure."""

import textwrap

from pipeline.report.table import columns_of

LETTERS_PER_INCH = 12  # A safe number for the usual font and size.
ROW_LABEL = 2.6  # inches


def wrapped(text: str, inches: float, lines: int = 2) -> str:
    """Wrap a text. If it is still too long it loses its middle, since ends differ most."""
    text = " ".join(text.split())
    # A long word may fill a line by itself.
    samples = [text, *(word for word in text.split() if len(word) > LETTERS_PER_INCH)]
    letters = max(4, int(inches * LETTERS_PER_INCH / max(map(_letter_width, samples))))
    # textwrap breaks at spaces only, so it is given one after each underscore.
    spaced = text.replace("_", "_ ") if len(text) > letters else text
    parts = [line.replace("_ ", "_") for line in textwrap.wrap(spaced, letters)] or [""]
    if len(parts) <= lines:
        return "\n".join(parts)
    if lines == 1:
        return f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"
    return "\n".join([*parts[: lines - 1], f"…{text[1 - letters :]}"])


def _letter_width(text: str) -> float:
    """On average, in usual letters. Capitals and Chinese characters are wider than the rest."""
    return (columns_of(text) + 0.5 * sum(map(str.isupper, text))) / len(text) if text else 1
