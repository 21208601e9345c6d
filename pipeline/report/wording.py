"""Numbers and lists as they read in a sentence or a table."""

import math
import re
from collections.abc import Iterable


def number(value: float, spread: float | None = None) -> str:
    """Four significant digits, or three with a spread, which then has the same decimals."""
    size = max(abs(value), spread or 0)
    if size and not 1e-3 <= size < 1e7:
        return f"{value:.2e}" if spread is None else f"{value:.2e} ± {spread:.0e}"
    digits = 4 if spread is None or 0 < spread < size / 100 else 3
    decimals = max(0, digits - 1 - math.floor(math.log10(size))) if size else 0
    return " ± ".join(f"{part:.{decimals}f}" for part in (value, spread) if part is not None)


def listing(items: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves RMSE in capitals."""
    return text[:1].upper() + text[1:]


def file_name(text: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", text.removeprefix("optimizer.")))[:40]
