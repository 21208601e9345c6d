"""The activation functions, compiled. This imports Numba."""

from pipeline.network.spec import ACTIVATIONS
from pipeline.simd import Pointer
from pipeline.simd.functions import normal_cdf_and_density, sigmoid, tanh_in_place
from pipeline.simd.vectors import (
    compiled,
    filled,
    if_less,
    load_panel,
    multiply_add,
    panel_rows,
    store,
)

TANH, RELU, GELU, SIGMOID = map(ACTIVATIONS.index, ("tanh", "relu", "gelu", "sigmoid"))


@compiled
def activate(activation: int, values: Pointer, slopes: Pointer, count: int) -> None:
    """Replace `count` values z by f(z), and write f′(z) to `slopes`."""
    places = range(0, count, panel_rows(values))
    if activation == TANH:
        tanh_in_place(values, slopes, count)
    elif activation == RELU:
        for at in places:
            z = load_panel(values, at)
            store(values, at, if_less(z, 0.0, 0.0, z))
            store(slopes, at, if_less(0.0, z, 1.0, 0.0))
    elif activation == GELU:
        for at in places:
            z = load_panel(values, at)
            cdf, density = normal_cdf_and_density(z)
            store(values, at, if_less(z, -50.0, 0.0, z * cdf))  # −∞·0 would be NaN.
            store(slopes, at, multiply_add(z, density, cdf))
    elif activation == SIGMOID:
        for at in places:
            h = sigmoid(load_panel(values, at))
            store(values, at, h)
            store(slopes, at, h * (1.0 - h))
    else:
        for at in places:
            store(slopes, at, filled(load_panel(values, at), 1.0))
