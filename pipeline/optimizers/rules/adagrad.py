"""Rules that scale each weight's step by its accumulated gradients."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import average
from pipeline.optimizers.step import Knob, Positive, Step


def adagrad(w: Array, step: Step, *, lr: Knob = 0.01, eps: Knob = 1e-10) -> Array:
    """Divide the gradient by the root of its summed squares (Duchi et al., 2011).

    s ← s + g²;  w ← w − lr·g/(√s + ε)

    Paper: Adaptive Subgradient Methods for Online Learning and Stochastic Optimization
    Optax: optax.adagrad, which starts s at 0.1 and has ε inside the root
    """
    g, state = step.grad(w), step.state
    state.total += g * g
    return w - lr * g / (np.sqrt(state.total) + eps)


def adadelta(
    w: Array, step: Step, *, lr: Knob = 1.0, decay: Knob = 0.9, eps: Positive = 1e-6
) -> Array:
    """Scale the gradient by the ratio of recent steps to recent gradients (Zeiler, 2012).

    v ← ρ·v + (1 − ρ)·g²;  Δ = g·√((u + ε)/(v + ε));  u ← ρ·u + (1 − ρ)·Δ²;  w ← w − lr·Δ

    Paper: ADADELTA: An Adaptive Learning Rate Method
    Optax: optax.adadelta
    """
    g, state = step.grad(w), step.state
    state.square = average(state.square, g * g, decay)
    change = g * np.sqrt((state.change_square + eps) / (state.square + eps))
    state.change_square = average(state.change_square, change * change, decay)
    return w - lr * change


def madgrad(
    w: Array, step: Step, *, lr: Knob = 0.01, momentum: Knob = 0.9, eps: Knob = 1e-6
) -> Array:
    """Dual averaging from the first weights, with a cube root (Defazio and Jelassi, 2022).

    c = (lr + ε)·√t;  s ← s + c·g;  v ← v + c·g²;  w ← β·w + (1 − β)·(w₀ − s/(∛v + ε))

    Paper: A Momentumized, Adaptive, Dual Averaged Gradient Method
    Optax: optax.contrib.madgrad
    """
    g, state = step.grad(w), step.state
    if step.t == 1:
        state.start = w
    weighted = (lr + eps) * step.t**0.5 * g
    state.total += weighted
    state.total_square += weighted * g
    return average(w, state.start - state.total / (np.cbrt(state.total_square) + eps), momentum)
