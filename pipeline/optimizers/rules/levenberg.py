"""Levenberg–Marquardt, the classic method for small least-squares networks."""

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rule import requires
from pipeline.optimizers.rules.norms import dot
from pipeline.optimizers.step import Knob, Positive, Step

TRIES = 10
LEAST_DAMPING = 1e-20


@requires(full_batch=True, max_weights=2000)
def levenberg_marquardt(
    w: Array, step: Step, *, lr: Knob = 1.0, damping: Positive = 0.001
) -> Array:
    """Damped Gauss–Newton steps (Levenberg, 1944; Marquardt, 1963; Hagan and Menhaj, 1994).

    w ← w − lr·(JᵀJ + μ·I)⁻¹·g, where μ starts at `damping`. A step that lowers the loss divides
    μ by 10; any other is tried again with 10·μ. A run rests once rounding would hide its gain.

    Paper: Training Feedforward Networks with the Marquardt Algorithm
    """
    loss, g = step.loss_and_grad(w)
    state = step.state
    if step.t == 1:
        state.damping, state.moving = damping * np.ones_like(loss), np.ones(loss.shape, bool)
    state.moving &= np.isfinite(loss)
    if not state.moving.any():
        return w
    curvature, searching = step.curvature(w, where=state.moving), state.moving.copy()
    for _ in range(TRIES):
        rows, direction = searching[:, 0], np.zeros_like(w)
        damped = curvature[rows]  # a copy
        np.einsum("rii->ri", damped)[:] += state.damping[rows]
        direction[rows] = _solve(damped, g[rows])
        state.moving &= ~searching | (np.abs(dot(g, direction)) > np.finfo(w.dtype).eps * loss)
        searching = searching & state.moving
        trial = w - lr * direction
        better = searching & (step.loss(trial, where=searching) < loss)
        w, searching = np.where(better, trial, w), searching & ~better
        state.damping[better] = np.maximum(state.damping[better] / 10, LEAST_DAMPING)
        state.damping[searching] *= 10
        if not searching.any():
            break
    return w


def _solve(damped: Array, g: Array) -> Array:
    try:
        return np.linalg.solve(damped, g[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:
        # One singular matrix fails the whole stack. That run alone tries the plain gradient.
        if len(g) == 1:
            return g
        runs = zip(damped[:, None], g[:, None], strict=True)
        return np.concatenate([_solve(*run) for run in runs])
