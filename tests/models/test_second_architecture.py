"""The one loop trains a network that shares nothing with the built-in one but the seam."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.errors import PipelineError
from pipeline.models import BatchLoss, Layout, ModelSpec, PassCost, StackLoss, Tensor
from pipeline.optimizers import RULES, Rule, Step
from pipeline.sweep.plan import check_jobs
from pipeline.sweep.stacks import make_stacks
from pipeline.training import Job, Model, OptimizerSpec, Outcome, run_stack
from pipeline.training.stack import Stack
from support import jobs_for, needs_module

INPUTS, KEPT, TRACKING = 4, 0.9, 0.2
LAYOUT = Layout(
    (
        Tensor("head", (1, 3), "output"),  # The output is not last, and biases follow no matrix.
        Tensor("shift", (), "vector"),
        Tensor("signs", (2, 2), "embedding"),
        Tensor("kernel", (3, 3, 2), "hidden"),
    )
)


@dataclass(frozen=True)
class Convolution:
    """Embeds each input's sign, convolves, centres as BatchNorm does, and drops units out."""

    layout, has_modes, work_per_row = LAYOUT, True, 60
    cost = PassCost(100, 1)
    buffers = Layout((Tensor("mean", (3,), "vector"), Tensor("passes", (), "vector")))

    def prepare(self, dtype):
        pass

    def draw_start(self, rng):
        return np.r_[0.5 * rng.randn(LAYOUT.size), np.zeros(self.buffers.size)]

    def stack_loss(self, task, dtype, is_mean):
        return ConvolutionLoss(task)

    def predict(self, state, x):
        head, shift, signs, kernel = LAYOUT.split(state[: LAYOUT.size])
        mean, _ = self.buffers.split(state[LAYOUT.size :])
        return (features(signs, kernel, x)[2].mean(axis=1) - mean) @ head.T + shift

    def describe(self):
        return {}

    def files(self):
        return {}


def features(signs, kernel, x):
    tokens = (x > 0).astype(int)
    channels = np.concatenate([signs[tokens], x[:, :, None]], axis=2)
    windows = np.lib.stride_tricks.sliding_window_view(channels, 2, axis=1)
    return tokens, windows, np.tanh(np.einsum("rpck,ock->rpo", windows, kernel))


class ConvolutionLoss(StackLoss):
    def __init__(self, task):
        self.task = task

    def evaluate(self, w, batch, gradient, only):
        passes = [self._pass(w[run], batch, run) for run in range(len(w))]
        sums, factors, gradients, buffers = (
            np.array(each, w.dtype) for each in zip(*passes, strict=True)
        )
        return BatchLoss(sums, factors, gradients if gradient else None, buffers)

    def measure(self, states, rows, only):
        runs = zip(states, map(rows.of_run, range(len(states))), strict=True)
        return np.array([np.sum((Convolution().predict(s, x) - y) ** 2) for s, (x, y) in runs])

    def _pass(self, w, batch, run):
        (head, shift, signs, kernel), (x, y) = LAYOUT.split(w), batch.of_run(run)
        if not len(x):
            return np.nan, np.nan, w * np.nan, batch.buffers[run]
        tokens, windows, units = features(signs, kernel, x)
        pooled, rng = units.mean(axis=1), np.random.default_rng([batch.seeds[run], batch.step])
        mask = (rng.random(pooled.shape) < KEPT) / KEPT
        centred = (pooled - pooled.mean(axis=0)) * mask
        errors, factor = centred @ head.T + shift - y, 1 / (self.task.loss_share * len(x))

        d_outputs = 2 * errors / len(x)
        d_centred = d_outputs @ head * mask
        d_units = (d_centred - d_centred.mean(axis=0))[:, None] * (1 - units**2) / (INPUTS - 1)
        d_windows, d_signs = np.einsum("rpo,ock->rpck", d_units, kernel), np.zeros_like(signs)
        np.add.at(d_signs, tokens[:, :-1], d_windows[:, :, :2, 0])
        np.add.at(d_signs, tokens[:, 1:], d_windows[:, :, :2, 1])
        d_kernel = np.einsum("rpo,rpck->ock", d_units, windows)
        gradient = LAYOUT.join([d_outputs.T @ centred, d_outputs.sum(), d_signs, d_kernel])

        mean, passes = Convolution.buffers.split(batch.buffers[run])
        buffers = np.r_[mean + TRACKING * (pooled.mean(axis=0) - mean), passes + 1]
        return np.sum(errors**2), factor, gradient, buffers


class ConvolutionSpec(ModelSpec):
    def architecture(self, inputs, outputs):
        return Convolution()


@pytest.fixture
def jobs(project):
    x = np.random.default_rng(0).normal(size=(60, INPUTS))
    table = pd.DataFrame(x, columns=list("abcd")).assign(y=x.sum(axis=1) + (x > 0).sum(axis=1))
    table.to_csv(project / "table.csv", index=False)

    def with_convolution(*overrides):
        usual = jobs_for("data.train=table.csv", "model=mlp", "train.target_sse=0", *overrides)
        return [
            Job(replace(spec, model=ConvolutionSpec(**vars(spec.model))), dataset)
            for spec, dataset in usual
        ]

    return with_convolution


def passes(result):
    return result.model.state[-1]


@pytest.mark.parametrize("name", sorted(RULES.keys() - {"levenberg_marquardt"}))
def test_every_rule_descends_and_gives_the_same_bits_alone(jobs, name):
    batch_size = "null" if RULES[name].limit("full_batch") else 24
    pair = jobs(f"optimizer={name}", f"train.batch_size={batch_size}", "train.epochs=8", "seed=0,1")
    check_jobs(pair)
    assert make_stacks(pair) == [[0, 1]]
    stacked, [alone] = run_stack(pair), run_stack(pair[1:])
    assert_array_equal(stacked[1].model.state, alone.model.state)
    assert_array_equal(stacked[1].history["sse"], alone.history["sse"])
    # Buffers only shift the outputs, so only the weights can lower the variance of the errors.
    rows = pair[1].dataset.train
    before, after = (
        np.var(Convolution().predict(state, rows.x) - rows.y)
        for state in (Stack(pair[1:]).saved[0], alone.model.state)
    )
    assert after < before


@pytest.mark.parametrize("name", ["torch.optim:Adam", "optax:adam"])
def test_an_adapter_trains_it_as_the_built_in_rule_does(jobs, name):
    needs_module(name.split(":")[0].split(".")[0])
    ours, theirs = (run_stack([job])[0] for job in jobs(f"optimizer=adam,{name}", "train.epochs=9"))
    assert_allclose(theirs.model.state, ours.model.state, rtol=0, atol=1e-9)


def test_a_rule_that_needs_curvature_is_told_that_there_is_none(jobs):
    with pytest.raises(PipelineError, match="no Gauss–Newton matrix"):
        run_stack(jobs("optimizer=levenberg_marquardt"))


@pytest.mark.parametrize("batch_size", [10, "null"])
def test_each_step_is_one_function_and_moves_the_buffers_once(jobs, batch_size):
    losses = []

    def stay(w, step):
        losses.append([step.loss(w).item(), step.loss(w.copy()).item()])
        return w

    [job] = jobs(f"train.batch_size={batch_size}", "train.epochs=5")
    spec = replace(job.spec, optimizer=OptimizerSpec("stay", Rule("stay", stay), ()))
    [result] = run_stack([Job(spec, job.dataset)])
    first, second = zip(*losses, strict=True)
    assert first == second
    assert len(set(first)) == result.steps == passes(result)


def test_buffers_go_with_the_best_weights(jobs):
    common = "optimizer=adam", "optimizer.lr=0.3", "data.validation=0.3", "seed=0,1,2"
    results = run_stack(jobs(*common, "train.patience=3", "train.epochs=200"))
    assert len({result.steps for result in results}) > 1
    for result in results:
        assert result.outcome == Outcome.STOPPED_EARLY
        assert passes(result) == result.steps - 3
        assert result.metrics["val_sse"] == result.history["val_sse"].min()


def test_buffers_go_with_the_moving_average(jobs):
    [result] = run_stack(jobs("train.ema=0.5", "train.epochs=3"))
    assert passes(result) == 0.25 * 1 + 0.25 * 2 + 0.5 * 3


def test_a_saved_model_holds_its_tensors_and_buffers(jobs, monkeypatch):
    monkeypatch.setattr("pipeline.training.model.saved_architecture", lambda *_: Convolution())
    [job] = jobs("train.epochs=3")
    [result] = run_stack([job])
    [loaded] = Model.from_files(Model((result.model,)).to_files().__getitem__).members
    assert_array_equal(loaded.predict(job.dataset.test.x), result.predicted)
    assert passes(result) == loaded.state[-1] == 3


class Slope:
    """A loss with the same gradient everywhere."""

    def gradient(self, w, only):
        return np.random.default_rng(0).normal(size=w.shape)


def test_muon_finds_the_hidden_matrices_by_their_role():
    w, muon = np.zeros((1, LAYOUT.size)), RULES["muon"]
    step = Step(Slope(), LAYOUT, w)
    step.t = 1
    head, shift, signs, kernel = LAYOUT.split(muon.function(w, step, lr=1.0)[0])
    assert_allclose(np.linalg.svd(kernel.reshape(3, 6), compute_uv=False), 1, atol=0.35)
    # Adam's first step is as long for every weight, whatever its gradient.
    others = np.abs(np.concatenate([head, shift, signs], axis=None))
    assert_allclose(others, others[0], rtol=1e-5)
