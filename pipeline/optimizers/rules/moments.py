"""The running averages that most rules are built from."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.step import Knob, Step


def average(old: Array, new: Array, keep: Knob) -> Array:
    """The exponential moving average keep·old + (1 − keep)·new."""
    # In place, since a fresh array for each operation would not stay in the cache.
    result = new - old
    result *= 1 - keep
    result += old
    return result


def track_moments(g: Array, step: Step, momentum: Knob, decay: Knob) -> tuple[Array, Array]:
    """Advance and return m and v, the moving averages of g and g²."""
    state = step.state
    state.mean = average(state.mean, g, momentum)
    state.square = average(state.square, g * g, decay)
    return state.mean, state.square


def adam_step(
    m: Array, v: Array, t: int, lr: Knob, momentum: Knob, decay: Knob, eps: Knob
) -> Array:
    """lr·m̂/(√v̂ + ε), where m̂ = m/(1 − βᵗ) and v̂ = v/(1 − ρᵗ) undo the start from zero."""
    root, result = np.sqrt(1 - decay**t), np.sqrt(v)
    result += eps * root
    np.divide(m, result, out=result)
    result *= lr * root / (1 - momentum**t)
    return result


def nesterov_mean(m: Array, g: Array, t: int, momentum: Knob) -> Array:
    """m̂ as it will be one step from now, if the gradient stays g (Dozat, 2016)."""
    faded = momentum**t
    return momentum / (1 - momentum * faded) * m + (1 - momentum) / (1 - faded) * g
