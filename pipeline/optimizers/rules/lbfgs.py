"""L-BFGS, with a line search that every run of a stack makes on its own."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.rule import requires
from pipeline.optimizers.rules.norms import dot, norm
from pipeline.optimizers.step import Knob, Step
from pipeline.ranges import Range

TRIES = 20
# Wolfe's conditions: the share of the promised decrease to get, and of the slope to leave.
DECREASE, SLOPE = 1e-4, 0.9


class _Point(NamedTuple):
    w: Array
    loss: Array
    g: Array


class _PastStep(NamedTuple):
    """A past step s, the change y of the gradient, and 1/⟨s, y⟩, or 0 where a run ignores them."""

    s: Array
    y: Array
    weight: Array


@requires(full_batch=True)
def lbfgs(
    w: Array, step: Step, *, lr: Knob = 1.0, history: Annotated[int, Range(1, 1000, "[]")] = 10
) -> Array:
    """Quasi-Newton steps from a few past gradients (Liu and Nocedal, 1989).

    w ← w − α·H·g, where H fits the last `history` steps, and the search for α starts at lr.
    A run that finds no decrease forgets H. If it finds none along the gradient either, it rests.

    Paper: On the Limited Memory BFGS Method for Large Scale Optimization
    Optax: optax.lbfgs, which has another line search
    """
    state = step.state
    if step.t == 1:
        state.here, state.pairs = _Point(w, *step.loss_and_grad(w)), deque(maxlen=history)
        state.scale = 1 / np.maximum(norm(state.here.g), 1)
        state.moving, state.learnt = np.isfinite(state.scale), np.zeros(state.scale.shape, bool)
    here = state.here
    direction = -_inverse_hessian_times(here.g, state.pairs, state.scale)
    there = state.here = _line_search(step, here, direction, lr, state.moving)
    stuck = ~(there.loss < here.loss)
    state.moving &= ~stuck | state.learnt
    for pair in state.pairs:
        pair.weight[stuck] = 0
    s, y = there.w - here.w, there.g - here.g
    sy, yy = dot(s, y), dot(y, y)
    curved = (sy > np.finfo(w.dtype).eps * norm(s) * np.sqrt(yy)) & (yy > 0)
    state.pairs.append(_PastStep(s, y, np.divide(1, sy, out=np.zeros_like(sy), where=curved)))
    scale = np.where(stuck, 1 / np.maximum(norm(there.g), 1), state.scale)
    state.scale = np.divide(sy, yy, out=scale, where=curved)
    state.learnt = ~stuck
    return there.w


def _inverse_hessian_times(g: Array, pairs: Sequence[_PastStep], scale: Array) -> Array:
    """Nocedal's two-loop recursion, from the first guess scale·I."""
    shares = []
    for s, y, weight in reversed(pairs):
        shares.append(weight * dot(s, g))
        g = g - shares[-1] * y
    g = scale * g
    for s, y, weight in pairs:
        g += (shares.pop() - weight * dot(y, g)) * s
    return g


def _line_search(
    step: Step, start: _Point, direction: Array, length: Knob, moving: Array
) -> _Point:
    """Double or bisect the length until Wolfe's conditions hold (Lewis and Overton, 2013).

    A run that finds no such point gets its last one with enough decrease, or else its start.
    """
    slope, rounding = dot(start.g, direction), np.finfo(direction.dtype).eps * start.loss
    short, long = np.zeros_like(slope), np.full_like(slope, np.inf)
    found, searching = start, moving & (slope < 0)
    for attempt in range(TRIES):
        w = start.w + length * direction
        # Every step costs at least 1, so a run at rest still uses up `train.max_gradients`.
        trial = _Point(w, *step.loss_and_grad(w, where=searching if attempt else None))
        lower = searching & (trial.loss - start.loss < DECREASE * length * slope)
        found = _Point(*(np.where(lower, new, old) for new, old in zip(trial, found, strict=True)))
        searching = searching & ~(lower & (dot(trial.g, direction) >= SLOPE * slope))
        short, long = np.where(lower, length, short), np.where(lower, long, length)
        length = np.where(long < np.inf, (short + long) / 2, 2 * length)
        searching &= -length * slope > rounding
        if not searching.any():
            break
    return found
