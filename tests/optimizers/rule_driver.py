"""Runs a rule on a small network, with no training loop around it."""

import numpy as np

from pipeline.models import Batch, Mlp, StackRows, TrainingLoss
from pipeline.optimizers import RULES, Step


def problem(seed, widths, rows=15):
    """First weights, inputs and targets."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, widths[0]))
    y = np.sin(x @ rng.normal(size=(widths[0], widths[-1]))) + rng.normal(0, 0.1, (rows, 1))
    return rng.normal(0, 0.5, Mlp(widths).layout.size), x, y


@np.errstate(all="ignore")
def drive(name, problems, widths, steps, settings=None, dtype=float, activation="tanh", l2=None):
    """The weights `(steps + 1, runs, size)` and the cost `(steps + 1, runs)` along the way."""
    starts, x, y = zip(*problems, strict=True)
    rule, mlp, w = RULES[name], Mlp(widths, activation), np.array(starts, dtype)
    penalty = None if l2 is None else np.full((len(w), 1), l2, dtype)
    loss = TrainingLoss(mlp.stack_loss(dtype=dtype), Batch(StackRows.of(x, y, dtype)), l2=penalty)
    step, knobs = Step(loss, mlp.layout, w), rule.bind(settings or [{}] * len(w), dtype)
    weights, spent = [w], [step.spent]
    for step.t in range(1, steps + 1):
        w.flags.writeable = False
        w = rule.function(w, step, **knobs)
        weights.append(w)
        spent.append(step.spent)
    return np.array(weights), np.array(spent)
