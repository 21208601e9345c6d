"""`check_optimizer` names each usual mistake, and lets sound rules through."""

import subprocess
import sys

import numpy as np
import pytest

from pipeline.errors import PipelineError
from pipeline.models import TrainingLoss
from pipeline.optimizers import check, check_optimizer, check_stacking, load_rule

MEMORY = {}


def in_place(w, step, *, lr=0.01):
    w -= lr * step.grad(w)
    return w


def forgets_to_return(w, step, *, lr=0.01):
    step.grad(w)


def drops_an_axis(w, step, *, lr=0.01):
    return (w - lr * step.grad(w))[0]


def returns_integers(w, step, *, lr=0.01):
    return w.astype(int)


def misspells(w, step, *, lr=0.01):
    return w - lr * step.gradient(w)


def one_norm_for_all(w, step, *, lr=0.01):
    g = step.grad(w)
    return w - lr * g / np.linalg.norm(g)


def mixes_late(w, step, *, lr=0.01):
    w = w - lr * step.grad(w)
    return w if step.t % 10 else w - 0.001 * w.mean(axis=0)


def divides_by_the_stacks_size(w, step, *, lr=0.01):
    return w - lr * step.grad(w) / w.size


def first_runs_lr(w, step, *, lr=0.01):
    return w - lr[0] * step.grad(w)


def branches_on_a_column(w, step, *, lr=0.01):
    return w - (lr if lr < 1 else 1) * step.grad(w)


def global_noise(w, step, *, lr=0.01):
    return w - lr * step.grad(w) + 1e-6 * np.random.randn(*w.shape)


def global_memory(w, step, *, lr=0.01):
    MEMORY["calls"] = MEMORY.get("calls", 0) + 1
    return w - lr / MEMORY["calls"] * step.grad(w)


def stops_all_for_one(w, step, *, lr=0.01):
    g = step.grad(w)
    return w - lr * g if np.isfinite(g).all() else w


def raises_on_nan(w, step, *, lr=0.01):
    g = step.grad(w)
    return w - lr * g / np.linalg.svd(g.reshape(len(g), 2, -1)).S[:, :1]


def searches_for_ever(w, step, *, lr=0.01):
    loss, g = step.loss_and_grad(w)
    while not (better := step.loss(w - lr * g) < loss).all():
        lr = np.where(better, lr, lr / 2)
    return w - lr * g


def charges_everyone(w, step, *, lr=0.01):
    loss, g = step.loss_and_grad(w)
    if np.isnan(loss).any():
        step.loss(w)
    return w - lr * g


def climbs(w, step, *, lr=0.01):
    return w + lr * step.grad(w)


def stands_still(w, step, *, lr=0.01):
    return w


def seeded_noise(w, step, *, lr=0.01):
    return w - lr * step.grad(w) + 1e-3 * step.noise()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (in_place, r"line \d+: .*in place.*w = w - change"),
        (forgets_to_return, "returns nothing"),
        (drops_an_axis, r"shape \(44,\)"),
        (returns_integers, "returns int"),
        (misspells, r"AttributeError in .*test_check_optimizer.py, line \d+"),
        (one_norm_for_all, "mixes runs.*axis=1"),
        (mixes_late, "mixes runs"),
        (divides_by_the_stacks_size, "mixes runs"),
        (first_runs_lr, "mixes runs"),
        (branches_on_a_column, "fails on a stack.*np.where"),
        (global_noise, r"each time it runs.*step.noise\(\)"),
        (global_memory, "each time it runs.*step.state"),
        (stops_all_for_one, "NaN spread"),
        (raises_on_nan, "beside a NaN run with LinAlgError in .*test_check_optimizer.py"),
        (searches_for_ever, "beside a NaN run.*evaluations.*limit every loop"),
        (charges_everyone, "charges a run.*where="),
    ],
)
def test_a_mistake_is_named_by_both_checks(rule, message):
    with pytest.raises(PipelineError, match=f"^{rule.__name__} .*{message}"):
        check_optimizer(rule)
    with pytest.raises(PipelineError, match=message):
        check_stacking(load_rule(rule), {})


@pytest.mark.parametrize("rule", [climbs, stands_still])
def test_only_the_full_check_asks_for_descent(rule):
    check_stacking(load_rule(rule), {})
    with pytest.raises(PipelineError, match="does not descend"):
        check_optimizer(rule)


def test_noise_from_the_runs_seed_passes():
    check_optimizer(seeded_noise)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"lr": 1e6}, "lower lr"), ({"lrr": 1}, "Did you mean lr"), ({"lr": "a"}, "must be a number")],
)
def test_settings_are_used(settings, message):
    with pytest.raises(PipelineError, match=message):
        check_optimizer("sgd", **settings)


def test_the_checks_train_the_built_in_network_without_compiling_it():
    w, plain = check._problem([0, 1, 2], "float64")
    compiled = TrainingLoss(check.NETWORK.stack_loss(is_mean=True), plain.batch)
    for name in ("loss", "gradient", "curvature"):
        np.testing.assert_allclose(getattr(plain, name)(w), getattr(compiled, name)(w), atol=1e-12)
    code = "import sys, pipeline; pipeline.check_optimizer('adam'); exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
