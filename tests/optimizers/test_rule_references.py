"""Every rule against values frozen from another library (see make_reference.py)."""

import json
from pathlib import Path

import numpy as np
import pytest
from reference_problem import START, STEPS, WIDTHS, gradient, lr_factor

from pipeline.models import Mlp
from pipeline.optimizers import RULES, Step

CASES = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))["cases"]


class Regression:
    def __init__(self, l2):
        self.l2, self.t = l2, 0

    def gradient(self, w, only=None):
        return gradient(w[0], self.t) + self.l2 * w


def moved(name, settings, scheduled):
    rule, w = RULES[name], START[None]
    objective = Regression(
        0 if "weight_decay" in rule.parameters else settings.get("weight_decay", 0)
    )
    step, knobs = Step(objective, Mlp(WIDTHS).layout, w), rule.bind([settings], float)
    for t in range(1, STEPS + 1):
        step.t = objective.t = t
        w = rule.function(w, step, **knobs | {"lr": knobs["lr"] * lr_factor(t, scheduled)})
    return w[0] - START


@pytest.mark.parametrize("name", CASES)
def test_rule_matches_its_reference(name):
    case = CASES[name]
    ours = moved(name.partition("/")[0], case["settings"], case["scheduled"])
    # Relative to the distance moved, so that a small lr cannot hide a mistake.
    tolerance = 1e-9 * min(1, np.abs(case["moved"]).max())
    np.testing.assert_allclose(ours, case["moved"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", sorted(RULES.keys() - {"levenberg_marquardt", "lbfgs"}))
def test_references_cover_the_defaults_and_change_every_setting(name):
    rule = RULES[name]
    changed = {
        setting
        for key, case in CASES.items()
        for setting, value in case["settings"].items()
        if key.startswith(f"{name}/") and value != rule.defaults[setting]
    }
    assert f"{name}/default" in CASES
    assert changed >= rule.parameters.keys() - {"keep_lookahead"}


def test_nadam_that_keeps_its_lookahead_is_adam_at_twice_the_rate():
    # Its gradient at step t + 1 is taken where Adam at twice the rate stands after step t.
    def visited(name, settings):
        points, rule, w = [], RULES[name], START[None]
        objective = Regression(0)
        objective.gradient = lambda w, only: points.append(w) or gradient(w[0], len(points))[None]
        step, knobs = Step(objective, Mlp(WIDTHS).layout, w), rule.bind([settings], float)
        for step.t in range(1, STEPS + 1):
            w = rule.function(w, step, **knobs)
        return points

    np.testing.assert_allclose(
        visited("nadam", {"keep_lookahead": True}),
        visited("adam", {"lr": 0.002, "eps": 1e-6}),
        rtol=0,
        atol=1e-13,
    )
