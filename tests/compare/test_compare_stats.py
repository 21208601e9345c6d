"""The statistics, against SciPy, statsmodels, baycomp and brute force."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from pipeline import stats
from pipeline.compare.space import edges, halton, sample

GAPS = np.array([[0.31, -0.12, 0.45, 0.2, 0.08, 0.52, -0.05, 0.27, 0.33, 0.11]])


def normal(*shape, seed=0):
    return np.random.RandomState(seed).randn(*shape)


def test_the_corrected_test_matches_baycomp():
    # baycomp 1.0.3: two_on_single(GAPS[0], zeros, runs=2) gives the mass on each side of zero.
    assert stats.corrected_mean(GAPS[0], 1 / 4).p / 2 == pytest.approx(
        0.06016869629047017, rel=1e-9
    )


def test_without_overlap_it_is_students_test():
    ours, theirs = stats.corrected_mean(GAPS[0], 0), scipy.stats.ttest_1samp(GAPS[0], 0)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.mean + ours.margin(0.1) == pytest.approx(theirs.confidence_interval(0.9).high)


def test_the_detectable_difference_is_found_four_times_in_five():
    estimate = stats.corrected_mean(GAPS[0], 1 / 4)
    shift = estimate.detectable(0.05 / 3) / estimate.error
    power = scipy.stats.nct.sf(scipy.stats.t.isf(0.025 / 3, 9), 9, shift)
    assert power == pytest.approx(0.8, abs=0.02)


def test_holm_matches_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p = np.array([0.04, 0.001, 0.3, 0.012, 0.012, 0.9, 0.011, 0.0])
    assert stats.holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_improvement_is_mann_whitney_within_folds():
    these, those = normal(6, 4).round(), normal(6, 4, seed=1).round()
    wins = scipy.stats.mannwhitneyu(those, these, axis=1).statistic
    assert stats.improvement(these, those) == pytest.approx(wins.mean() / 16)


def test_ranks_and_the_interquartile_mean_match_scipy():
    values = normal(5, 11).round()
    assert stats.ranks(values) == pytest.approx(scipy.stats.rankdata(values, axis=0))
    assert stats.interquartile_mean(values) == pytest.approx(scipy.stats.trim_mean(values, 0.25, 1))


def test_the_bootstrap_of_tables_matches_scipy():
    values = 0.2 * normal(20, 5) + normal(20, 1, seed=1)

    def iqm(tables):
        return scipy.stats.trim_mean(values[tables].ravel(), 0.25)

    theirs = scipy.stats.bootstrap(
        [np.arange(20)], iqm, method="percentile", n_resamples=2000, rng=0
    )
    assert stats.bootstrap_interval(values, 0.05) == pytest.approx(
        theirs.confidence_interval, abs=0.06
    )


def test_a_miss_costs_infinitely_much():
    costs = np.array([[10, np.inf, np.inf, 0], [40, 5, np.inf, 3]])
    assert stats.cost_ratios(costs).tolist() == [[1, np.inf, np.inf, 1], [4, 1, np.inf, 3]]
    assert stats.upper_median(costs).tolist() == [np.inf, 40]


def test_without_outliers_or_luck_the_least_mean_is_students_bound():
    even = np.tile([1.0, 1.1], 5) + np.arange(10) / 1000
    theirs = scipy.stats.ttest_1samp(even, 0, alternative="greater").confidence_interval(0.95).low
    assert stats.least_mean(even, 0, 0, 0.05) == pytest.approx(theirs, rel=1e-3)


def test_halton_matches_scipy():
    assert halton(100, 6) == pytest.approx(scipy.stats.qmc.Halton(6, scramble=False).random(100))


def test_trials_are_even_in_log_lr_and_in_log_distance_from_one():
    trials = sample({"decay": (0.9, 0.99999), "lr": (1e-4, 1.0)}, 144, seed=3)
    for logs, ends in (
        (np.log10([trial["lr"] for trial in trials]), (-4, 0)),
        (np.log10([1 - trial["decay"] for trial in trials]), (-5, -1)),
    ):
        assert np.histogram(logs, 4, ends)[0] == pytest.approx([36] * 4, abs=2)


@given(st.floats(1e-9, 0.9), st.floats(1e-6, 0.09), st.integers(1, 9), st.integers(0, 2**32 - 1))
def test_trials_stay_in_range_and_a_larger_budget_keeps_them(low, width, trials, seed):
    space = dict.fromkeys(["lr", "momentum"], (low, low + width))
    few, many = sample(space, trials, seed), sample(space, trials + 5, seed)
    assert few == many[:trials]
    assert all(low <= value <= low + width for trial in many for value in trial.values())


def test_edges():
    found = [edges({"lr": (1e-4, 1.0)}, {"lr": lr}).get("lr") for lr in (2e-4, 0.01, 0.5)]
    assert found == ["low", None, "high"]
