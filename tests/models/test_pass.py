"""The compiled pass, against plain NumPy and against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax, ndtr

from pipeline.models import Batch, Mlp, StackRows, TrainingLoss
from pipeline.models.mlp.network import WORTH_HALVING
from pipeline.tasks import CLASSIFICATION

STEP = 1e-6
FUNCTIONS = {
    "linear": lambda z: z,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "gelu": lambda z: z * ndtr(z),
    "sigmoid": expit,
}
HIDDEN = ["tanh", "relu", "gelu", "sigmoid"]


def plain_pass(widths, hidden, output, w, x, y):
    """One run's outputs, its SSE and the gradient of half of that."""
    parts = Mlp(widths).layout.split(w)
    layers = [np.c_[weight, bias] for weight, bias in zip(parts[::2], parts[1::2], strict=True)]
    functions = [FUNCTIONS[name] for name in [hidden] * (len(layers) - 1) + [output]]
    signals, slopes = [x], []
    for layer, f in zip(layers, functions, strict=True):
        z = signals[-1] @ layer[:, :-1].T + layer[:, -1]
        signals.append(f(z))
        is_kinked = f is FUNCTIONS["relu"]
        slopes.append(z > 0 if is_kinked else (f(z + STEP) - f(z - STEP)) / (2 * STEP))
    delta, gradients = signals[-1] - y, []
    for layer, below, slope in reversed(list(zip(layers, signals, slopes, strict=False))):
        delta = delta * slope
        gradients.insert(0, np.c_[delta.T @ below, delta.sum(axis=0)].ravel())
        delta = delta @ layer[:, :-1]
    return signals[-1], ((signals[-1] - y) ** 2).sum(), np.concatenate(gradients)


def problem(widths, counts, seed=0):
    rng, size = np.random.default_rng(seed), Mlp(tuple(widths)).layout.size
    x, y = ([rng.normal(size=(n, width)) for n in counts] for width in (widths[0], widths[-1]))
    return tuple(widths), rng.normal(0, 0.5, (len(counts), size)), x, y


def all_rows(x, y, dtype=float):
    return Batch(StackRows.of(x, y, dtype))


def differences(function, w):
    steps = STEP * np.eye(w.shape[1])
    return np.stack([(function(w + h) - function(w - h)) / (2 * STEP) for h in steps], axis=-1)


@settings(max_examples=200)
@given(
    st.lists(st.integers(1, 13), min_size=2, max_size=5),
    st.lists(st.integers(1, 40) | st.integers(100, 1100), min_size=1, max_size=3),
    st.sampled_from(HIDDEN),
    st.sampled_from(["tanh", "linear"]),
    st.sampled_from([np.float64, np.float32]),
)
def test_it_matches_plain_numpy_and_ignores_its_neighbours(widths, counts, hidden, output, dtype):
    widths, w, x, y = problem(widths, counts)
    network = Mlp(widths, hidden, output).stack_loss(dtype=dtype)
    tolerance = 1e-7 if dtype is np.float64 else 1e-4
    sse, _, gradient, _ = network.evaluate(w, all_rows(x, y, dtype), True)
    for run in range(len(w)):
        ours = network.outputs(w[[run]], x[run])[0], sse[run], gradient[run]
        expected = plain_pass(widths, hidden, output, w[run], x[run], y[run])
        for found, wanted in zip(ours, expected, strict=True):
            assert_allclose(found, wanted, atol=tolerance * max(1, np.abs(wanted).max()))
        alone = network.evaluate(w[[run]], all_rows([x[run]], [y[run]], dtype), True).gradient
        assert_array_equal(alone[0], gradient[run])


@pytest.mark.parametrize("size", [1, 7, 600])
def test_a_batch_is_read_by_its_index(size):
    widths, w, x, y = problem((3, 5, 2), [700, 650])
    orders = [np.random.default_rng(0).permutation(len(table)) for table in x]
    network = Mlp(widths).stack_loss(is_mean=True)
    for step in (0, 1, 92, 99, 100):
        batch = Batch(StackRows.of(x, y, float, orders), size, step)
        gradient = network.evaluate(w, batch, True).gradient
        for run, order in enumerate(orders):
            batches = np.split(order, range(size, len(order), size))
            rows = batches[step % len(batches)]
            expected = plain_pass(widths, "tanh", "linear", w[run], x[run][rows], y[run][rows])[2]
            assert_allclose(gradient[run], 2 * expected / y[run][rows].size, atol=1e-8)
            assert_array_equal(np.hstack(batch.of_run(run)), np.c_[x[run], y[run]][rows])


def test_runs_share_one_copy_of_their_table():
    _, _, [x], [y] = problem((3, 1), [50])
    assert StackRows.of([x] * 9, [y] * 9, float).x is x


@pytest.mark.parametrize("activation", HIDDEN)
@pytest.mark.parametrize("hidden", [(), (1,), (4,), (4, 3), (3, 1, 4)])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("output", "mean"), [("tanh", False), ("linear", True)])
def test_the_gradient_matches_finite_differences(activation, hidden, outputs, output, mean):
    widths, w, x, y = problem((3, *hidden, outputs), [9, 9])
    network = Mlp(widths, activation, output).stack_loss(is_mean=mean)
    loss = TrainingLoss(network, all_rows(x, y), l2=np.array([[0.1], [0.3]]))
    assert_allclose(loss.gradient(w), differences(loss.loss, w)[:, 0], atol=1e-7)


@pytest.mark.parametrize("hidden", [(4,), (4, 3)])
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("rows", [9, 600])
def test_gauss_newton_matches_finite_differences(hidden, outputs, rows):
    widths, w, [x, _], [y, _] = problem((3, *hidden, outputs), [rows] * 2)
    network = Mlp(widths, output="tanh").stack_loss(is_mean=True)
    jacobian = differences(lambda at: network.outputs(at, x).reshape(2, -1), w)
    matrix = network.curvature(w, all_rows([x, x], [y, y]))
    assert_allclose(matrix, 2 * jacobian.mT @ jacobian / y.size, atol=1e-7)


def test_weights_of_another_shape_are_refused():
    widths, w, x, y = problem((3, 1), [5, 5])
    with pytest.raises(ValueError, match="shape"):
        Mlp(widths).stack_loss().measure(w[:, :2], StackRows.of(x, y, float))


def test_a_long_batch_is_halved_whatever_its_neighbours_are():
    widths, w, x, y = problem((5, 150, 150, 2), [401, 30])
    assert 30 * w.shape[1] < WORTH_HALVING < 401 * w.shape[1]
    network = Mlp(widths).stack_loss()
    sse, _, gradient, _ = network.evaluate(w, all_rows(x, y), True)
    for run in range(2):
        outputs, *expected = plain_pass(widths, "tanh", "linear", w[run], x[run], y[run])
        assert_allclose(network.outputs(w[[run]], x[run])[0], outputs, atol=1e-9)
        assert_allclose(np.r_[sse[run], gradient[run]], np.r_[*expected], atol=1e-4)
        alone = network.evaluate(w[[run]], all_rows([x[run]], [y[run]]), True).gradient
        assert_array_equal(alone[0], gradient[run])


def classes_problem(classes, rows):
    widths, w, [x, _], [y, _] = problem((3, 4, classes), [rows] * 2)
    network = Mlp(widths).stack_loss(CLASSIFICATION, is_mean=True)
    return network, w, x, np.eye(classes)[y.argmax(axis=1)]


@pytest.mark.parametrize(("classes", "rows"), [(2, 9), (3, 600), (11, 40)])
def test_cross_entropy_matches_scipy_and_finite_differences(classes, rows):
    network, w, x, y = classes_problem(classes, rows)
    loss = TrainingLoss(network, all_rows([x, x], [y, y]))
    assert_allclose(loss.gradient(w), differences(loss.loss, w)[:, 0], atol=1e-7)
    for weights in (w, 500 * w):
        expected = -(y * log_softmax(network.outputs(weights, x), axis=-1)).sum(axis=(1, 2)) / rows
        assert_allclose(loss.loss(weights)[:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_generalised_gauss_newton_matrix_is_the_hessian_in_the_last_layer(classes):
    network, w, x, y = classes_problem(classes, 50)
    rows, last = all_rows([x, x], [y, y]), slice(-5 * classes, None)
    hessian = differences(TrainingLoss(network, rows).gradient, w)
    matrix = network.curvature(w, rows)
    assert_allclose(matrix[:, last, last], hessian[:, last, last], atol=1e-7)
    assert np.linalg.eigvalsh(matrix).min() > -1e-12
