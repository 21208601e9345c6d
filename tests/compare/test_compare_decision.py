"""What must hold of a verdict, whatever the errors and the costs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import stats
from pipeline.compare.decision import Decision, Design, Runs
from pipeline.compare.overall import tied_groups
from pipeline.compare.spec import CompareSpec
from pipeline.compare.tuning import RateChoice
from pipeline.compare.verdict import Pair

PROTOCOL = CompareSpec()
FOLDS = Design.folds(overlap=1 / 4)
SEEDS = st.integers(0, 10_000)


def values(seed, noise=0.05, **factors):
    """As (folds, seeds). Some folds are harder for all."""
    random = np.random.default_rng(seed)
    folds = random.normal(0, 0.3, (10, 1))
    return {n: f * np.exp(folds + random.normal(0, noise, (10, 2))) for n, f in factors.items()}


def decide(errors, work, protocol=PROTOCOL, design=FOLDS, **changes):
    """The entrant `untuned` is the reference, and each other's optimizer has its name."""
    runs = {n: Runs(errors[n], work[n], work[n], n, **changes.get(n, {})) for n in errors}
    return Decision(runs, runs.pop("untuned"), protocol, design)


@settings(max_examples=100)
@given(SEEDS, st.floats(1, 1.6), st.integers(1, 20), st.sampled_from([1.05, 1.5, 10, 1e6]))
def test_worse_runs_never_rescue_a_loser(seed, gap, spoilt, factor):
    errors = values(seed, a=1, b=gap, c=1.02, untuned=1.1)
    work = values(seed + 1, 0.2, a=1, b=gap**3, c=1, untuned=2)
    factors = np.where(np.random.default_rng(seed).permutation(20) < spoilt, factor, 1)
    before = decide(errors, work)
    after = decide(*(v | {"b": v["b"] * factors.reshape(10, 2)} for v in (errors, work)))
    order = ["equivalent", "undecided", "worse"]
    assert order.index(after.status["b"]) >= order.index(before.status["b"])
    assert after.on_speed.is_behind("b") >= before.on_speed.is_behind("b")


@pytest.mark.parametrize("spread", [0.02, 0.1, 1])
@pytest.mark.parametrize(
    ("units", "overlap"), [(2, 0), (3, 0), (4, 0), (20, 0), (5, 1 / 4), (10, 1 / 4)]
)
def test_equals_are_told_apart_in_at_most_one_draw_of_twenty(units, overlap, spread):
    """Folds share a part of their noise, as Nadeau and Bengio assume."""
    random, draws = np.random.default_rng(units), 500
    design = Design.folds(overlap) if overlap else Design.tables(units)
    found = 0
    for _ in range(draws):
        shared = np.sqrt(overlap) * random.normal(size=(3, 1))
        a, b, untuned = spread * (random.normal(size=(3, units)) + shared)
        race = stats.Race({"a": a, "b": b}, 0.05, design.for_error, untuned)
        found += race.is_behind(race.order[1])
    assert found / draws <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / draws)


def test_close_rivals_are_told_apart_although_tuning_gains_unevenly():
    random = np.random.default_rng(0)
    logs = {
        name: gap + random.normal(0, 0.01, 8)
        for name, gap in zip("abcd", (0, 0, 0, 0.1), strict=True)
    }
    race = stats.Race(logs, 0.05, Design.tables(8).for_error, random.exponential(1, 8))
    assert [name for name in logs if race.is_behind(name)] == ["d"]


@given(SEEDS, st.integers(2, 12))
def test_an_entrant_far_behind_on_every_fold_is_never_tied(seed, entrants):
    errors = values(seed, untuned=1, **dict.fromkeys(map(str, range(entrants)), 1))
    errors["far"] = errors["0"] * (1.4 + np.random.default_rng(seed).lognormal(0, 3, (10, 2)))
    contest = decide(errors, errors).contest()
    assert "far" not in (*contest.tied, contest.winner, contest.recommended)


@pytest.mark.parametrize(
    ("error", "work", "recommended", "reason"),
    [
        (1.02, 1 / 4, "lion", "quicker"),
        (1.5, 1 / 4, "adam", "lower"),
        (0.7, 4, "lion", "lower"),
        (1.01, 0.95, "adam", "any"),
        (0.99, 0.95, "adam", "any"),  # A small lead on both counts moves nothing.
    ],
)
def test_only_a_clear_difference_moves_the_advice(error, work, recommended, reason):
    errors = values(0, 0.02, lion=error, adam=1, untuned=1.1)
    decision = decide(errors, values(1, lion=work, adam=1, untuned=2))
    assert (decision.recommended, decision.advice.reason) == (recommended, reason)


def test_an_entrant_is_not_called_slower_for_a_rate_that_luck_chose():
    errors, work = values(0, a=1, b=1, untuned=1), values(1, a=1, b=3, untuned=2)
    assert decide(errors, work).contest().slower == ["b"]
    assert decide(errors, work, b={"leeway": np.log(3)}).contest().slower == []


def test_rounding_errors_win_nothing():
    errors = values(0, 0, a=1, b=1 + 1e-13, untuned=2)
    assert "worse" not in decide(errors, errors).status.values()


@pytest.mark.parametrize(("margin", "status"), [(0.05, "undecided"), (0.4, "equivalent")])
def test_the_margin_says_what_is_equivalent(margin, status):
    errors = values(0, 0.1, a=1, b=1, untuned=1)
    assert decide(errors, errors, replace(PROTOCOL, margin=margin)).status["b"] == status


@pytest.mark.parametrize("gaps", [[1.3, 1.2, 0.9], [1.08, 1.0801]])
def test_more_folds_do_not_make_up_for_few_tables(gaps):
    ones = np.ones((len(gaps), 1000, 2))
    errors = {"a": ones, "b": np.reshape(gaps, (-1, 1, 1)) * ones, "untuned": ones}
    assert decide(errors, errors, design=Design.tables(len(gaps))).status["b"] == "undecided"


@pytest.mark.parametrize("draw", ["normal", "laplace"])
def test_the_interval_across_tables_holds_as_often_as_it_says(draw):
    samples = getattr(np.random.default_rng(0), draw)(0.03, 0.05, (600, 20))
    units = Design.tables(20).for_error
    ratios = [stats.ratio_alone(gaps, 0 * gaps, units, 0.05) for gaps in samples]
    assert 0.92 < np.mean([each.low < np.exp(0.03) < each.high for each in ratios]) < 0.98


@pytest.mark.parametrize(
    ("errors", "rung"),
    [([1.0, 1.0, 1.0, 1.0], 2), ([1.0, 1.0, 1.3, 1.6], 1), ([1.5, 1.4, 1.3, 1.0], 3)],
)
def test_of_the_rates_that_are_as_good_on_error_the_quickest_is_taken(errors, rung):
    by_fold = np.array([1.0, 2.0, 3.0])
    choice = RateChoice(range(4), np.outer(errors, by_fold), np.outer([8, 4, 2, 3], by_fold))
    assert choice.rung == rung and not choice.is_in_doubt


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_tied_groups_are_the_longest_runs_without_a_difference(different):
    names = "abcdefgh"
    fields = {"difference": 0, "margin": 0, "improvement": 0, "ratio": stats.SAME}
    different = {(names[i], names[j]) for i, j in different if i < j}
    pairs = [Pair(lower=a, higher=b, significant=True, **fields) for a, b in different]
    every = (names[start:end] for start in range(8) for end in range(start + 2, 9))
    tied = [run for run in every if not any(a in run and b in run for a, b in different)]
    longest = [run for run in tied if not any(run in other and run != other for other in tied)]
    assert ["".join(group) for group in tied_groups(names, pairs)] == longest
