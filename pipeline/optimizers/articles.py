"""The three rules of the source articles."""

import numpy as np

from pipeline.network import Array
from pipeline.optimizers.step import Knob, Step


def rmsprop(w: Array, step: Step, *, lr: Knob = 0.01, decay: Knob = 0.9, eps: Knob = 1e-6) -> Array:
    """Divide the gradient by its running root mean square (Tieleman and Hinton, 2012)."""
    g, state = step.grad(w), step.state
    state.square = decay * state.square + (1 - decay) * g**2
    return w - lr * g / np.sqrt(state.square + eps)
