"""A run is the same alone and in any stack, and ends for its own reasons."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pipeline.network import Layout, Network, stack_inputs, stack_targets
from pipeline.optimizers import RULES
from pipeline.training import Outcome, run_stack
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
    x, y = stack_inputs([rows.x], float), stack_targets([rows.y], float)
    sse, _ = Network(job.layout, "relu", "linear").evaluate(result.model.weights[None], x, y, False)
    assert sse[0] == pytest.approx(curve.min())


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


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("widths", [(4, 1), (1, 1, 1), (4, 8, 1), (4, 8, 2), (3, 1, 4, 2)])
def test_no_row_count_makes_blas_see_the_stack(dtype, widths):
    rng, network = np.random.default_rng(0), Network(Layout(widths), "tanh", "tanh")
    for rows in range(1, 40):
        x, y = (list(rng.normal(size=(3, rows, width))) for width in (widths[0], widths[-1]))
        w = rng.normal(size=(3, network.layout.size)).astype(dtype)
        stacked, alone = (
            network.evaluate(
                w[at:], stack_inputs(x[at:], dtype), stack_targets(y[at:], dtype), True
            )
            for at in (0, 2)
        )
        for together, single in zip(stacked, alone, strict=True):
            assert_array_equal(together[-1], single[-1])
