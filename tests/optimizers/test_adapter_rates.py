"""Rates, schedules and evaluation points of adapted optimizers, against their libraries' loops."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pipeline
from pipeline.config import Reader
from pipeline.config.contest import read_lineup
from pipeline.models import Layout, Tensor
from pipeline.optimizers import Step, load_rule
from support import FIXTURES, jobs_for, needs_module, train

CASES = FIXTURES / "cases"
EPOCHS, WARMUP = 12, 4
SMALL = ("data=concrete", "model=mlp", "model.hidden=[5,3]", f"train.epochs={EPOCHS}")
PLAIN = (*SMALL, "model.activation=tanh", "model.loss=mse", "model.l2=0", "train.batch_size=null")
SCHEDULED = ("schedule=cosine", "schedule.floor=0", f"schedule.warmup={WARMUP}")

TORCH_FILE = """
import pytorch_optimizer
import torch

class Remembers(torch.optim.Optimizer):
    '''Has no lr argument, and shrinks the weights by how far its first rates have fallen.'''

    def __init__(self, param_groups):
        for group in param_groups:
            group.setdefault("lr", 0.02 if group["use_muon"] else 0.005)
        super().__init__(param_groups, {})
        self.first_rates = [group["lr"] for group in self.param_groups]

    @torch.no_grad()
    def step(self, closure=None):
        for group, first in zip(self.param_groups, self.first_rates):
            for p in group["params"]:
                p -= group["lr"] * p.grad + 0.01 * group["lr"] / first * p

class PassesOn(Remembers):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)

class Swallows(Remembers):
    def __init__(self, param_groups, **unused):
        super().__init__(param_groups)

def fixed_groups(params):
    groups = [{"params": params[:2], "lr": 0.02}, {"params": params[2:], "lr": 0.005}]
    return torch.optim.Adam(groups)

def scaled_groups(params, lr=0.02):
    return torch.optim.Adam([{"params": params[:2]}, {"params": params[2:], "lr": lr / 4}], lr=lr)

class Wrapper:
    def __init__(self, inner):
        self.held, self.param_groups = [inner], inner.param_groups

    def step(self, closure):
        self.held[0].step(closure)

class Searching(torch.optim.LBFGS):
    def __init__(self, params, lr=1.0):
        super().__init__(params, lr=lr, line_search_fn="strong_wolfe")

def lbfgs(params, lr=1.0):
    return Searching(params, lr)

def wrapped_lbfgs(params, lr=1.0):
    return Wrapper(Searching(params, lr))

def wrapped_schedule_free(params, lr=0.01):
    return Wrapper(Wrapper(pytorch_optimizer.ScheduleFreeAdamW(params, lr)))
"""
OPTAX_FILE = """
import jax
import optax

injected_adam = optax.inject_hyperparams(optax.adam)

def in_a_chain(learning_rate=0.001):
    return optax.apply_if_finite(optax.chain(optax.zero_nans(), injected_adam(learning_rate)), 3)

def derived(learning_rate=0.001):
    scale = optax.inject_hyperparams(optax.scale)(step_size=-learning_rate)
    return optax.named_chain(("adam", optax.scale_by_adam()), ("rate", scale))

def compiled_in(learning_rate=0.001):
    assert learning_rate > 0
    return injected_adam(learning_rate)

def free_injected(learning_rate=0.001):
    return optax.inject_hyperparams(optax.contrib.schedule_free_adamw)(learning_rate)

def free_flattened(learning_rate=0.001):
    return optax.flatten(optax.contrib.schedule_free_adamw(learning_rate))

def free_in_parts(learning_rate=0.001):
    rules = {rank: optax.contrib.schedule_free_adamw(learning_rate) for rank in "12"}
    return optax.partition(rules, lambda params: jax.tree.map(lambda p: str(p.ndim), params))

def quasi_newton(learning_rate=0.1):
    return optax.chain(optax.lbfgs(learning_rate, linesearch=None))
"""


@pytest.fixture(autouse=True)
def users_files(project):
    for name, text in (("mine.py", TORCH_FILE), ("nested.py", OPTAX_FILE)):
        (project / name).write_text(text, encoding="utf-8")


@pytest.fixture
def torch():
    return needs_module("torch")


@pytest.fixture
def optax():
    return needs_module("optax")


@pytest.fixture
def mine(torch):
    scope = {}
    exec(TORCH_FILE, scope)
    return scope


def torch_loop(torch, build):
    """The weights after a plain loop, with PyTorch's own network, gradient and schedulers."""
    [job] = jobs_for(*PLAIN)
    layout = job.architecture.layout
    [start] = train(*PLAIN, "optimizer=sgd", "optimizer.lr=1e-300")
    tensors = [torch.tensor(part, requires_grad=True) for part in layout.split(weights(start))]
    x, y = torch.tensor(job.dataset.train.x), torch.tensor(job.dataset.train.y)
    optimizer, schedulers = build(tensors), torch.optim.lr_scheduler
    rise = schedulers.LambdaLR(optimizer, lambda epoch: (epoch + 1) / WARMUP)
    fall = schedulers.CosineAnnealingLR(optimizer, EPOCHS - WARMUP)
    schedule = schedulers.SequentialLR(optimizer, [rise, fall], [WARMUP])
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        signal = x
        for matrix, bias in zip(tensors[::2], tensors[1::2], strict=True):
            output = torch.nn.functional.linear(signal, matrix, bias)
            signal = output.tanh()
        torch.nn.functional.mse_loss(output, y).backward()
        optimizer.step()
        schedule.step()
    return layout.join([tensor.detach().numpy() for tensor in tensors])


def weights(result):
    return result.model.weights


@pytest.mark.parametrize(
    "name", ["pytorch_optimizer:MARS", "pytorch_optimizer:AdaBound", "mine.py:scaled_groups"]
)
def test_a_warm_up_starts_from_an_optimizer_built_at_the_full_rate(torch, name):
    results = train(f"optimizer={name}", "optimizer.lr=0.01,0.03", *PLAIN, *SCHEDULED)
    build = load_rule(name).function.factory
    for lr, result in zip((0.01, 0.03), results, strict=True):
        assert_allclose(weights(result), torch_loop(torch, partial(build, lr=lr)), atol=1e-8)


@pytest.mark.parametrize("name", ["Remembers", "PassesOn", "Swallows", "fixed_groups"])
def test_lr_scales_rates_that_live_in_groups(torch, mine, name):
    def build(tensors, lr):
        if name == "fixed_groups":
            return mine["scaled_groups"](tensors, lr)
        hidden = {"params": tensors[:4:2], "use_muon": True, "lr": lr}
        others = {"params": [*tensors[1::2], tensors[4]], "use_muon": False, "lr": lr / 4}
        return mine["Remembers"]([hidden, others])

    assert load_rule(f"mine.py:{name}").defaults["lr"] == 0.02
    results = train(f"optimizer=mine.py:{name}", "optimizer.lr=0.02,0.05", *PLAIN, *SCHEDULED)
    for lr, result in zip((0.02, 0.05), results, strict=True):
        assert_allclose(weights(result), torch_loop(torch, partial(build, lr=lr)), atol=1e-8)


def test_rates_that_live_in_groups_are_tuned(torch):
    names = f"optimizer=sgd,{CASES / 'rate_in_groups.py'}"
    ours, theirs = (each.space for each in read_lineup(Reader([names])).field.entrants)
    assert theirs == ours and "lr" in theirs


def test_lbfgs_gets_all_rows_however_it_is_built(torch, optax, mine):
    own = ",".join(f"mine.py:{name}" for name in ("Searching", "lbfgs", "wrapped_lbfgs"))
    names = f"torch.optim:LBFGS,{own},nested.py:quasi_newton,torch.optim:Adam"
    *jobs, adam = jobs_for("data=concrete", f"optimizer={names}")
    assert [job.spec.train.batch_size for job in jobs] == [None] * 5
    assert adam.spec.train.batch_size
    assert load_rule(partial(torch.optim.LBFGS, max_iter=5)).limit("full_batch")
    assert not load_rule(pipeline.requires(full_batch=False)(mine["lbfgs"])).limit("full_batch")
    [result] = train("data=concrete", "optimizer=torch.optim:LBFGS", "train.epochs=5")
    assert result.metrics["final_sse"] < 0.1 * result.history["sse"][0]


def test_a_wrapped_schedule_free_optimizer_of_torch_is_scored_at_its_result(torch):
    wrapped, bare = (
        weights(*train(f"optimizer={name}", "optimizer.lr=0.05", *SMALL))
        for name in ("mine.py:wrapped_schedule_free", "pytorch_optimizer:ScheduleFreeAdamW")
    )
    assert_array_equal(wrapped, bare)


@pytest.mark.parametrize(
    "name",
    [CASES / "injected_rate.py", *(f"nested.py:{n}" for n in ("in_a_chain", "derived"))],
)
def test_an_injected_rate_follows_the_schedule(torch, optax, name):
    [result] = train(f"optimizer={name}", "optimizer.lr=0.03", *PLAIN, *SCHEDULED)
    expected = torch_loop(torch, partial(torch.optim.Adam, lr=0.03))
    assert_allclose(weights(result), expected, atol=1e-8)


def test_an_injected_rate_that_is_compiled_in_follows_the_schedule(optax):
    settings = (*SMALL, "train.epochs=3", "schedule.warmup=2")
    theirs, ours = (train(f"optimizer={n}", *settings) for n in ("nested.py:compiled_in", "adam"))
    assert_allclose(weights(*theirs), weights(*ours), atol=1e-9)


@pytest.mark.parametrize(
    "name",
    [
        CASES / "chained_schedule_free.py",
        *(f"nested.py:free_{n}" for n in ("injected", "flattened", "in_parts")),
    ],
)
def test_a_nested_schedule_free_rule_is_scored_at_its_result(optax, name):
    settings = ("optimizer.lr=0.05", *SMALL, *SCHEDULED)
    theirs, ours = (train(f"optimizer={n}", *settings) for n in (name, "schedule_free_adamw"))
    assert_allclose(weights(*theirs), weights(*ours), atol=1e-9)


ANY_SHAPES = Layout(
    (
        Tensor("gain", (), "vector"),
        Tensor("tokens", (5, 2), "embedding"),
        Tensor("head", (2, 4), "output"),
        Tensor("conv", (4, 3, 2, 5), "hidden"),
        Tensor("norm", (2, 3), "vector"),
    )
)


class Linear:
    """A loss whose gradient numbers the weights."""

    def gradient(self, w, only):
        return np.arange(1.0, w.size + 1)[None]

    def loss(self, w, only):
        return w @ self.gradient(w, only).T


def first_step(factory):
    rule, w = load_rule(factory), np.zeros((1, ANY_SHAPES.size))
    step = Step(Linear(), ANY_SHAPES, w)
    step.t = 1
    change = -rule.function(w, step, **rule.bind([{}], float)) / Linear().gradient(w, None)
    return ANY_SHAPES.split(change[0])


def test_torch_gets_tensors_of_any_shape_and_groups_them_by_role(torch):
    def by_shape(params, lr=1.0):
        groups = [{"params": [p], "lr": lr * sum(p.shape, 1)} for p in params]
        return torch.optim.SGD(groups)

    for part, rate in zip(first_step(by_shape), (1, 8, 7, 15, 6), strict=True):
        assert_allclose(part, rate)
    by_role = first_step(str(CASES / "rate_in_groups.py"))
    for part, rate in zip(by_role, (2e-5, 2e-5, 2e-5, 1e-5, 2e-5), strict=True):
        assert_allclose(part, rate)


def test_optax_gets_tensors_of_any_shape_as_flax_holds_them(optax):
    shapes = {}

    def descent(learning_rate=1.0):
        def update(gradient, params):
            shapes.update({name: g.shape for name, g in gradient.items()})
            return {name: -learning_rate * g for name, g in gradient.items()}

        return optax.stateless(update)

    for part in first_step(descent):
        assert_allclose(part, 1)
    expected = {"gain": (), "tokens": (5, 2), "head": (4, 2), "conv": (2, 5, 3, 4), "norm": (2, 3)}
    assert shapes == expected
