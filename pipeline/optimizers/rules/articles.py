"""The three rules of the source articles."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rules.moments import adam_step, average, track_moments
from pipeline.optimizers.step import Knob, Step


def rmsprop(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.01,
    decay: Knob = 0.9,
    eps: Knob = 1e-6,
    torch_eps: bool = False,
) -> Array:
    """Divide the gradient by its running root mean square (Tieleman and Hinton, 2012).

    v ← ρ·v + (1 − ρ)·g²;  w ← w − lr·g/√(v + ε)
    `torch_eps` divides by √v + ε instead.

    Paper: Lecture 6.5 of the course Neural Networks for Machine Learning
    Optax: optax.rmsprop
    """
    g, state = step.grad(w), step.state
    v = state.square = average(state.square, g * g, decay)
    return w - lr * g / (np.sqrt(v) + eps if torch_eps else np.sqrt(v + eps))


def adamax(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-6,
    torch_eps: bool = False,
) -> Array:
    """Adam with a fading maximum for the root mean square (Kingma and Ba, 2015).

    u ← max(ρ·u, |g|);  w ← w − lr·m̂/(u + ε)
    `torch_eps` adds ε to |g| instead.

    Paper: Adam: A Method for Stochastic Optimization
    Optax: optax.adamax, which adds ε inside the maximum
    """
    g, state = step.grad(w), step.state
    m = state.mean = average(state.mean, g, momentum)
    u = state.peak = np.maximum(decay * state.peak, np.abs(g) + eps if torch_eps else np.abs(g))
    return w - lr / (1 - momentum**step.t) * m / (u if torch_eps else u + eps)


def nadam(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-6,
    keep_lookahead: bool = False,
) -> Array:
    """Adam with the gradient taken one step ahead (Nesterov, 1983; Kingma and Ba, 2015).

    g = ∇L(w − Δ);  Δ ← lr·m̂/(√v̂ + ε);  w ← w − Δ
    `keep_lookahead` applies every step twice, as the article's listing does.

    Paper: Adam: A Method for Stochastic Optimization
    Optax: none. optax.nadam is Dozat's rule.
    """
    ahead = w - step.state.last_step
    m, v = track_moments(step.grad(ahead), step, momentum, decay)
    step.state.last_step = adam_step(m, v, step.t, lr, momentum, decay, eps)
    return (ahead if keep_lookahead else w) - step.state.last_step
