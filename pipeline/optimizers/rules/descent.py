"""Gradient descent, with and without momentum."""

from pipeline.arrays import Array
from pipeline.optimizers.step import Knob, Step


def sgd(w: Array, step: Step, *, lr: Knob = 0.001) -> Array:
    """Step against the gradient (Robbins and Monro, 1951).

    w ← w − lr·g

    Paper: A Stochastic Approximation Method
    Optax: optax.sgd
    """
    return w - lr * step.grad(w)


def momentum(w: Array, step: Step, *, lr: Knob = 0.001, momentum: Knob = 0.9) -> Array:
    """Gradient descent with a heavy ball's inertia (Polyak, 1964).

    b ← β·b + g;  w ← w − lr·b

    Paper: Some Methods of Speeding Up the Convergence of Iteration Methods
    Optax: optax.sgd, with momentum
    """
    step.state.velocity = momentum * step.state.velocity + step.grad(w)
    return w - lr * step.state.velocity


def nesterov(w: Array, step: Step, *, lr: Knob = 0.001, momentum: Knob = 0.9) -> Array:
    """Momentum that looks one step ahead (Nesterov, 1983; Sutskever et al., 2013).

    b ← β·b + g;  w ← w − lr·(g + β·b)

    Paper: On the Importance of Initialization and Momentum in Deep Learning
    Optax: optax.sgd, with momentum and nesterov=True
    """
    g, state = step.grad(w), step.state
    state.velocity = momentum * state.velocity + g
    return w - lr * (g + momentum * state.velocity)
