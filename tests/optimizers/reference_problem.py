"""The problem on which our rules and the outside references are compared. NumPy only."""

import numpy as np

# One tall and one wide matrix. Their sides differ by one, so SOAP's eigenbases are unique.
WIDTHS = (3, 4, 3)
STEPS = 20

_rng = np.random.RandomState(0)
START = _rng.normal(0, 0.5, 31)
_INPUTS = _rng.normal(0, 1, (STEPS, 12, 31))
_TARGETS = _rng.normal(0, 1, (STEPS, 12))


def gradient(w, t):
    """Of a log-cosh regression, on the batch of step t = 1, 2, …"""
    x, y = _INPUTS[t - 1], _TARGETS[t - 1]
    return np.tanh(x @ w - y) @ x / len(y)


def lr_factor(t, scheduled):
    return 0.95 ** (t - 1) if scheduled else 1.0
