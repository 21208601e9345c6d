"""The fast activations, against values of 40 digits."""

import mpmath
import numpy as np
import pytest

from pipeline.models import Mlp

EXACT = {
    "tanh": mpmath.tanh,
    "relu": lambda z: max(z, 0),
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "gelu": lambda z: z * mpmath.ncdf(max(min(z, 100), -100)),
}


def activated(name, z):
    return Mlp((1, 1), output=name).predict(np.array([1, 0], z.dtype), z[:, None]).ravel()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("name", "most"), [("tanh", 4), ("relu", 0), ("sigmoid", 4), ("gelu", 8)])
def test_within_a_few_units_in_the_last_place(name, most, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = [rng.uniform(0, top, 500) for top in (1, 6, 40, 800)]
    sizes.append(np.geomspace(float(info.tiny) * 1e3, float(info.max) / 2, 500))
    z = np.r_[np.concatenate(sizes), -np.concatenate(sizes), 0].astype(dtype)
    with mpmath.workdps(40):
        exact = np.array([float(EXACT[name](mpmath.mpf(float(value)))) for value in z])
    error = np.abs(activated(name, z) - exact)
    # A value that is about to underflow may be 0.
    is_tiny = np.abs(exact) < 100 * info.tiny
    assert (error[is_tiny] <= 100 * info.tiny).all()
    assert (error / np.spacing(np.abs(exact).astype(dtype)))[~is_tiny].max() <= most


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", EXACT)
def test_nan_is_passed_on_and_infinity_is_a_limit(name, dtype):
    nan, high, low = activated(name, np.array([np.nan, np.inf, -np.inf], dtype))
    assert np.isnan(nan)
    assert high == (1 if name in ("tanh", "sigmoid") else np.inf)
    assert low == (-1 if name == "tanh" else 0)
