"""A run is the same alone and in any stack, and ends for its own reasons."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pipeline.config import Reader
from pipeline.optimizers import RULES
from pipeline.sweep import Console, load_sources, make_jobs
from pipeline.tables import Loader
from pipeline.training import Outcome, run_stack
from pipeline.training.loop import train as train_stack
from support import ROOT, jobs_for, train

EXTRAS = [
    "train.dtype=float32",
    "model=mlp",
    "model.hidden=[5,3]",
    "model.activation=gelu",
    "train.clip_norm=0.1,5",
    "train.ema=0.5,0.9",
    "train.max_gradients=9",
    "train.target_sse=30",
    "optimizer.weight_decay=0.01",
    "schedule=cosine,inverse_time",
    "data.validation=0.2 train.patience=2",
    "data=diabetes data.split_seed=0,1",
    "data.target=[Ti,Pb]",
]


def assert_same(first, second):
    assert (first.outcome, first.metrics) == (second.outcome, second.metrics)
    for key, curve in first.history.items():
        assert_array_equal(curve, second.history[key])
    if first.model:
        assert_array_equal(first.model.weights, second.model.weights)


@settings(max_examples=120)
@given(
    st.sampled_from(sorted(RULES)),
    st.lists(st.sampled_from(EXTRAS), unique=True, max_size=4),
    st.sampled_from(["null", "1", "25"]),
    st.data(),
)
def test_a_run_is_the_same_alone(optimizer, extras, batch, data):
    overrides = " ".join(extras).split()
    if "data=diabetes" in overrides:
        overrides = [each for each in overrides if "target=" not in each]
    batch = "null" if RULES[optimizer].limit("full_batch") else batch
    overrides += [f"optimizer={optimizer}", "optimizer.lr=0.003,1e30,0.05", "seed=1,2"]
    overrides += [f"train.batch_size={batch}", f"train.epochs={1 if batch == '1' else 8}"]
    jobs = jobs_for(*overrides)
    stacked = run_stack(jobs)
    index = data.draw(st.integers(0, len(jobs) - 1))
    assert_same(run_stack([jobs[index]])[0], stacked[index])


def test_runs_end_one_by_one():
    slow, quick, wild = train(
        "model=mlp", "optimizer=sgd", "optimizer.lr=1e-5,0.05,50", "train.target_sse=15"
    )
    assert (slow.outcome, len(slow.history["sse"])) == (Outcome.OUT_OF_EPOCHS, 1000)
    assert quick.outcome == Outcome.REACHED_TARGET
    assert quick.history["sse"][-1] < 15 <= quick.history["sse"][:-1].min()
    assert (wild.outcome, wild.model) == (Outcome.DIVERGED, None)
    assert np.isfinite(wild.history["sse"]).all()
    assert set(wild.metrics) == {"epochs", "gradient_evaluations"}


def test_a_tanh_output_does_not_hide_divergence():
    assert train("optimizer=sgd", "optimizer.lr=1e12")[0].outcome == Outcome.DIVERGED


@pytest.mark.parametrize("ema", ["null", "0.8"])
def test_patience_restores_the_best_weights(ema):
    [job] = jobs_for("model=mlp", "data.validation=0.25", "train.patience=15", f"train.ema={ema}")
    [result] = run_stack([job])
    curve, rows = result.history["val_sse"], job.dataset.validation
    assert result.outcome == Outcome.STOPPED_EARLY
    assert len(curve) - 1 - curve.argmin() == 15
    outputs = job.architecture.predict(result.model.state, rows.x)
    assert ((outputs - rows.y) ** 2).sum() == pytest.approx(curve.min())


def test_the_allowance_of_gradients_is_shared_fairly():
    adam, sam = train("optimizer=adam,sam", "train.max_gradients=40")
    assert adam.metrics["gradient_evaluations"] == sam.metrics["gradient_evaluations"] == 40
    assert (len(adam.history["sse"]), len(sam.history["sse"])) == (41, 21)


def test_test_rows_influence_nothing_but_test_metrics():
    fit, test = (pd.read_csv(ROOT / "data" / "soil" / f"{part}.csv") for part in ("train", "test"))
    overrides = [
        "data.train=a",
        "data.test=b",
        "model=mlp",
        "data.validation=0.2",
        "train.patience=5",
    ]
    [plain], [changed] = (train(*overrides, frames={"a": fit, "b": b}) for b in (test, test * 7))
    assert_array_equal(plain.model.weights, changed.model.weights)
    differing = {key for key, value in plain.metrics.items() if changed.metrics[key] != value}
    assert "test_rmse" in differing
    assert all(key.startswith("test_") for key in differing)


def test_the_split_does_not_change_with_the_seed():
    jobs = jobs_for("data=concrete", "data.split_seed=0,1", "seed=0,1")
    lines = [job.dataset.test.lines.tolist() for job in jobs]
    assert lines[0] == lines[1] != lines[2]
    assert len(lines[0]) in (257, 258)


@pytest.mark.parametrize("batch", ["null", "16"])
@pytest.mark.parametrize("optimizer", ["adam", "sam"])
def test_runs_with_different_numbers_of_rows_share_a_stack(batch, optimizer):
    jobs = jobs_for(
        *(f"optimizer={optimizer}", f"train.batch_size={batch}", "data.validation=0.1,0.15,0.6"),
        *(
            "seed=0,1",
            "schedule=cosine",
            "train.epochs=30",
            "train.patience=3",
            "optimizer.lr=0.03",
        ),
    )
    assert len({job.rows for job in jobs}) == 3 and len({job.stack_key() for job in jobs}) == 1
    for job, stacked in zip(jobs, run_stack(jobs), strict=True):
        assert_same(run_stack([job])[0], stacked)


@pytest.mark.parametrize(("memory", "rows_at_the_end"), [("flat", 2), ("ring", 4)])
def test_a_run_that_has_ended_is_taken_out_of_the_stack(memory, rows_at_the_end):
    def rule(w, step, *, lr=0.01):
        state, g = step.state, step.grad(w)
        if memory == "ring":  # Its first axis is as long as the stack, but does not count runs.
            state.ring = np.zeros((4, *w.shape)) if step.t == 1 else state.ring
            state.ring[step.t % 4] = g
            state.mean = state.ring.mean(axis=0)
        else:
            state.mean = 0.5 * state.mean + g
        seen.append(g)
        return w - lr * state.mean + 1e-6 * step.noise()

    seen, sweep = (
        [],
        ["optimizer=<0>", "model=mlp", "optimizer.lr=1e30,0.01", "seed=0,1", "train.epochs=9"],
    )
    runs = Reader(sweep, functions={"<0>": rule}).request().runs
    jobs = make_jobs(runs, load_sources(runs, Loader(), Console()))
    stacked = train_stack(jobs)
    assert len(seen[-1]) == rows_at_the_end
    assert np.isfinite(seen[-1]).all(axis=1).sum() == 2  # The network spares the others anyway.
    assert_array_equal(stacked[-1].state, train_stack(jobs[-1:])[0].state)


def test_a_run_that_has_ended_counts_as_done_once_the_pace_is_measured(monkeypatch):
    monkeypatch.setattr("pipeline.training.loop.REPORT_SECONDS", -1)
    shares = []
    train_stack(jobs_for("train.epochs=100", "train.target_sse=0,1e9"), shares.append)
    assert (shares[10], shares[50]) == (0.1, 0.75)
