"""Traces agree with a plain PyTorch loop, and change nothing else in a run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pipeline
from pipeline.optimizers import RULES
from pipeline.training import TRACES, run_stack
from support import QUICK, jobs_for, needs_module, train, trained_runs

EXTRAS = [
    "train.dtype=float32",
    "train.clip_norm=0.1",
    "train.ema=0.9",
    "train.target_sse=30",
    "train.batch_size=25",
    "data.validation=0.2,0.4 train.patience=2",
]


@settings(max_examples=25)
@given(st.sampled_from(sorted(RULES)), st.lists(st.sampled_from(EXTRAS), unique=True, max_size=3))
def test_traces_change_no_bit_and_are_the_same_alone(optimizer, extras):
    if RULES[optimizer].limit("full_batch"):
        extras = [each for each in extras if "batch" not in each]
    overrides = [f"optimizer={optimizer}", "optimizer.lr=1e30,0.05", "train.epochs=6"]
    overrides += " ".join(extras).split()
    jobs = jobs_for(*overrides, "train.trace=true")
    for plain, traced in zip(train(*overrides), stacked := run_stack(jobs), strict=True):
        assert (plain.outcome, plain.metrics) == (traced.outcome, traced.metrics)
        assert traced.history.keys() - plain.history.keys() == TRACES.keys()
        for key, curve in plain.history.items():
            assert_array_equal(curve, traced.history[key])
    [alone] = run_stack(jobs[-1:])
    for key in TRACES:
        assert_array_equal(alone.history[key], stacked[-1].history[key])


@pytest.mark.parametrize("optimizer", ["adam", "torch.optim:Adam"])
def test_traces_are_those_of_a_pytorch_loop(optimizer):
    torch = needs_module("torch")
    overrides = "model=mlp", "train.epochs=5", "train.batch_size=30", "optimizer.lr=0.05"
    [job] = jobs_for(f"optimizer={optimizer}", "train.trace=true", *overrides)
    x, y = torch.tensor(job.dataset.train.x), torch.tensor(job.dataset.train.y)
    draws, shuffler = np.random.RandomState(0), np.random.default_rng(0)
    draws.rand(len(x))  # The label noise is drawn first.
    start = job.architecture.layout.split(job.architecture.draw_start(draws))
    w1, b1, w2, b2 = weights = [torch.tensor(part, requires_grad=True) for part in start]
    adam, flat = torch.optim.Adam(weights, 0.05), torch.nn.utils.parameters_to_vector
    steps, last = [], None
    for _ in range(5):
        for rows in torch.tensor(shuffler.permutation(len(x))).split(30):
            adam.zero_grad()
            predicted = (x[rows] @ w1.T + b1).relu() @ w2.T + b2
            torch.nn.functional.mse_loss(predicted, y[rows]).backward()
            before, gradient = flat(weights).detach(), flat([w.grad for w in weights])
            adam.step()
            change = flat(weights).detach() - before
            cosine = np.nan if last is None else torch.cosine_similarity(change, last, 0)
            steps.append([gradient.norm(), change.norm(), before.norm(), cosine])
            last = change
    expected = np.nanmean(np.array(steps, float).reshape(5, 3, 4), axis=1)
    [result] = run_stack([job])
    assert_allclose(np.column_stack([result.history[key] for key in TRACES]), expected, 1e-9)


def test_traces_leave_a_modules_dropout_and_buffers_alone(tmp_path):
    needs_module("torch")
    layers = "nn.Linear(inputs, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, outputs)"
    source = f"from torch import nn\ndef Net(inputs, outputs): return nn.Sequential({layers})"
    (tmp_path / "net.py").write_text(source, encoding="utf-8")
    overrides = f"model={tmp_path / 'net.py'}:Net", "optimizer=nadam", "train.epochs=3"
    [plain], [traced] = train(*overrides), train(*overrides, "train.trace=true")
    assert plain.metrics == traced.metrics
    assert np.isfinite([traced.history[key] for key in TRACES]).all()


def test_traces_reach_mlflow_and_the_report_though_a_plain_run_is_stored(client):
    overrides = "optimizer=sgd", "optimizer.lr=0.001,1e30", *QUICK
    plain = pipeline.run_sweep(*overrides)
    traced = pipeline.run_sweep(*overrides, "train.trace=true")
    assert "step_norm" not in plain.histories() and "traces" not in plain.figures()
    [run] = trained_runs(client, "params.`train.trace` = 'true' and metrics.final_sse > 0")
    history = traced.histories().query("run_id == @run.info.run_id")
    for key in TRACES:
        logged = client.get_metric_history(run.info.run_id, key)
        assert {point.step: point.value for point in logged} == dict(
            history.set_index("epoch")[key].dropna()
        )
    assert_allclose(history.step_norm, 0.001 * history.grad_norm)
    together = pipeline.load_sweep(*traced.ids, *plain.ids)
    assert len(together.results.analysis.parts[0].settings) == 2
    assert len(together.figures()["traces"].axes) == 4
