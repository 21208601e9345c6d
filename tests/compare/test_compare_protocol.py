"""The protocol's fairness, checked on the jobs that it trains."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import root_mean_squared_error

from pipeline.compare.cache import CachedRunner
from pipeline.compare.folds import split_rows
from pipeline.compare.judging import make_verdict
from pipeline.compare.plan import make_entries
from pipeline.compare.protocol import Evidence, cross_validate
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict_json import from_json, to_json
from pipeline.config import Reader
from pipeline.datasets import Loader
from pipeline.datasets.splitter import Splitter
from pipeline.sweep import Console, Runner, load_sources
from pipeline.training import run_stack
from support import FIXTURES

SMALL = ("train.epochs=40", "compare.trials=4", "compare.folds=3", "compare.repeats=1")
SMALL += ("compare.seeds=3",)


def planned(*overrides):
    request = Reader([*SMALL, *overrides]).request()
    sources = load_sources(request.runs, Loader(), Console())
    return request, make_entries(request.runs, request.search, request.compare, sources)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    request, entries = planned("optimizer=rmsprop,adam")
    with Runner(request.engine, Console()) as runner:
        trainer = CachedRunner(runner, tmp_path_factory.mktemp("cache") / "db", True)
        evidence = cross_validate(entries, request.compare, trainer)
    return evidence, to_json(make_verdict(evidence, request.compare, []))


def alone(job):
    return run_stack([job])[0]


@given(st.integers(20, 90), st.integers(2, 9), st.integers(0, 99))
def test_each_row_is_held_out_once_a_repeat(rows, folds, seed):
    splits = list(
        split_rows(Splitter(np.arange(rows)), CompareSpec(folds, 2, 1, 1, 0.25, 0.05), seed)
    )
    assert all(sorted(np.concatenate(split)) == list(range(rows)) for split in splits)
    for repeat in (splits[:folds], splits[folds:]):
        assert sorted(np.concatenate([split.held_out for split in repeat])) == list(range(rows))


def test_scaling_is_fitted_inside_each_fold():
    _, [entry, _] = planned("optimizer=rmsprop,adam")
    for dataset in (dataset for fold in entry.folds for dataset in fold):
        assert dataset.train.x.min(axis=0) == pytest.approx(-1)
        assert dataset.train.x.max(axis=0) == pytest.approx(1)
    assert any(np.abs(fold.outer.test.x).max() > 1.01 for fold in entry.folds)
    for inner, outer in entry.folds:
        assert (
            sorted([*inner.train.lines, *inner.inner_validation.lines])
            == outer.train.lines.tolist()
        )
        assert inner.test.lines.tolist() == outer.test.lines.tolist()


def test_optimizers_share_rows_points_and_seeds_and_retrains_have_fresh_seeds():
    _, entries = planned("optimizer=rmsprop,adam", "optimizer.search.lr=[1e-3,0.1]")

    def shared(jobs):
        return [
            (j.dataset.digest, j.spec.seed, dict(j.spec.optimizer.settings)["lr"]) for j in jobs
        ]

    trials = [shared(entry.trials()) for entry in entries]
    retrains = [shared(entry.retrains([0, 1, 2], 3)) for entry in entries]
    assert trials[0] == trials[1] and retrains[0] == retrains[1]
    assert len({seed for _, seed, _ in retrains[0]} - {seed for _, seed, _ in trials[0]}) == 9


@pytest.mark.parametrize(
    ("overrides", "allowance"),
    [((), 40), (("train.max_gradients=90",), 90), (("train.batch_size=12",), 3 * 40)],
)
def test_a_rule_with_dear_steps_gets_no_more_gradients(overrides, allowance):
    _, entries = planned("optimizer=adam,sam", "optimizer.lr=0.001", *overrides)
    spent = [alone(entry.trials()[0]).metrics["gradient_evaluations"] for entry in entries]
    assert spent == [allowance, allowance]


def test_the_error_is_that_of_each_folds_best_trial_trained_again(compared):
    [each, _], verdict = compared
    entry = each.entry
    judged = [(job.dataset.inner_validation, alone(job).model) for job in entry.trials()]
    errors = [root_mean_squared_error(rows.measured, m.predict(rows.x)) for rows, m in judged]
    validation = np.reshape(errors, (3, 4))
    errors = [alone(job).metrics["test_rmse"] for job in entry.retrains(validation.argmin(1), 3)]
    own = verdict["optimizers"]["rmsprop"]
    assert own["cv_rmse"] == pytest.approx(np.mean(errors))
    assert own["settings"]["lr"] == entry.tried[validation.mean(axis=0).argmin()]["lr"]


def test_costs_are_the_first_crossings_of_the_full_curves(compared):
    evidence, verdict = compared
    reached = np.zeros(3)
    for each in evidence:
        costs = np.zeros((3, 3))
        for index, job in enumerate(each.entry.retrains(each.validation.argmin(1), 3)):
            history = alone(job).history
            below = history["gradients"][history["sse"] <= verdict["target_sse"][index // 3]]
            costs.flat[index] = below[0] if len(below) else math.inf
        medians = [cost if cost < math.inf else None for cost in np.median(costs, axis=1)]
        assert verdict["optimizers"][each.entry.name]["fold_costs"] == medians
        reached += np.isfinite(costs).sum(axis=1)
    assert reached.min() >= 0.75 * 6


def test_a_setting_that_diverged_in_one_fold_is_not_recommended(compared):
    validation = np.array([[1, 5, 4], [1, 5, 4], [np.inf, 5, 4]])
    assert Evidence(compared[0][0].entry, validation, validation, []).recommended == 2


def test_held_out_errors_of_trials_change_only_the_budget_curve(compared):
    evidence, verdict = compared
    flipped = [replace(each, held_out=each.held_out[:, ::-1]) for each in evidence]
    other = to_json(make_verdict(flipped, CompareSpec(**verdict["protocol"]), []))
    for name, own in verdict["optimizers"].items():
        assert {key for key in own if own[key] != other["optimizers"][name][key]} == {
            "expected_rmse"
        }


def test_a_verdict_survives_its_file(compared):
    _, content = compared
    assert to_json(from_json(content)) == content


@pytest.mark.parametrize(
    ("name", "column"), [("replicates", "group=specimen"), ("walks", "time=date")]
)
def test_every_fold_respects_groups_and_time(name, column):
    path = FIXTURES / "cases" / f"{name}.csv"
    _, [entry, _] = planned("optimizer=rmsprop,adam", f"data.train={path}", f"data.{column}")
    values = pd.read_csv(path).iloc[:, 0].to_numpy()
    for inner, outer in entry.folds:
        for splits in (
            (inner.train, inner.validation, inner.inner_validation, inner.test, entry.whole.test),
            (outer.train, outer.validation, outer.test, entry.whole.test),
        ):
            seen = [value for split in splits for value in np.unique(values[split.lines - 2])]
            assert len(seen) == len(set(seen))
            assert name != "walks" or seen == sorted(seen)
