"""Methods that wrap another rule, each around the one that its paper uses."""

from typing import Annotated

from pipeline.arrays import Array
from pipeline.optimizers.rules.adam import adam
from pipeline.optimizers.rules.norms import norm
from pipeline.optimizers.step import Knob, NotNegative, Step
from pipeline.ranges import Range


def sam(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    radius: NotNegative = 0.05,
    weight_decay: Knob = 0.0,
) -> Array:
    """Momentum on the gradient at the worst point nearby (Foret et al., 2021).

    b ← β·b + ∇L(w + radius·g/‖g‖) + λ·w;  w ← w − lr·b

    Paper: Sharpness-Aware Minimization for Efficiently Improving Generalization
    Optax: optax.contrib.sam, around optax.sgd
    """
    g, state = step.grad(w), step.state
    worst = w + radius / (norm(g) + 1e-12) * g
    state.velocity = momentum * state.velocity + step.grad(worst) + weight_decay * w
    return w - lr * state.velocity


def lookahead(
    w: Array,
    step: Step,
    *,
    lr: Knob = 0.001,
    momentum: Knob = 0.9,
    decay: Knob = 0.999,
    eps: Knob = 1e-8,
    every: Annotated[int, Range(1)] = 5,
    alpha: Annotated[Knob, Range(0, 1, "(]")] = 0.5,
) -> Array:
    """Take several steps of Adam, then keep a part of the way they went (Zhang et al., 2019).

    After `every` steps:  s ← s + α·(w − s);  w ← s, where s starts as the first weights

    Paper: Lookahead Optimizer: k Steps Forward, 1 Step Back
    Optax: optax.lookahead, around optax.adam
    """
    state = step.state
    if step.t == 1:
        state.slow = w
    fast = adam(w, step, lr=lr, momentum=momentum, decay=decay, eps=eps)
    if step.t % every:
        return fast
    state.slow = state.slow + alpha * (fast - state.slow)
    return state.slow
