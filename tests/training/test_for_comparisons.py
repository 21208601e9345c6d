"""What a comparison asks of training: the curve of the saved weights, and the processor's time."""

import time
from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from pipeline.models.mlp.network import MlpLoss
from pipeline.sweep.identity import identity
from pipeline.training import Job, Outcome, run_stack
from support import jobs_for

AVERAGED = ("data=diabetes", "model.hidden=[8]", "train.ema=0.9")


def with_curve_of_saved(jobs):
    return [Job(replace(spec, curve_of_saved=True), dataset) for spec, dataset in jobs]


def test_each_point_is_the_loss_of_a_model_saved_at_that_epoch():
    fixed = (*AVERAGED, "train.patience=null")
    [job] = jobs_for(*fixed, "train.epochs=4")
    [asking] = with_curve_of_saved([job])
    saved = [run_stack([each])[0] for each in jobs_for(*fixed, "train.epochs=1,2,3")]
    curve = run_stack([asking])[0].history["sse"]
    assert_array_equal(curve[1:], [result.metrics["final_sse"] for result in saved])
    assert identity(asking) != identity(job)


@pytest.mark.parametrize("batch_size", [32, "null"])
def test_runs_end_as_they_would_without_it(batch_size):
    swept = "optimizer.lr=0.01,0.1,0.3,0.5,1,3,100", "train.target_sse=0,150", "seed=0,1"
    fixed = "optimizer=sgd", "train.epochs=30", "train.patience=8"
    jobs = jobs_for(*AVERAGED, *swept, *fixed, f"train.batch_size={batch_size}")
    usual, asked = run_stack(jobs), run_stack(with_curve_of_saved(jobs))
    assert {Outcome.DIVERGED, Outcome.REACHED_TARGET} < {result.outcome for result in usual}
    for first, second in zip(usual, asked, strict=True):
        assert (first.outcome, first.steps) == (second.outcome, second.steps)
        assert_array_equal(first.history["val_sse"], second.history["val_sse"])
        if first.model:
            assert_array_equal(first.model.state, second.model.state)


def test_it_takes_no_further_pass(monkeypatch):
    passes, measure = [], MlpLoss.measure
    monkeypatch.setattr(MlpLoss, "measure", lambda *given: passes.append(1) or measure(*given))
    jobs = jobs_for(*AVERAGED, "train.epochs=20")
    run_stack(jobs)
    usual = len(passes)
    run_stack(with_curve_of_saved(jobs))
    assert len(passes) == 2 * usual


def test_runs_share_their_stacks_processor_time_by_their_steps():
    jobs = jobs_for("train.epochs=300", "train.batch_size=36", "train.target_sse=0,5,1e9")
    started = time.process_time()
    results = run_stack(jobs, lambda share: time.sleep(0.005))  # Waiting is not counted.
    elapsed = time.process_time() - started
    steps = [result.steps for result in results]
    assert steps == [result.metrics["gradient_evaluations"] for result in results]
    assert 600 == steps[0] > steps[1] > steps[2] == 0
    [seconds] = {result.processor_time.stack for result in results}
    assert 0 < seconds <= elapsed
    shares = [result.processor_time.share for result in results]
    assert shares == pytest.approx([seconds * each / sum(steps) for each in steps])
