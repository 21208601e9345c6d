"""Rules that scale the step of each block: every weight matrix, and every bias vector."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import adam_step, average, track_moments
from pipeline.optimizers.rules.norms import blocks_of
from pipeline.optimizers.step import Knob, Positive, Step


def lars(
    w: Array, step: Step, *, lr: Knob = 1.0, momentum: Knob = 0.9, trust: Positive = 0.001
) -> Array:
    """Momentum with each block's gradient scaled to its weights (You et al., 2017).

    b ← β·b + lr·trust·‖w‖/‖g‖·g;  w ← w − b

    Paper: Large Batch Training of Convolutional Networks
    Optax: optax.lars
    """
    g, state = step.grad(w), step.state
    state.velocity = momentum * state.velocity + lr * _trusted(g, w, step, trust)
    return w - state.velocity


def lamb(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-6,
    weight_decay: Knob = 0.0,
) -> Array:
    """AdamW with each block's step scaled to its weights (You et al., 2020).

    u = m̂/(√v̂ + ε) + λ·w;  w ← w − lr·‖w‖/‖u‖·u

    Paper: Large Batch Optimization for Deep Learning: Training BERT in 76 Minutes
    Optax: optax.lamb
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    update = adam_step(m, v, step.t, 1, momentum, decay, eps) + weight_decay * w
    return w - lr * _trusted(update, w, step, 1)


def novograd(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.01,
    momentum: Knob = 0.9,
    decay: Knob = 0.25,
    eps: Knob = 1e-6,
    weight_decay: Knob = 0.0,
) -> Array:
    """Momentum on a gradient divided by its block's running norm (Ginsburg et al., 2019).

    v ← ρ·v + (1 − ρ)·‖g‖², from v = ‖g‖²;  b ← β·b + g/(√v + ε) + λ·w;  w ← w − lr·b

    Paper: Stochastic Gradient Methods with Layer-wise Adaptive Moments
    Optax: optax.novograd
    """
    g, state, blocks = step.grad(w), step.state, blocks_of(step.layout)
    square = blocks.sums(g * g)
    state.square = average(state.square, square, decay) if step.t > 1 else square
    scaled = g / blocks.spread(np.sqrt(state.square) + eps)
    state.velocity = momentum * state.velocity + scaled + weight_decay * w
    return w - lr * state.velocity


def _trusted(update: Array, w: Array, step: Step, trust: Knob) -> Array:
    """`update` with each block's norm set to trust·‖w‖, unless either norm is zero."""
    blocks = blocks_of(step.layout)
    wanted, found = trust * blocks.norms(w), blocks.norms(update)
    ratio = np.divide(wanted, found, out=np.ones_like(found), where=np.logical_and(wanted, found))
    return update * blocks.spread(ratio)
