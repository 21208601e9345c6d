"""Rules that set out to replace the search for a learning rate, or for a schedule."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import average, track_moments
from pipeline.optimizers.rules.norms import dot
from pipeline.optimizers.step import Knob, Positive, Step


def prodigy(
    w: Array,
    step: Step,
    *,
    lr: Knob = 1.0,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.0,
    first_distance: Positive = 1e-6,
) -> Array:
    """Adam that learns d, the distance to the solution (Mishchenko and Defazio, 2024).

    m and v follow d·g;  η = lr·d·√(1 − ρᵗ)/(1 − βᵗ);  r ← √ρ·r + η·⟨d·g, w₀ − w⟩
    s ← √ρ·s + η·d·g;  d ← max(d, r/‖s‖₁);  w ← (1 − η·λ)·w − η·m/(√v + d·ε)
    d starts as `first_distance`, and w₀ is the first weights.

    Paper: Prodigy: An Expeditiously Adaptive Parameter-Free Learner
    Optax: optax.contrib.prodigy
    """
    state = step.state
    if step.t == 1:
        state.start, state.distance, state.progress = w, first_distance, 0
        state.keep = np.sqrt(decay)
    g = state.distance * step.grad(w)
    m, v = track_moments(g, step, momentum, decay)
    rate = lr * state.distance * np.sqrt(1 - decay**step.t) / (1 - momentum**step.t)
    state.progress = state.keep * state.progress + rate * dot(g, state.start - w)
    state.total = state.keep * state.total + rate * g
    # fmax passes over the 0/0 of a gradient that is zero throughout.
    estimate = state.progress / np.abs(state.total).sum(axis=1, keepdims=True)
    state.distance = np.fmax(state.distance, estimate)
    return (1 - rate * weight_decay) * w - rate * m / (np.sqrt(v) + state.distance * eps)


def schedule_free_adamw(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.0025,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.0,
) -> Array:
    """Average the steps of RMSProp, in place of a schedule (Defazio et al., 2024).

    y = β·w + (1 − β)·z;  g = ∇L(y);  z ← z − lr·(g/(√v̂ + ε) + λ·y);  w ← w + c·(z − w)
    z starts as the first weights.
    c is this step's share of Σ(largest lr so far)², which is 1/t without a warm-up.

    Paper: The Road Less Scheduled
    Optax: optax.contrib.schedule_free_adamw
    """
    state = step.state
    if step.t == 1:
        state.z, state.top, state.total = w, 0, 0
    y = average(w, state.z, momentum)
    g = step.grad(y)
    v = state.square = average(state.square, g * g, decay)
    state.z = state.z - lr * (g / (np.sqrt(v / (1 - decay**step.t)) + eps) + weight_decay * y)
    state.top = np.maximum(state.top, lr * lr)
    state.total = state.total + state.top
    return w + state.top / state.total * (state.z - w)
