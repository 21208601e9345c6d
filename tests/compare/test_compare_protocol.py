"""The protocol's fairness, checked on the jobs that it trains."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

from pipeline.compare.cache import CachedRunner
from pipeline.compare.judging import DataSetJudge
from pipeline.compare.overall import make_verdict
from pipeline.compare.plan import make_plan, with_validation
from pipeline.compare.protocol import cross_validate
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Verdict
from pipeline.config import Reader
from pipeline.config.contest import read_lineup
from pipeline.sweep import Console, EngineSpec, Runner, load_sources
from pipeline.tables import Loader
from pipeline.training import member_jobs, run_stack
from support import FIXTURES, ROOT

SMALL = ("train.epochs=80", "compare.trials=6", "compare.folds=3", "compare.repeats=1")
SMALL += ("compare.seeds=2",)
CASES = FIXTURES / "cases"


def planned(*overrides, base=SMALL):
    lineup = read_lineup(Reader([*base, *overrides]))
    specs = [with_validation(spec, lineup.request.compare) for spec in lineup.request.runs]
    return make_plan(lineup.field, lineup.request.compare, load_sources(specs, Loader(), Console()))


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    def compare(*overrides):
        plan = planned(*overrides)
        with Runner(EngineSpec("local", workers=1), Console()) as runner:
            trainer = CachedRunner(runner, tmp_path_factory.mktemp("cache") / "db", True)
            evidence = cross_validate(plan, trainer)
            return *evidence.values(), make_verdict(evidence, plan).to_json()

    return compare


@pytest.fixture(scope="module")
def compared(compare):
    return compare("optimizer=rmsprop,adam")


def alone(job):
    return run_stack([job])[0]


def test_each_row_is_held_out_once_and_scaling_is_fitted_inside_each_fold():
    entry = planned("optimizer=rmsprop,adam").entries[0]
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
    entry = planned("optimizer=rmsprop,adam", f"data.train={path}", f"data.{key}").entries[0]
    values = pd.read_csv(path).iloc[:, 0].to_numpy()
    for fold in entry.folds:
        splits = fold.train, fold.validation, fold.test, entry.whole.test
        seen = [value for split in splits for value in np.unique(values[split.lines - 2])]
        assert len(seen) == len(set(seen))
        assert name != "walks" or seen == sorted(seen)


def test_entrants_share_rows_and_seeds_and_are_scored_on_fresh_seeds(compared):
    first, second = compared[0].entrants.values()
    for other in (second, compared[0].reference):
        assert [(j.dataset, j.spec.seed) for j in first.jobs] == [
            (j.dataset, j.spec.seed) for j in other.jobs
        ]
    assert len({j.spec.seed for j in first.jobs} - {t.job.spec.seed for t in first.trials}) == 6


@pytest.mark.parametrize(
    ("overrides", "allowance"),
    [((), 80), (("train.max_gradients=90",), 90), (("train.batch_size=16",), 3 * 80)],
)
def test_a_rule_with_costly_steps_gets_no_more_gradients(overrides, allowance):
    patient = "data.validation=0.2", "train.patience=999"
    entries = planned("optimizer=adam,sam", *patient, *overrides).entries
    runs = [alone(entry.job({"lr": 0.001}, entry.folds[0], 0)) for entry in entries]
    assert [run.metrics["gradient_evaluations"] for run in runs] == [allowance, allowance]


def test_every_number_is_that_of_the_one_setting_that_is_advised(compared):
    evidence, verdict = compared
    own, jobs = verdict["optimizers"]["rmsprop"], evidence.entrants["rmsprop"].jobs
    assert all(dict(job.spec.optimizer.settings) == own["settings"] for job in jobs)
    runs = list(map(alone, jobs))
    errors = [
        root_mean_squared_error(job.dataset.test.measured, run.predicted)
        for job, run in zip(jobs, runs, strict=True)
    ]
    assert own["cv_rmse"] == pytest.approx(np.mean(errors))
    assert all(run.metrics["val_sse"] <= run.history["val_sse"].min() for run in runs)
    crossings = [
        next(iter(run.history["gradients"][run.history["sse"] <= target]), math.inf)
        for run, target in zip(runs, np.repeat(verdict["target_sse"], 2), strict=True)
    ]
    assert own["cost"] == pytest.approx(sorted(crossings)[3], abs=2)


def test_the_target_is_the_training_error_of_untuned_adam_when_it_settled(compare):
    evidence, verdict = compare("optimizer=sgd,rmsprop", "data=concrete", "model.l2=0")
    errors = []
    for job in evidence.reference.jobs:
        assert dict(job.spec.optimizer.settings)["lr"] == 0.001
        validation = np.sqrt(alone(job).history["val_sse"])
        settled = int(np.argmax(validation <= 1.05 * validation.min()))
        train = replace(job.spec.train, epochs=settled, max_gradients=None, patience=None)
        model = alone(job._replace(spec=replace(job.spec, train=train))).model
        rows = job.dataset.train
        errors.append(root_mean_squared_error(rows.measured, model.predict(rows.x)))
    assert verdict["target_rmse"] == pytest.approx(np.median(errors), rel=0.02)
    assert verdict["speed_matters"]


def test_a_target_that_falls_at_once_makes_speed_irrelevant(compare):
    _, verdict = compare("optimizer=rmsprop,adam", "compare.target=1e6")
    assert verdict["target_rmse"] == 1e6 and not verdict["speed_matters"] and not verdict["slower"]


def test_baselines_are_fitted_on_the_same_folds(compared):
    evidence, verdict = compared
    errors = [
        root_mean_squared_error(
            f.test.measured, Ridge().fit(f.train.x, f.train.measured).predict(f.test.x)
        )
        for f in evidence.reference.entry.folds
    ]
    assert verdict["baselines"]["ridge"] == pytest.approx(np.mean(errors), rel=0.1)
    assert verdict["baselines"]["gradient_boosting"] < 0.8 * verdict["baselines"]["mean"]


def test_baselines_get_the_logarithm_that_the_network_gets(compare):
    table = f"data.train={CASES / 'loglinear.csv'}"
    _, verdict = compare("optimizer=rmsprop,adam", table, "data.transform=log")
    assert verdict["advice"]["simpler"] == "ridge"


def test_a_linear_model_must_be_as_good_as_the_average_on_offer(compare):
    evidence, verdict = compare("optimizer=adam,sgd", "data=diabetes", "model.hidden=8")
    scored, errors = evidence.entrants[verdict["recommended"]], []
    for job, source in zip(scored.jobs[::2], scored.entry.fold_sources, strict=True):
        predicted = np.mean([alone(each).predicted for each in member_jobs(job.spec, source)], 0)
        errors.append(root_mean_squared_error(job.dataset.test.measured, predicted))
    ratio = np.mean(errors) / verdict["baselines"]["ridge"]
    assert verdict["average_over_linear"] == pytest.approx(ratio)
    assert ratio > 0.98 and verdict["advice"]["simpler"] == "ridge"


def test_the_target_takes_training_under_a_logarithm(compare):
    table = f"data.train={CASES / 'longtail.csv'}"
    _, verdict = compare("optimizer=rmsprop,adam", table, "data.transform=log", "compare.trials=0")
    assert verdict["untuned_adam"]["cost"] > 10


def test_a_class_that_training_lacks_wins_nothing_for_the_network(compare):
    table = f"data.train={CASES / 'noise_lateclass.csv'}", "data.time=date"
    _, verdict = compare("optimizer=rmsprop,adam", *table, "train.epochs=10", "compare.trials=2")
    assert verdict["unseen_classes"] and verdict["advice"]["simpler"]


def test_the_linear_baseline_for_classes_is_a_good_one(compare):
    _, verdict = compare("optimizer=sgd,adam", "data=breast_cancer", "compare.trials=0")
    [linear] = (error for name, error in verdict["baselines"].items() if "logistic" in name)
    assert linear < 0.1


@pytest.mark.parametrize("others", ["sgd", "lbfgs,lion,rprop"])
def test_who_else_enters_changes_no_entrants_own_numbers(compare, compared, others):
    _, verdict = compare(f"optimizer={others},adam")
    tested = {"status", "bound", "error_ratio", "work_ratio"}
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
    assert Verdict.from_json(content).to_json() == content


def test_a_default_moves_only_where_that_gains(compare, tmp_path):
    rule = (
        "def odd(w, step, *, lr=0.01, pull=3.0, idle=0.5):\n"
        "    return w - lr * (step.grad(w) + pull * w)\n"
    )
    (path := tmp_path / "odd.py").write_text(rule)
    ranges = "optimizer.search.pull.linear=[0,3]", "optimizer.search.idle.choices=[0.1,0.2,0.5]"
    table = "data=concrete", "model.hidden=8", "train.epochs=20", "compare.trials=16"
    table += ("compare.repeats=2",)
    _, verdict = compare(f"optimizer=adam,{path.as_posix()}", *ranges, *table)
    own = verdict["optimizers"]["odd"]
    assert own["settings"]["pull"] < 1 and own["settings"]["idle"] == 0.5
    assert own["changed"] == ["lr", "pull"]


def test_forward_folds_have_their_own_overlap(compare):
    overrides = "optimizer=sgd,adam", f"data.train={CASES / 'walks.csv'}", "compare.trials=0"
    evidence, _ = compare(*overrides, "data.time=date", "train.epochs=3", "compare.folds=5")
    shares = [
        len(f.test) / (len(f.train) + len(f.validation)) for f in evidence.reference.entry.folds
    ]
    design = DataSetJudge("walks", evidence, CompareSpec()).design
    assert design.for_error.overlap == pytest.approx(np.mean(shares)) and np.mean(shares) < 1 / 5


@pytest.mark.parametrize(
    ("overrides", "size"),
    [
        (["data=soil"], (5, 2, 16, 5)),
        (["data=concrete"], (5, 2, 16, 1)),
        (["data=concrete", "model.hidden=[512,512]"], (5, 1, 8, 1)),
        (["data=concrete", "model.hidden=[512,512]", "compare.repeats=3"], (5, 3, 8, 1)),
        (["data=concrete", "model.hidden=[3000,3000]"], (3, 1, 4, 1)),
    ],
)
def test_the_protocol_fits_the_counted_cost_of_the_network(overrides, size):
    plan = planned("optimizer=adam,sgd", *overrides, base=())
    protocol = plan.protocol
    assert (protocol.folds, protocol.repeats, protocol.trials, protocol.seeds) == size
    assert {entry.entrant.trials for entry in plan.entries} == {protocol.trials}
