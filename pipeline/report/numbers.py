"""Numbers as they read in a sentence or a table."""

import math


def number(value: float, spread: float | None = None) -> str:
    """Four significant digits, or three with a spread, which then has the same decimals."""
    size = max(abs(value), spread or 0)
    if size and not 1e-3 <= size < 1e7:
        return f"{value:.2e}" if spread is None else f"{value:.2e} ± {spread:.0e}"
    digits = 4 if spread is None or 0 < spread < size / 100 else 3
    decimals = max(0, digits - 1 - math.floor(math.log10(size))) if size else 0
    return " ± ".join(f"{part:.{decimals}f}" for part in (value, spread) if part is not None)


def percent(share: float) -> str:
    return f"{100 * share:.3g} %" if share < 10 else f"{100 * share:,.0f} %"
