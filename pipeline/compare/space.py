"""The settings that an optimizer tries: quasi-random points, spread over its search space."""

import math
from collections.abc import Mapping
from itertools import count, islice
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.spec import ANY_RATE, COMMON_RANGES, SearchSpace

NEAR_ONE = ("momentum", "decay")  # What matters in these is their distance from 1.
CENTRES = {"momentum": 0.9, "decay": 0.99}
DIGITS = 3
EDGE = 0.1  # The share of a range, at each end, that counts as its edge.


def halton(points: int, dimensions: int) -> Array:
    """The start of the Halton sequence: each index, mirrored at the point in a prime base."""
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, n)))
    cube = np.zeros((points, dimensions))
    for column, base in zip(cube.T, islice(primes, dimensions), strict=True):
        rest, weight = np.arange(points), 1.0
        while rest.any():
            rest, digit = np.divmod(rest, base)
            weight /= base
            column += digit * weight
    return cube


def sample(space: SearchSpace, trials: int, seed: int) -> list[dict[str, float]]:
    """A larger budget starts with the trials of a smaller one. An empty space has one trial."""
    keys = sorted(space, key=lambda key: (key != "lr", key))  # lr gets the most even axis
    shift = np.random.RandomState(seed).rand(len(keys))
    cube = (halton(trials if keys else 1, len(keys)) + shift) % 1
    return [
        {key: _value(key, space[key], at) for key, at in zip(keys, point, strict=True)}
        for point in cube.tolist()
    ]


def central(space: SearchSpace, defaults: Mapping[str, Any]) -> dict[str, float]:
    """The settings at which rates are scanned: by their names if they are common, else defaults."""
    usual = {key: CENTRES.get(key, defaults[key]) for key in space}
    return {key: min(max(usual[key], low), high) for key, (low, high) in space.items()}


def rates_to_scan(
    limits: tuple[float, float], tried: list[float], best: float | None
) -> list[float]:
    """Two rates a decade: first the usual ones, then three decades past an end that was best."""
    if limits != ANY_RATE:
        steps = max(2, round(2 * math.log10(limits[1] / limits[0])))
        rates = (
            min(max(rounded(lr), limits[0]), limits[1]) for lr in np.geomspace(*limits, steps + 1)
        )
        return [] if tried else list(dict.fromkeys(rates))
    if best is None:
        return [rounded(10 ** (half / 2)) for half in range(-10, 4)]
    direction = -1 if best == tried[0] else 1 if best == tried[-1] else 0
    further = (rounded(best * 10 ** (direction * half / 2)) for half in range(1, 7))
    return [rate for rate in further if direction and limits[0] <= rate <= limits[1]]


def edges(space: SearchSpace, best: Mapping[str, float]) -> dict[str, str]:
    """The end, `low` or `high`, of each range that the user set and that the best value is near."""
    found = {}
    for key, value in best.items():
        if space[key] != COMMON_RANGES.get(key):
            if value <= _value(key, space[key], EDGE):
                found[key] = "low"
            elif value >= _value(key, space[key], 1 - EDGE):
                found[key] = "high"
    return found


def rounded(value: float) -> float:
    return float(f"{value:.{DIGITS}g}")


def _value(key: str, ends: tuple[float, float], at: float) -> float:
    """The value that lies a share `at` of the way along a range, on a logarithmic scale."""
    first, last = (max(1 - end, 1e-12) for end in ends) if key in NEAR_ONE else ends
    value = rounded(math.exp((1 - at) * math.log(first) + at * math.log(last)))
    return min(max(round(1 - value, 15) if key in NEAR_ONE else value, ends[0]), ends[1])
