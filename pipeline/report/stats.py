"""The little statistics that a summary needs. Importing SciPy would cost more than the sweep."""

import math
from collections.abc import Sequence


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation of two or more values."""
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(len(values) - 1)


def standard_error(values: Sequence[float]) -> float:
    return deviation(values) / math.sqrt(len(values))


def paired_p(differences: Sequence[float]) -> float:
    """The two-sided p-value of Student's t-test that the differences have mean zero."""
    if len(differences) < 2 or not any(differences):
        return 1.0
    freedom = len(differences) - 1
    angle = math.atan2(abs(mean(differences)), standard_error(differences) * math.sqrt(freedom))
    return 1 - _central_mass(angle, freedom)


def half_interval(values: Sequence[float]) -> float:
    """Half the width of the 95 % t-interval for the mean of two or more values."""
    freedom = len(values) - 1
    low, high = 0.0, math.pi / 2
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, freedom) < 0.95 else (low, middle)
    return math.tan(low) * math.sqrt(freedom) * standard_error(values)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < t) for t = tan(angle)·√freedom, which is a finite series in cos(angle)."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, series = cosine**odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    mass = math.sin(angle) * series
    return (angle + mass) * 2 / math.pi if odd else mass
