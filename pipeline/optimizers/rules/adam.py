"""Adam, and the variants of it that torch.optim has."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import adam_step, track_moments
from pipeline.optimizers.step import Knob, NotNegative, Step

# RAdam's step size takes twenty NumPy calls, which cost no more for many steps than for one.
STEPS_AHEAD = 16


def adam(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
) -> Array:
    """Divide the mean gradient by its root mean square (Kingma and Ba, 2015).

    m ← β·m + (1 − β)·g;  v ← ρ·v + (1 − ρ)·g²;  w ← w − lr·m̂/(√v̂ + ε)

    Paper: Adam: A Method for Stochastic Optimization
    Optax: optax.adam
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    return w - adam_step(m, v, step.t, lr, momentum, decay, eps)


def adamw(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    weight_decay: Knob = 0.01,
) -> Array:
    """Adam with weight decay kept out of the moments (Loshchilov and Hutter, 2019).

    w ← (1 − lr·λ)·w − lr·m̂/(√v̂ + ε)

    Paper: Decoupled Weight Decay Regularization
    Optax: optax.adamw
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    return (1 - lr * weight_decay) * w - adam_step(m, v, step.t, lr, momentum, decay, eps)


def amsgrad(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
) -> Array:
    """Adam that divides by the largest v so far (Reddi et al., 2018).

    v ← ρ·v + (1 − ρ)·g²;  u ← max(u, v);  w ← w − lr·m̂/(√(u/(1 − ρᵗ)) + ε)

    Paper: On the Convergence of Adam and Beyond
    Optax: optax.amsgrad, which takes the maximum of v̂
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    step.state.peak = np.maximum(step.state.peak, v)
    return w - adam_step(m, step.state.peak, step.t, lr, momentum, decay, eps)


def radam(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
) -> Array:
    """Adam, damped while v rests on few gradients (Liu et al., 2020).

    N = 2/(1 − ρ) − 1;  n = N − 2t·ρᵗ/(1 − ρᵗ);  r² = (n − 4)(n − 2)·N/((N − 4)(N − 2)·n)
    v ← ρ·v + (1 − ρ)·g²
    w ← w − lr·m̂·r·√(1 − ρᵗ)/(√v + ε) once n > 5, and w ← w − lr·m̂ until then

    Paper: On the Variance of the Adaptive Learning Rate and Beyond
    Optax: optax.radam
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    state, ahead = step.state, (step.t - 1) % STEPS_AHEAD
    if ahead == 0:
        state.factors = [f.astype(w.dtype) for f in _rectifiers(step.t, momentum, decay, eps)]
    gain, adapts, floor = (factor[:, ahead, None] for factor in state.factors)
    return w - lr * gain * m / (adapts * np.sqrt(v) + floor)


def _rectifiers(first: int, momentum: Knob, decay: Knob, eps: Knob) -> tuple[Array, ...]:
    """RAdam's factors for the coming steps, in float64: n is a difference of large numbers."""
    t, decay = np.arange(first, first + STEPS_AHEAD), np.asarray(decay, float)
    limit, faded = 2 / (1 - decay) - 1, decay**t
    n = limit - 2 * t * faded / (1 - faded)
    adapts = n > 5
    r_squared = (n - 4) * (n - 2) * limit / np.where(adapts, (limit - 4) * (limit - 2) * n, 1)
    gain = np.sqrt(np.where(adapts, r_squared * (1 - faded), 1)) / (1 - momentum**t)
    return gain, adapts, np.where(adapts, eps, 1)


def nadam_dozat(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.002,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    momentum_decay: NotNegative = 0.004,
) -> Array:
    """Adam with the next step's momentum applied now (Dozat, 2016).

    μₜ = β·(1 − 0.96^(ψ·t)/2), with ψ = `momentum_decay`;  Πₜ = μ₁·…·μₜ;  m ← β·m + (1 − β)·g
    w ← w − lr·(μₜ₊₁·m/(1 − Πₜ₊₁) + (1 − μₜ)·g/(1 − Πₜ))/(√v̂ + ε)

    Paper: Incorporating Nesterov Momentum into Adam
    Optax: optax.nadam, which keeps μ constant
    """
    g, state = step.grad(w), step.state
    m, v = track_moments(g, step, momentum, decay)
    if step.t == 1:
        state.mu = state.product = momentum * (1 - 0.5 * 0.96**momentum_decay)
    share_of_g = lr * (1 - state.mu) / (1 - state.product)
    state.mu = momentum * (1 - 0.5 * 0.96 ** (momentum_decay * (step.t + 1)))
    state.product = state.product * state.mu
    change = lr * state.mu / (1 - state.product) * m + share_of_g * g
    return w - change / (np.sqrt(v / (1 - decay**step.t)) + eps)
