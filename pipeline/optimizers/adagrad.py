"""Rules that scale each weight's step by its accumulated gradients."""

import numpy as np

from pipeline.network import Array
from pipeline.optimizers.step import Knob, Step


def adagrad(w: Array, step: Step, *, lr: Knob = 0.01, eps: Knob = 1e-10) -> Array:
    """Divide the gradient by the root of its summed squares (Duchi et al., 2011).

    s ← s + g²;  w ← w − lr·g/(√s + ε)
    """
    g, state = step.grad(w), step.state
    state.total += g * g
    return w - lr * g / (np.sqrt(state.total) + eps)
