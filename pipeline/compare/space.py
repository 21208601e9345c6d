"""The settings that an optimizer tries: quasi-random points, spread over its search space."""

import math
from itertools import count, islice

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.spec import SearchSpace

NEAR_ONE = ("momentum", "decay")  # What matters in these is their distance from 1.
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


def edges(space: SearchSpace, tried: list[dict[str, float]], best: int) -> dict[str, str]:
    """The end, `low` or `high`, that each setting is near, or beyond which nothing was tried."""
    found = {}
    for key, value in tried[best].items():
        values, (low, high) = [trial[key] for trial in tried], space[key]
        varied = min(values) < max(values)
        if value <= _value(key, (low, high), EDGE) or (varied and value == min(values)):
            found[key] = "low"
        elif value >= _value(key, (low, high), 1 - EDGE) or (varied and value == max(values)):
            found[key] = "high"
    return found


def _value(key: str, ends: tuple[float, float], at: float) -> float:
    """The value that lies a share `at` of the way along a range, on a logarithmic scale."""
    first, last = (max(1 - end, 1e-12) for end in ends) if key in NEAR_ONE else ends
    value = float(f"{math.exp((1 - at) * math.log(first) + at * math.log(last)):.{DIGITS}g}")
    return min(max(round(1 - value, 15) if key in NEAR_ONE else value, ends[0]), ends[1])
