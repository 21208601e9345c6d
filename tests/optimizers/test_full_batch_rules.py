"""Levenberg–Marquardt and L-BFGS: SciPy's minimum, and what they do once they are there."""

import numpy as np
import pytest
from rule_driver import drive, problem
from scipy.optimize import least_squares, minimize, rosen, rosen_der

from pipeline.models import Mlp
from pipeline.optimizers import RULES, Step
from pipeline.optimizers.rules.levenberg import _solve

both = pytest.mark.parametrize("name", ["levenberg_marquardt", "lbfgs"])


class Rosenbrock:
    """½·SSE of the residuals 10·(b − a²) and 1 − a, whose only minimum is at (1, 1)."""

    def loss(self, w, only=None):
        return np.array([[rosen(run) / 2] for run in w])

    def gradient(self, w, only=None):
        return np.array([rosen_der(run) / 2 for run in w])

    def curvature(self, w, only):
        jacobians = np.array([[[-20 * a, 10], [-1, 0]] for a, _ in w])
        return jacobians.mT @ jacobians


@both
def test_reaches_scipys_minimum_of_rosenbrocks_valley(name):
    w, rule = np.array([[-1.2, 1], [3, -4], [0, 0]]), RULES[name]
    theirs = [minimize(rosen, run, jac=rosen_der, method="L-BFGS-B", tol=1e-15) for run in w]
    step, knobs = Step(Rosenbrock(), Mlp((1, 1)).layout, w), rule.bind([{}] * 3, float)
    for step.t in range(1, 61):
        w = rule.function(w, step, **knobs)
    np.testing.assert_allclose(w, [result.x for result in theirs], atol=1e-6)


@pytest.mark.parametrize("l2", [None, 0.5])
@both
def test_reaches_scipys_minimum_of_a_linear_network(name, l2):
    widths = (6, 2)
    w, x, y = problem(0, widths, rows=40)
    x = x * np.logspace(-1, 1, 6)

    def residuals(flat):
        layer = flat.reshape(2, 7)
        errors = x @ layer[:, :-1].T + layer[:, -1] - y
        return np.append(errors, np.sqrt(l2 or 0) * flat)

    theirs = least_squares(residuals, w, jac="cs", xtol=1e-14, ftol=1e-14, gtol=1e-14).x
    weights, _ = drive(name, [(w, x, y)], widths, 300, l2=l2)
    np.testing.assert_allclose(weights[-1, 0], theirs, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("widths", "rows"), [((2, 1), 15), ((2, 8, 1), 4)])
@both
def test_a_converged_run_rests_at_a_cost_of_one(name, dtype, widths, rows):
    # The second network can fit its four rows exactly, so its loss falls to rounding noise.
    problems = [problem(seed, widths, rows) for seed in range(8)]
    weights, spent = drive(name, problems, widths, 200, dtype=dtype)
    assert np.isfinite(weights).all()
    assert (weights[150:] == weights[150]).all()
    assert (np.diff(spent[150:], axis=0) == 1).all()


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@both
def test_the_loss_never_rises(name, activation):
    widths, function = (3, 5, 1), {"tanh": np.tanh, "relu": lambda z: z.clip(0)}[activation]
    _, x, y = data = problem(0, widths, rows=40)
    weights, _ = drive(name, [data], widths, 60, [{"lr": 1.9}], activation=activation)
    losses = []
    for w in weights:
        w1, b1, w2, b2 = Mlp(widths).layout.split(w[0])
        hidden = function(x @ w1.T + b1)
        losses.append(np.sum((hidden @ w2.T + b2 - y) ** 2))
    assert (np.diff(losses) < 1e-12).all()
    assert losses[-1] < 0.1 * losses[0]


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@both
def test_a_diverged_neighbour_adds_no_evaluations(name, poison, monkeypatch):
    calls, charge = [], Step._charge
    monkeypatch.setattr(Step, "_charge", lambda *args: calls.append(1) or charge(*args))
    widths = (2, 3, 1)
    w, x, y = problem(0, widths)
    drive(name, [(w, x, y)], widths, 20)
    alone = len(calls)
    drive(name, [(w, x, y), (w * poison, x, y)], widths, 20)
    assert len(calls) == 2 * alone


def test_one_singular_matrix_does_not_stop_the_stack():
    curvature, g = np.array([np.ones((2, 2)), 2 * np.eye(2)]), np.array([[1.0, 2], [4, 6]])
    assert _solve(curvature, g).tolist() == [[1, 2], [2, 3]]


def test_a_jacobian_counts_a_third_of_the_weights_for_each_output():
    # A linear network takes its first trial: one gradient, 3 · 9/3 for J and one loss.
    widths = (2, 3)
    _, spent = drive("levenberg_marquardt", [problem(0, widths)], widths, 1)
    assert spent[1, 0] == 1 + 3 * 3 + 1
