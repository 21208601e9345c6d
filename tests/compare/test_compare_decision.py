"""What must hold of a verdict, whatever the errors and the costs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.compare.decision import Decision
from pipeline.compare.spec import CompareSpec

PROTOCOL = CompareSpec(folds=5, repeats=2, trials=32, seeds=2, inner_validation=0.15, alpha=0.05)
SEEDS = st.integers(0, 10_000)


def runs(seed, noise=0.05, **factors):
    """Values as (data sets, folds, seeds), in which some folds are harder for all."""
    random = np.random.default_rng(seed)
    folds = random.normal(0, 0.3, (1, 10, 1))
    return {n: f * np.exp(folds + random.normal(0, noise, (1, 10, 2))) for n, f in factors.items()}


@settings(max_examples=150)
@given(SEEDS, st.floats(1, 1.6), st.integers(1, 20), st.sampled_from([1.05, 1.5, 10, 1e6]))
def test_worse_runs_never_rescue_a_loser(seed, gap, spoilt, factor):
    errors, work = runs(seed, a=1, b=gap, c=1.02), runs(seed + 1, 0.2, a=1, b=gap**3, c=1)
    before = Decision(errors, work, PROTOCOL)
    was_slower = "b" in before.contest_fields()["slower"]
    factors = np.where(np.random.default_rng(seed).permutation(20) < spoilt, factor, 1)
    after = Decision(
        *(v | {"b": v["b"] * factors.reshape(1, 10, 2)} for v in (errors, work)), PROTOCOL
    )
    order = ["equivalent", "undecided", "worse"]
    assert order.index(after.status["b"]) >= order.index(before.status["b"])
    assert not was_slower or "b" in after.contest_fields()["slower"]


@given(SEEDS, st.integers(2, 12))
def test_an_entrant_far_behind_on_every_fold_is_never_tied(seed, entrants):
    errors = runs(seed, **dict.fromkeys(map(str, range(entrants)), 1))
    errors["far"] = errors["0"] * (1.25 + np.random.default_rng(seed).lognormal(0, 3, (1, 10, 2)))
    contest = Decision(errors, errors, PROTOCOL).contest_fields()
    assert "far" not in (*contest["tied"], contest["winner"], contest["recommended"])


@pytest.mark.parametrize(
    ("error", "work", "recommended"), [(1.02, 1 / 4, "b"), (1.02, 0.95, "a"), (1.5, 1 / 4, "a")]
)
def test_speed_decides_only_between_errors_that_are_about_as_low(error, work, recommended):
    decision = Decision(runs(0, 0.01, a=1, b=error), runs(1, a=1, b=work), PROTOCOL)
    assert decision.recommended == recommended


def test_rounding_errors_win_nothing():
    errors = runs(0, 0, a=1, b=1 + 1e-13)
    assert Decision(errors, errors, PROTOCOL).status == {"a": "equivalent", "b": "equivalent"}
