"""Rules that use only the sign of a gradient."""

from typing import Annotated

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import average
from pipeline.optimizers.step import Knob, NotNegative, Positive, Step
from pipeline.ranges import Range


def rprop(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.01,
    shrink: Annotated[Knob, Range(0, 1, "()")] = 0.5,
    grow: Annotated[Knob, Range(1, ends="()")] = 1.2,
    min_step: NotNegative = 1e-6,
    max_step: Positive = 50.0,
) -> Array:
    """Give each weight a step that grows until its gradient turns (Riedmiller and Braun, 1993).

    Δ starts at lr. It is multiplied by `grow` if g keeps its sign, and by `shrink` if g turns;
    a weight whose g turned rests for one step.
    w ← w − Δ·sign(g)

    Paper: A Direct Adaptive Method for Faster Backpropagation Learning: The RPROP Algorithm
    Optax: optax.rprop
    """
    sign, state = np.sign(step.grad(w)), step.state
    if step.t == 1:
        state.size, state.first_lr = np.ones_like(w) * lr, lr
    agreement = sign * state.sign
    kept, turned = np.maximum(agreement, 0), np.minimum(agreement, 0)
    size = state.size * (1 + (grow - 1) * kept + (1 - shrink) * turned)
    state.size = np.minimum(np.maximum(size, min_step), max_step)
    state.sign = sign + sign * turned
    # The ratio is 1 unless a schedule changes lr.
    return w - lr / state.first_lr * state.size * state.sign


def signum(w: Array, step: Step, *, lr: Knob = 0.001, momentum: Knob = 0.9) -> Array:
    """Step by the sign of the mean gradient (Bernstein et al., 2018).

    m ← β·m + (1 − β)·g;  w ← w − lr·sign(m)

    Paper: signSGD: Compressed Optimisation for Non-Convex Problems
    Optax: optax.signum
    """
    step.state.mean = average(step.state.mean, step.grad(w), momentum)
    return w - lr * np.sign(step.state.mean)


def lion(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.0001,
    momentum: Knob = 0.9,
    decay: Knob = 0.99,
    weight_decay: Knob = 0.001,
) -> Array:
    """Step by the sign of a blend of the gradient and its slow mean (Chen et al., 2023).

    w ← (1 − lr·λ)·w − lr·sign(β·m + (1 − β)·g);  m ← ρ·m + (1 − ρ)·g

    Paper: Symbolic Discovery of Optimization Algorithms
    Optax: optax.lion
    """
    g, state = step.grad(w), step.state
    direction = np.sign(average(state.mean, g, momentum))
    state.mean = average(state.mean, g, decay)
    return (1 - lr * weight_decay) * w - lr * direction
