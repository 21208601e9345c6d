"""The statistics, against SciPy, statsmodels, baycomp and brute force."""

from itertools import combinations

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from pipeline import stats
from pipeline.compare.ranking import rank
from pipeline.compare.space import edges, halton, sample
from pipeline.compare.spec import CompareSpec

PROTOCOL = CompareSpec(folds=5, repeats=2, trials=32, seeds=3, inner_validation=0.25, alpha=0.05)
GAPS = np.array([[0.31, -0.12, 0.45, 0.2, 0.08, 0.52, -0.05, 0.27, 0.33, 0.11]])


def normal(*shape, seed=0):
    return np.random.RandomState(seed).randn(*shape)


def test_the_corrected_test_matches_baycomp():
    # baycomp 1.0.3: two_on_single(GAPS[0], zeros, runs=2) gives the mass on each side of zero.
    assert stats.corrected_mean(GAPS, 1 / 4).p / 2 == pytest.approx(0.06016869629047017, rel=1e-9)


def test_without_overlap_it_is_students_test():
    ours, theirs = stats.corrected_mean(GAPS, 0), scipy.stats.ttest_1samp(GAPS[0], 0)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.mean + ours.margin(0.1) == pytest.approx(theirs.confidence_interval(0.9).high)


def test_data_sets_combine_as_in_welchs_test():
    values = normal(2, 10) * [[1], [3]] + 0.5
    ours = stats.corrected_mean(values, 0)
    theirs = scipy.stats.ttest_ind(values[0], -values[1], equal_var=False)
    assert (ours.p, ours.freedom) == pytest.approx((theirs.pvalue, theirs.df))


def test_the_detectable_difference_is_found_four_times_in_five():
    estimate = stats.corrected_mean(GAPS, 1 / 4)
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


@pytest.mark.parametrize("tries", range(1, 8))
def test_expected_error_matches_every_subset_tried_in_turn(tries):
    validation, errors = normal(3, 7), normal(3, 7, seed=1)
    validation[0, :3] = np.inf
    outcomes = [
        fold_errors[min(subset, key=fold_validation.__getitem__)]
        for fold_validation, fold_errors in zip(validation, errors, strict=True)
        for subset in combinations(range(7), tries)
    ]
    assert stats.expected_error(validation, errors, tries) == pytest.approx(np.mean(outcomes))


def test_the_weights_survive_the_largest_budget():
    assert stats.best_of_weights(4096, 2048).sum() == pytest.approx(1)


def test_ranks_and_the_interquartile_mean_match_scipy():
    values = normal(5, 11).round()
    assert stats.ranks(values) == pytest.approx(scipy.stats.rankdata(values, axis=0))
    assert stats.interquartile_mean(values) == pytest.approx(scipy.stats.trim_mean(values, 0.25, 1))


def test_the_stratified_bootstrap_matches_scipy():
    values = normal(3, 10) + np.array([[0], [2], [9]])

    def iqm(*strata, axis):
        return scipy.stats.trim_mean(np.concatenate(strata, axis), 0.25, axis)

    theirs = scipy.stats.bootstrap(list(values), iqm, method="percentile", rng=0)
    assert stats.bootstrap_interval(values, 0.05) == pytest.approx(
        theirs.confidence_interval, abs=0.06
    )


def test_a_miss_costs_infinitely_much():
    costs = np.array([[10, np.inf, np.inf, 0], [40, 5, np.inf, 3]])
    assert stats.cost_ratios(costs).tolist() == [[1, np.inf, np.inf, 1], [4, 1, np.inf, 3]]
    assert stats.upper_median(costs).tolist() == [np.inf, 40]


def ranked(**offsets):
    noise = 0.1 * normal(len(offsets), 1, 10, 3) + normal(1, 1, 10, 1, seed=1)
    errors = 10 + noise + np.reshape(list(offsets.values()), (-1, 1, 1, 1))
    return rank(list(offsets), errors, PROTOCOL)


def test_a_winner_has_to_beat_all_others():
    clear, close = ranked(a=1, b=0, c=1), ranked(a=0.01, b=0, c=1)
    assert (clear.winner, clear.tied) == ("b", [])
    assert (close.winner, set(close.tied)) == (None, {"a", "b"})


def test_holms_correction_can_take_a_win_away():
    # Alone, this gap has p = 0.03; as the smallest of three it needs 0.017.
    gaps = GAPS + 0.1
    a = np.full((1, 10, 1), 5.0)
    errors = np.array([a, a + gaps[..., None], a + gaps[:, ::-1, None]])
    assert rank("ab", errors[:2], PROTOCOL).winner == "a"
    assert rank("abc", errors, PROTOCOL).winner is None


def test_rounding_errors_win_nothing():
    errors = 5 + normal(1, 10, 3)
    assert rank("ab", np.array([errors, errors * (1 + 1e-13)]), PROTOCOL).tied == ["a", "b"]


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
    space, tried = {"lr": (1e-4, 1.0)}, [{"lr": lr} for lr in (1.1e-4, 2e-4, 0.01, 0.1)]
    found = [edges(space, tried, best).get("lr") for best in range(4)]
    assert found == ["low", "low", None, "high"]
    assert edges(space, tried[2:3], 0) == {}
