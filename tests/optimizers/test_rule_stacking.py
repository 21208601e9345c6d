"""What holds for every built-in rule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_driver import drive, problem

from pipeline.models import Mlp
from pipeline.optimizers import RULES, Step, check_optimizer

every_rule = pytest.mark.parametrize("name", RULES)


@every_rule
def test_rule_passes_the_public_check(name):
    check_optimizer(name)


@every_rule
@settings(max_examples=6, derandomize=True, database=None, deadline=None)
@given(
    widths=st.lists(st.integers(1, 7), min_size=2, max_size=4).map(tuple),
    dtype=st.sampled_from([np.float32, np.float64]),
    activation=st.sampled_from(["tanh", "relu"]),
    place=st.integers(0, 5),
)
def test_a_run_is_the_same_alone_and_among_diverging_runs(name, widths, dtype, activation, place):
    def run(problems, settings):
        return drive(name, problems, widths, 12, settings, dtype, activation)

    ours, lr = problem(0, widths), RULES[name].defaults["lr"]
    w, x, y = problem(1, widths)
    problems = [(w * scale, x, y) for scale in (1, np.nan, np.inf, 1e18, 1)]
    others = [{"lr": 2 * lr, "momentum": 0.5, "decay": 0.5}, {}, {}, {}, {"lr": 1e30}]
    problems.insert(place, ours)
    others.insert(place, {})
    (alone, alone_spent), (stacked, spent) = run([ours], [{}]), run(problems, others)
    assert stacked.dtype == dtype
    assert np.isfinite(alone).all()
    np.testing.assert_array_equal(stacked[:, place], alone[:, 0])
    np.testing.assert_array_equal(spent[:, place], alone_spent[:, 0])


@every_rule
def test_float32_follows_float64(name):
    widths = (3, 4, 3)
    steps = 3 if RULES[name].limit("full_batch") else 12
    single, double = (drive(name, [problem(0, widths)], widths, steps, dtype=t)[0] for t in "fd")
    moved = np.abs(double[-1] - double[0]).max()
    assert np.abs(single[-1] - double[-1]).max() < 0.01 * moved + 2e-6


@every_rule
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_gradient_of_zero_leaves_the_weights_at_rest(name, dtype):
    widths = (2, 3, 1)
    w, x, y = problem(0, widths)
    weights, _ = drive(name, [(0 * w, x, 0 * y)], widths, 12, dtype=dtype)
    assert not weights.any()


@pytest.mark.parametrize("name", [name for name in RULES if not RULES[name].limit("full_batch")])
def test_a_step_costs_its_gradients(name):
    _, spent = drive(name, [problem(0, (2, 3, 1))], (2, 3, 1), 12)
    assert spent[:, 0].tolist() == [t * (2 if name == "sam" else 1) for t in range(13)]


def test_radam_rectifies_beyond_the_steps_it_computes_ahead(monkeypatch):
    def run():
        return drive("radam", [problem(0, (2, 3, 1))], (2, 3, 1), 40)[0]

    ahead = run()
    monkeypatch.setattr("pipeline.optimizers.rules.adam.STEPS_AHEAD", 1)
    np.testing.assert_allclose(ahead, run(), rtol=1e-12)


def test_a_schedule_scales_the_steps_of_rprop():
    class Slope:
        gradient = staticmethod(lambda w, only: np.ones_like(w))

    rule, w = RULES["rprop"], np.zeros((1, 2))
    step, knobs, changes = Step(Slope(), Mlp((1, 1)).layout, w), rule.bind([{}], float), []
    for step.t, factor in enumerate([1, 1, 0.5], start=1):
        changes.append(-rule.function(w, step, **knobs | {"lr": factor * knobs["lr"]})[0, 0])
    assert changes == pytest.approx([0.01, 0.012, 0.0072])
