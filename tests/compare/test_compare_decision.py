"""What must hold of a verdict, whatever the errors and the costs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pipeline.compare.ranking import Race, Units

from pipeline.compare.decision import Decision
from pipeline.compare.overall import tied_groups
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Pair

PROTOCOL = CompareSpec(folds=5, repeats=2, trials=32, seeds=2, inner_validation=0.15, alpha=0.05)
FOLDS = Units.folds(PROTOCOL)
SEEDS = st.integers(0, 10_000)


def runs(seed, noise=0.05, **factors):
    """Values as (folds, seeds), in which some folds are harder for all."""
    random = np.random.default_rng(seed)
    folds = random.normal(0, 0.3, (10, 1))
    return {n: f * np.exp(folds + random.normal(0, noise, (10, 2))) for n, f in factors.items()}


@settings(max_examples=150)
@given(SEEDS, st.floats(1, 1.6), st.integers(1, 20), st.sampled_from([1.05, 1.5, 10, 1e6]))
def test_worse_runs_never_rescue_a_loser(seed, gap, spoilt, factor):
    errors, work = runs(seed, a=1, b=gap, c=1.02), runs(seed + 1, 0.2, a=1, b=gap**3, c=1)
    before = Decision(errors, work, PROTOCOL, FOLDS)
    was_slower = "b" in before.contest_fields()["slower"]
    factors = np.where(np.random.default_rng(seed).permutation(20) < spoilt, factor, 1)
    after = Decision(
        *(v | {"b": v["b"] * factors.reshape(10, 2)} for v in (errors, work)), PROTOCOL, FOLDS
    )
    order = ["equivalent", "undecided", "worse"]
    assert order.index(after.status["b"]) >= order.index(before.status["b"])
    assert not was_slower or "b" in after.contest_fields()["slower"]


@given(SEEDS, st.integers(2, 12))
def test_an_entrant_far_behind_on_every_fold_is_never_tied(seed, entrants):
    errors = runs(seed, **dict.fromkeys(map(str, range(entrants)), 1))
    errors["far"] = errors["0"] * (1.25 + np.random.default_rng(seed).lognormal(0, 3, (10, 2)))
    contest = Decision(errors, errors, PROTOCOL, FOLDS).contest_fields()
    assert "far" not in (*contest["tied"], contest["winner"], contest["recommended"])


@pytest.mark.parametrize(
    ("error", "work", "recommended"), [(1.02, 1 / 4, "b"), (1.02, 0.95, "a"), (1.5, 1 / 4, "a")]
)
def test_speed_decides_only_between_errors_that_are_about_as_low(error, work, recommended):
    decision = Decision(runs(0, 0.01, a=1, b=error), runs(1, a=1, b=work), PROTOCOL, FOLDS)
    assert decision.recommended == recommended


def test_rounding_errors_win_nothing():
    errors = runs(0, 0, a=1, b=1 + 1e-13)
    assert Decision(errors, errors, PROTOCOL, FOLDS).status == {
        "a": "equivalent",
        "b": "equivalent",
    }


@pytest.mark.parametrize(("margin", "status"), [(0.05, "undecided"), (0.3, "equivalent")])
def test_the_margin_says_what_is_equivalent(margin, status):
    errors = runs(0, 0.1, a=1, b=1)
    assert Decision(errors, errors, replace(PROTOCOL, margin=margin), FOLDS).status["b"] == status


@pytest.mark.parametrize("gaps", [[1.3, 1.2, 0.9], [1.08, 1.0801]])
def test_more_folds_do_not_make_up_for_few_tables(gaps):
    ones = np.ones((len(gaps), 1000, 2))
    errors = {"a": ones, "b": np.reshape(gaps, (-1, 1, 1)) * ones}
    assert Decision(errors, errors, PROTOCOL, Units.tables(len(gaps))).status["b"] == "undecided"


@pytest.mark.parametrize("draw", ["normal", "laplace"])
def test_the_interval_across_tables_holds_as_often_as_it_says(draw):
    samples = getattr(np.random.default_rng(0), draw)(0.03, 0.05, (600, 20))
    ratios = [
        Race({"a": gaps, "b": 0 * gaps}, 0, 0, 0.05).ratio_alone("a", "b") for gaps in samples
    ]
    held = np.mean([each.low < np.exp(0.03) < each.high for each in ratios])
    assert 0.92 < held < 0.98


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_tied_groups_are_the_longest_runs_without_a_difference(different):
    names, fields = "abcdefgh", {"difference": 0, "margin": 0, "improvement": 0}
    different = {(names[i], names[j]) for i, j in different if i < j}
    pairs = [Pair(lower=a, higher=b, significant=True, **fields) for a, b in different]
    every = (names[start:end] for start in range(8) for end in range(start + 2, 9))
    tied = [run for run in every if not any(a in run and b in run for a, b in different)]
    longest = [run for run in tied if not any(run in other and run != other for other in tied)]
    assert ["".join(group) for group in tied_groups(names, pairs)] == longest
