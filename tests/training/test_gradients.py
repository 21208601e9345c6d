"""Derivatives against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pipeline.network import Layout, Loss, Network, stack_inputs, stack_targets

ROWS, STEP = 9, 1e-6


def problem(activation, hidden, outputs, output):
    rng = np.random.default_rng(0)
    network = Network(Layout((3, *hidden, outputs)), activation, output)
    x = stack_inputs(list(rng.normal(size=(2, ROWS, 3))), float)
    y = stack_targets(list(rng.normal(size=(2, ROWS, outputs))), float)
    return network, rng.normal(0, 0.7, (2, network.layout.size)), x, y


def differences(function, w):
    steps = STEP * np.eye(w.shape[1])
    return np.stack([(function(w + h) - function(w - h)) / (2 * STEP) for h in steps], axis=-1)


@pytest.mark.parametrize("activation", ["tanh", "relu", "gelu", "sigmoid"])
@pytest.mark.parametrize("hidden", [(), (1,), (4,), (4, 3), (3, 1, 4)])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("output", "mean"), [("tanh", False), ("linear", True)])
def test_gradient(activation, hidden, outputs, output, mean):
    network, w, x, y = problem(activation, hidden, outputs, output)
    loss = Loss(network, x, y, mean, l2=np.array([[0.1], [0.3]]))
    assert_allclose(loss.gradient(w), differences(loss.loss, w)[:, 0], atol=1e-7)


@pytest.mark.parametrize("hidden", [(4,), (4, 3)])
@pytest.mark.parametrize("outputs", [1, 2])
def test_gauss_newton(hidden, outputs):
    network, w, x, _ = problem("tanh", hidden, outputs, "tanh")
    network.chunk_rows = 4
    jacobian = differences(lambda at: network.predict(at, x).reshape(2, -1), w)
    assert_allclose(network.gauss_newton(w, x), jacobian.mT @ jacobian, atol=1e-7)


def test_chunks_add_up_to_the_whole():
    network, w, x, y = problem("gelu", (4,), 2, "linear")
    whole = network.evaluate(w, x, y, gradient=True)
    network.chunk_rows = 4
    for parts, expected in zip(network.evaluate(w, x, y, gradient=True), whole, strict=True):
        assert_allclose(parts, expected)
