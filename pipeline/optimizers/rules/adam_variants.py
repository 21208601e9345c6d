"""Later rules that change how Adam forms or uses its two moments."""

from typing import Annotated

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import adam_step, average, track_moments
from pipeline.optimizers.rules.norms import blocks_of
from pipeline.optimizers.step import Fraction, Knob, NotNegative, Positive, Step
from pipeline.ranges import Range


def adabelief(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-16,
    weight_decay: Knob = 0.0,
) -> Array:
    """Adam that divides by the gradient's spread about its mean (Zhuang et al., 2020).

    v ← ρ·v + (1 − ρ)·(g − m)² + ε;  w ← (1 − lr·λ)·w − lr·m̂/(√v̂ + ε)

    Paper: AdaBelief Optimizer: Adapting Stepsizes by the Belief in Observed Gradients
    Optax: optax.adabelief
    """
    g, state = step.grad(w), step.state
    m = state.mean = average(state.mean, g, momentum)
    v = state.spread = average(state.spread, np.square(g - m), decay) + eps
    return (1 - lr * weight_decay) * w - adam_step(m, v, step.t, lr, momentum, decay, eps)


def yogi(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.01,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 0.001,
) -> Array:
    """Adam whose v moves towards g² by adding, so it forgets slowly (Zaheer et al., 2018).

    v ← v + (1 − ρ)·sign(g² − v)·g², from v = 1e-6;  w ← w − lr·m̂/(√v̂ + ε)

    Paper: Adaptive Methods for Nonconvex Optimization
    Optax: optax.yogi
    """
    g, state = step.grad(w), step.state
    if step.t == 1:
        state.square += 1e-6
    state.mean, square = average(state.mean, g, momentum), g * g
    state.square += (1 - decay) * np.sign(square - state.square) * square
    return w - adam_step(state.mean, state.square, step.t, lr, momentum, decay, eps)


def adan(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.98,
    change_momentum: Fraction = 0.92,
    decay: Knob = 0.99,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.0,
) -> Array:
    """Adam with Nesterov's look-ahead estimated from the gradient's change (Xie et al., 2024).

    c ← γ·c + (1 − γ)·Δg, with γ = `change_momentum`;  v ← ρ·v + (1 − ρ)·(g + γ·Δg)²
    w ← (w − lr·(m̂ + γ·c/(1 − γᵗ))/(√v̂ + ε))/(1 + lr·λ)

    Paper: Adan: Adaptive Nesterov Momentum Algorithm for Faster Optimizing Deep Models
    Optax: optax.adan, which weighs Δg by 1 − γ
    """
    g, state, t = step.grad(w), step.state, step.t
    change = change_momentum * (g - (state.last if t > 1 else g))
    state.last = g
    m = state.mean = average(state.mean, g, momentum)
    c = state.change = average(state.change, change, change_momentum)
    v = state.square = average(state.square, np.square(g + change), decay)
    ahead = m / (1 - momentum**t) + c / (1 - change_momentum**t)
    return (w - lr * ahead / (np.sqrt(v / (1 - decay**t)) + eps)) / (1 + lr * weight_decay)


def ademamix(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    slow_momentum: Fraction = 0.9999,
    alpha: NotNegative = 5.0,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.0,
    warmup_steps: Annotated[int, Range(0)] = 0,
) -> Array:
    """AdamW with a second, much slower mean of the gradient (Pagliardini et al., 2025).

    s ← γ·s + (1 − γ)·g, with γ = `slow_momentum`;  w ← (1 − lr·λ)·w − lr·(m̂ + α·s)/(√v̂ + ε)
    Over `warmup_steps`, α grows evenly from 0, and the half-life of γ from that of β.

    Paper: The AdEMAMix Optimizer: Better, Faster, Older
    Optax: optax.contrib.ademamix
    """
    g, state = step.grad(w), step.state
    if step.t < warmup_steps:
        done = step.t / warmup_steps
        alpha = done * alpha
        slow_momentum = np.exp(1 / ((1 - done) / np.log(momentum) + done / np.log(slow_momentum)))
    m, v = track_moments(g, step, momentum, decay)
    state.slow = average(state.slow, g, slow_momentum)
    change = lr / (1 - momentum**step.t) * m + lr * alpha * state.slow
    return (1 - lr * weight_decay) * w - change / (np.sqrt(v / (1 - decay**step.t)) + eps)


def adopt(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.9999,
    eps: Positive = 1e-6,
) -> Array:
    """Scale the gradient by the previous v, then average it (Taniguchi et al., 2024).

    m ← β·m + (1 − β)·clip(g/max(√v, ε), ±(t − 1)^¼);  w ← w − lr·m;  v ← ρ·v + (1 − ρ)·g²
    The first step only sets v = g².

    Paper: ADOPT: Modified Adam Can Converge with Any β2 with the Optimal Rate
    Optax: optax.contrib.adopt
    """
    g, state = step.grad(w), step.state
    if step.t == 1:
        state.square = g * g
        return w
    bound = (step.t - 1) ** 0.25
    scaled = (g / np.maximum(np.sqrt(state.square), eps)).clip(-bound, bound)
    state.mean = average(state.mean, scaled, momentum)
    state.square = average(state.square, g * g, decay)
    return w - lr * state.mean


def cautious_adamw(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.01,
) -> Array:
    """AdamW that moves only the weights whose m and g agree in sign (Liang et al., 2024).

    φ = [m·g > 0];  w ← (1 − lr·λ)·w − φ/max(mean(φ), 0.001)·lr·m̂/(√v̂ + ε)
    The mean is taken over each weight matrix and each bias.

    Paper: Cautious Optimizers: Improving Training with One Line of Code
    """
    g, blocks = step.grad(w), blocks_of(step.layout)
    m, v = track_moments(g, step, momentum, decay)
    agrees = (m * g > 0).astype(w.dtype)
    agrees /= blocks.spread(np.maximum(blocks.sums(agrees) / blocks.sizes, 1e-3))
    return (1 - lr * weight_decay) * w - adam_step(agrees * m, v, step.t, lr, momentum, decay, eps)
