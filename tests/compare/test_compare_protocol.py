"""The protocol's fairness, checked on the jobs that it trains."""

import math

import numpy as np
import pandas as pd
import pytest
from pipeline.compare.verdict_json import from_json, to_json
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from pipeline.compare.cache import CachedRunner
from pipeline.compare.entrants import entrant_names
from pipeline.compare.overall import make_verdict
from pipeline.compare.plan import make_entries, with_validation
from pipeline.compare.protocol import cross_validate
from pipeline.config import Reader
from pipeline.sweep import Console, Runner, load_sources
from pipeline.tables import Loader
from pipeline.training import run_stack
from support import FIXTURES, ROOT

SMALL = ("train.epochs=80", "compare.trials=6", "compare.folds=3", "compare.repeats=1")
CASES = FIXTURES / "cases"


def planned(*overrides):
    request = Reader([*SMALL, "engine.workers=1", *overrides]).request()
    names = {with_validation(s, request.compare): n for s, n in entrant_names(request.runs).items()}
    sources = load_sources(names, Loader(), Console())
    return request, make_entries(names, request.search, request.compare, sources)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    def compare(*overrides):
        request, entries = planned(*overrides)
        with Runner(request.engine, Console()) as runner:
            trainer = CachedRunner(runner, tmp_path_factory.mktemp("cache") / "db", True)
            evidence = cross_validate(entries, request.compare, trainer)
        return evidence, to_json(make_verdict(evidence, request.compare, {}))

    return compare


@pytest.fixture(scope="module")
def compared(compare):
    return compare("optimizer=rmsprop,adam")


def alone(job):
    return run_stack([job])[0]


def test_each_row_is_held_out_once_and_scaling_is_fitted_inside_each_fold():
    _, [entry, _] = planned("optimizer=rmsprop,adam")
    assert sorted(np.concatenate([fold.test.lines for fold in entry.folds])) == list(range(2, 74))
    for fold in entry.folds:
        assert len({*fold.train.lines, *fold.validation.lines, *fold.test.lines}) == 72
        assert fold.train.x.min(axis=0) == pytest.approx(-1)
        assert fold.train.x.max(axis=0) == pytest.approx(1)
    assert any(np.abs(fold.test.x).max() > 1.01 for fold in entry.folds)


@pytest.mark.parametrize(
    ("name", "key"), [("replicates", "group=specimen"), ("walks", "time=date")]
)
def test_every_fold_respects_groups_and_time(name, key):
    path = CASES / f"{name}.csv"
    _, [entry, _] = planned("optimizer=rmsprop,adam", f"data.train={path}", f"data.{key}")
    values = pd.read_csv(path).iloc[:, 0].to_numpy()
    for fold in entry.folds:
        splits = fold.train, fold.validation, fold.test, entry.whole.test
        seen = [value for split in splits for value in np.unique(values[split.lines - 2])]
        assert len(seen) == len(set(seen))
        assert name != "walks" or seen == sorted(seen)


def test_entrants_share_rows_and_seeds_and_are_scored_on_fresh_seeds(compared):
    first, second = (each.for_error for each in compared[0])
    assert [(j.dataset, j.spec.seed) for j in first.jobs] == [
        (j.dataset, j.spec.seed) for j in second.jobs
    ]
    assert len({j.spec.seed for j in first.jobs} - {t.job.spec.seed for t in first.trials}) == 6


@pytest.mark.parametrize(
    ("overrides", "allowance"),
    [((), 80), (("train.max_gradients=90",), 90), (("train.batch_size=16",), 3 * 80)],
)
def test_a_rule_with_dear_steps_gets_no_more_gradients(overrides, allowance):
    patient = "data.validation=0.2", "train.patience=999"
    _, entries = planned("optimizer=adam,sam", *patient, *overrides)
    runs = [alone(entry.job({"lr": 0.001}, entry.folds[0], 0)) for entry in entries]
    assert [run.metrics["gradient_evaluations"] for run in runs] == [allowance, allowance]


def test_the_error_is_that_of_each_runs_best_epoch(compared):
    [each, _], verdict = compared
    runs = [alone(job) for job in each.for_error.jobs]
    errors = [
        root_mean_squared_error(job.dataset.test.measured, run.predicted)
        for job, run in zip(each.for_error.jobs, runs, strict=True)
    ]
    assert verdict["optimizers"]["rmsprop"]["cv_rmse"] == pytest.approx(np.mean(errors))
    assert all(run.metrics["val_sse"] <= run.history["val_sse"].min() for run in runs)


def test_a_cost_lies_in_the_epoch_that_crossed_the_target(compare):
    evidence, verdict = compare("optimizer=rmsprop,adam", "compare.target=800")
    assert verdict["target_rmse"] == 800
    for each in evidence:
        for job, cost in zip(each.for_speed.jobs, each.costs.ravel(), strict=True):
            run, train = alone(job), job.dataset.train
            assert math.isfinite(cost) == (run.outcome == "reached_target")
            if math.isfinite(cost):
                assert run.history["gradients"][-2] <= cost <= run.history["gradients"][-1]
                # The label noise shifts the loss a little.
                assert root_mean_squared_error(train.measured, run.model.predict(train.x)) < 850


def test_baselines_are_fitted_on_the_same_folds(compared):
    [each, _], verdict = compared
    errors = [
        root_mean_squared_error(
            f.test.measured, LinearRegression().fit(f.train.x, f.train.measured).predict(f.test.x)
        )
        for f in each.entry.folds
    ]
    assert verdict["baselines"]["least_squares"] == pytest.approx(np.mean(errors))
    assert max(verdict["baselines"][key] for key in ("ridge", "gradient_boosting")) < (
        0.8 * verdict["baselines"]["mean"]
    )


@pytest.mark.parametrize("others", ["sgd", "lbfgs,lion,rprop"])
def test_who_else_enters_changes_no_entrants_own_numbers(compare, compared, others):
    _, verdict = compare(f"optimizer={others},adam")
    tested = {"status", "bound", "work_ratio"}
    before, after = (each["optimizers"]["adam"] for each in (compared[1], verdict))
    assert {key for key in before if before[key] != after[key]} <= tested
    assert verdict["target_sse"] == compared[1]["target_sse"]


@pytest.mark.parametrize("rate", ["0.001", "0.00002"])
def test_a_clone_of_adam_ties_whatever_its_default_rate(compare, tmp_path, rate):
    source = (CASES / "adam_clone.py").read_text().replace("lr=0.001", f"lr={rate}")
    (clone := tmp_path / "clone.py").write_text(source)
    network = "model=mlp", "train.batch_size=64", "schedule=cosine", "train.epochs=30"
    _, verdict = compare(f"optimizer=adam,{clone.as_posix()}", "data=concrete", *network)
    assert sorted(verdict["tied"]) == ["adam", "my_adam"] and not verdict["slower"]


@pytest.mark.parametrize("factor", [1e-6, 1e5])
def test_a_rate_far_outside_the_first_scan_is_found(compare, tmp_path, factor):
    rule = f"def scaled(w, step, *, lr=0.001):\n    return w - {factor} * lr * step.grad(w)\n"
    (path := tmp_path / "scaled.py").write_text(rule)
    _, verdict = compare(
        f"optimizer=sgd,{path.as_posix()}", f"data.train={ROOT}/data/soil_full.csv", "model=article"
    )
    rates = {name: own["settings"]["lr"] for name, own in verdict["optimizers"].items()}
    assert 1 / 4 < factor * rates["scaled"] / rates["sgd"] < 4


def test_a_verdict_survives_its_file(compared):
    _, content = compared
    assert to_json(from_json(content)) == content
