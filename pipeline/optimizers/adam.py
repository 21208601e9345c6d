"""Adam and its closest relatives."""

from pipeline.network import Array
from pipeline.optimizers.moments import adam_step, track_moments
from pipeline.optimizers.step import Knob, Step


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
    """
    m, v = track_moments(step.grad(w), step, momentum, decay)
    return w - adam_step(m, v, step.t, lr, momentum, decay, eps)
