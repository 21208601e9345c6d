"""Numbers as they read in a sentence or a table."""

import math
from collections.abc import Sequence
from statistics import median

MOST_DECIMALS, LARGE = 6, 1e7  # Beyond these, a column has exponents.


def number(value: float, spread: float | None = None) -> str:
    """Four significant digits, or three with a spread, which then has the same decimals."""
    size = max(abs(value), spread or 0)
    if size and not 1e-3 <= size < LARGE:
        return f"{value:.2e}" if spread is None else f"{value:.2e} ± {spread:.0e}"
    digits = 4 if spread is None or 0 < spread < size / 100 else 3
    decimals = _decimals(size, digits) if size else 0
    return " ± ".join(f"{part:.{decimals}f}" for part in (value, spread) if part is not None)


def percent(share: float) -> str:
    return f"{100 * share:.3g} %" if share < 10 else f"{100 * share:,.0f} %"


def factor(value: float) -> str:
    """Two significant digits, as in 0.43, 2.3 and 12."""
    return (
        f"{value:,.{_decimals(float(f'{value:.2g}'), 2)}f}"
        if 1e-3 <= value < LARGE
        else f"{value:.0e}"
    )


def common_format(values: Sequence[float], spreads: Sequence[float] = ()) -> str:
    """One format for numbers that stand together, so that their digits line up.

    The typical one gets four significant digits, or three beside a spread that is not small.
    """
    if not (sizes := [abs(value) for value in values if value and math.isfinite(value)]):
        return ".0f"
    typical = median(sizes)
    digits = 3 if spreads and median(spreads) >= typical / 100 else 4
    decimals = _decimals(typical, digits)
    if min(values) >= 0:  # The lowest error matters most, so it must not be rounded away.
        decimals = max(decimals, _decimals(min(sizes), 3))
    return ".2e" if decimals > MOST_DECIMALS or max(sizes) >= LARGE else f".{decimals}f"


def _decimals(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size)))
