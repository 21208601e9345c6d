import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_runs import document, make_run, offered, results
from scipy import stats as scipy_stats

from pipeline import report, stats
from pipeline.analysis import analyse
from pipeline.errors import PipelineError


def finding(runs):
    [section] = document(runs).sections
    return " ".join(section.finding)


def cautions(runs):
    [section] = document(runs).sections
    return " ".join(section.cautions)


def seeds(optimizer, errors, **more):
    return [make_run(optimizer, seed, rmse=error, **more) for seed, error in enumerate(errors)]


@pytest.mark.parametrize("size", [2, 3, 4, 5, 20, 201])
def test_statistics_match_scipy(size):
    values = np.random.default_rng(size).normal(0.3, 1, size)
    expected = scipy_stats.ttest_1samp(values, 0)
    low, high = expected.confidence_interval()
    assert stats.estimate_mean(values).margin(0.05) == pytest.approx((high - low) / 2, rel=1e-9)


def test_choice_is_on_training_sse_without_validation_rows():
    fits, tests_well = make_run(lr=0.1, sse=1, rmse=25), make_run(lr=0.01, sse=2, rmse=5)
    [run], how = offered([tests_well, fits])
    assert run is fits
    assert "fits the training rows most closely" in how
    assert "(lr=0.1) fits the training rows most closely" in finding([tests_well, fits])


def test_nothing_is_called_best_or_chosen_without_validation_rows():
    def words(**more):
        grid = [(name, lr, seed) for name in "ab" for lr in (1, 2, 3) for seed in (0, 1)]
        runs = [make_run(name, seed, lr=lr, sse=lr, rmse=9 - lr, **more) for name, lr, seed in grid]
        return report.render_text(document(runs))

    assert "best" not in words() and "chosen" not in words()
    assert "chosen" in words(val=1.0) and "best on test" not in words(val=1.0)


def test_the_terminal_keeps_a_number_with_its_per_cent_sign():
    page = document([make_run()])
    sections = [replace(page.sections[0], finding=["x" * length + " 6 %"]) for length in range(110)]
    text = report.render_text(replace(page, sections=sections))
    assert text.count("6 %") == len(sections)


def test_choice_is_on_validation_error_where_there_is_one():
    runs = [make_run(lr=0.1, sse=1, rmse=5, val=9.0), make_run(lr=0.01, sse=2, rmse=25, val=8.0)]
    [run], how = offered(runs)
    assert run is runs[1]
    assert "validation RMSE" in how


def test_the_model_has_every_seed_of_the_first_setting_and_not_the_luckiest_run():
    lucky = [make_run(seed=seed, lr=0.1, sse=sse) for seed, sse in enumerate([0.1, 9])]
    steady = [make_run(seed=seed, lr=0.01, sse=sse) for seed, sse in enumerate([2, 1])]
    assert offered(lucky + steady)[0] == steady


@settings(derandomize=True, database=None, max_examples=25, deadline=None)
@given(st.lists(st.floats(1, 99), min_size=12, max_size=12), st.integers(0, 99))
def test_neither_test_errors_nor_order_change_a_choice(errors, order):
    grid = [(name, lr, seed) for name in "ab" for lr in (1, 2, 3) for seed in (0, 1)]
    runs = [
        make_run(name, seed, lr=lr, sse=1 + abs(lr - 2) + seed + (name == "a"), rmse=error)
        for (name, lr, seed), error in zip(grid, errors, strict=True)
    ]
    random.Random(order).shuffle(runs)
    analysis = analyse(runs)
    best = [(s.optimizer, s.params["optimizer.lr"]) for s in analysis.groups[0].best]
    assert best == [("b", "2"), ("a", "2")]
    assert [run.name for run in offered(runs)[0]] == ["b 0", "b 1"]


def test_a_setting_that_diverges_ranks_below_a_worse_one_that_does_not():
    risky = [make_run(seed=seed, lr=1, sse=0.1, diverged=seed == 0) for seed in range(5)]
    safe = [make_run(seed=seed, lr=0.1, sse=3) for seed in range(5)]
    assert offered(risky + safe)[0] == safe
    assert offered(risky)[0] == risky[1:]
    assert "1 of 10 runs diverged" in cautions(risky + safe)


def test_no_model_when_all_diverged():
    runs = [make_run(name, diverged=True) for name in "ab"]
    assert "Every run diverged" in finding(runs)
    assert report.candidates(results(runs)) == []


def test_data_sets_are_never_pooled():
    runs = [make_run(seed=n, data_hash=name, params={"data": name}) for n, name in enumerate("xy")]
    analysis = analyse(runs)
    assert [(part.name, len(part.runs)) for part in analysis.parts] == [("x", 1), ("y", 1)]
    assert "different data sets" in report.why_no_single_model(results(runs))


def test_a_file_that_changed_between_sweeps_is_another_data_set():
    analysis = analyse([make_run(data_hash="old"), make_run(seed=1, data_hash="new")])
    assert [part.name for part in analysis.parts] == ["soil #old", "soil #new"]


def test_sse_does_not_choose_across_scalings_but_validation_error_does():
    def runs(low=None, high=None):
        standard = {"model.scaling": "standard"}
        return [make_run(sse=1, val=high), make_run(sse=20, val=low, params=standard)]

    assert len(analyse(runs()).groups[0].best) == 2
    assert "not comparable" in cautions(runs())
    assert "model.scaling" in report.why_no_single_model(results(runs()))
    assert offered(runs(1.0, 2.0))[0][0].params["model.scaling"] == "standard"


def test_a_repeated_run_counts_once_and_the_latest_stands():
    old, new = make_run(sweep="2026", rmse=5), make_run(sweep="2027", rmse=6)
    assert analyse([new, old, new]).runs == [new]
    assert "Left out: 1 run " in cautions([new, old, new])


def test_one_seed_names_no_winner():
    text = finding([make_run("a", rmse=5), make_run("b", rmse=25)])
    assert "names no winner" in text
    assert "95 %" not in text


def test_a_consistent_gap_is_a_win_on_this_split():
    # The spread over seeds hides the gap from a test that does not pair them.
    text = finding(seeds("a", [10, 15, 20, 25]) + seeds("b", [11, 16.6, 21.9, 27.4]))
    assert "ahead of b" in text
    assert "7.229 to 27.77" in text  # SciPy's t-interval
    assert "this split only" in text


def test_a_winner_must_beat_every_rival():
    runs = seeds("a", [10, 12, 11]) + seeds("b", [12, 10, 11.5]) + seeds("c", [20, 22.1, 21])
    assert "better than b: no winner" in finding(runs)


def test_equal_optimizers_rarely_get_a_winner():
    rng, base = np.random.default_rng(0), {name: seeds(name, [10] * 5) for name in "abc"}

    def noisy(run):
        return replace(run, metrics=run.metrics | {"test_rmse": rng.normal(10)})

    texts = [finding([noisy(run) for own in base.values() for run in own]) for _ in range(200)]
    assert sum("ahead of" in text for text in texts) <= 10


def test_errors_that_overflow_are_named():
    assert "too large" in finding([make_run(rmse=1e200)])


def test_a_fair_sweep_has_no_cautions():
    runs = [
        make_run(name, seed, lr=lr, val=1 + abs(lr - 2.0))
        for name in "ab"
        for lr in (1, 2, 3)
        for seed in (0, 1)
    ]
    assert cautions(runs) == ""


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"lr": 0.1}], "different learning rates (a at 0.01; b at 0.1)"),
        ([{}, {"params": {"model.hidden": 16}}], "grids are unequal (settings: 1 for a and 2"),
        ([{"params": {"model.hidden": 16}}], "different values of model.hidden"),
        ([{"seed": 1}], "different seeds"),
        ([{"rmse": 30}], "does not beat least squares (test RMSE 30.00) with b"),
        ([{"cost": 2}], "An epoch of b takes more gradient evaluations"),
        ([{"measured": [[0.0], [5.0]]}], "MAPE and the relative-error bands are left out"),
        ([{"lr": lr, "sse": 1 / lr} for lr in (2, 9, 10)], "edge of its grid for b (10, the high"),
    ],
)
def test_cautions(changes, expected):
    assert expected in cautions([make_run("a"), *(make_run("b", **each) for each in changes)])


def test_unreachable_targets_matter_only_with_a_tanh_output():
    data = {"unreachable": 2}
    assert "In 2 of 12 test rows" in cautions([make_run(data=data)])
    assert cautions([make_run(data=data, params={"model.output": "linear"})]) == ""


def test_several_targets_are_said_to_be_pooled():
    assert "pools the targets" in cautions([make_run(data={"targets": ["Ti", "Pb"]})])


def test_mixed_versions_are_named():
    other = make_run(seed=1)
    other.tags["version.numpy"] = "2.2.0"
    assert "different versions of numpy" in cautions([make_run(), other])


def test_no_runs():
    with pytest.raises(PipelineError, match="no runs"):
        analyse([])
