"""Activation functions. Both directions work in place, which keeps a stack in the cache."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array


class Activation(NamedTuple):
    """`apply(z, h)` writes h = f(z), and `to_slope(z, h)` overwrites that h with f′(z)."""

    apply: Callable[[Array, Array], object]
    to_slope: Callable[[Array, Array], object]
    # Otherwise z and h are one array.
    keeps_input: bool = False


def _tanh_slope(z: Array, h: Array) -> None:
    np.subtract(1, np.square(h, h), h)


_zeros = lru_cache(maxsize=16)(np.zeros)


def _relu(z: Array, h: Array) -> None:
    # NumPy's maximum is three times faster against an array than against a number.
    np.maximum(z, _zeros(z.shape, z.dtype), out=h)


def _sigmoid(z: Array, h: Array) -> None:
    # By way of tanh, which cannot overflow.
    np.tanh(np.multiply(z, 0.5, h), h)
    h += 1
    h *= 0.5


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(z)


def _gelu_slope(z: Array, h: Array) -> None:
    np.add(_normal_cdf(z), z * np.exp(-0.5 * z**2) / (2 * np.pi) ** 0.5, h)


ACTIVATIONS = {
    "linear": Activation(lambda z, h: None, lambda z, h: h.fill(1)),
    "tanh": Activation(np.tanh, _tanh_slope),
    "relu": Activation(_relu, lambda z, h: np.greater(h, 0, h)),
    "sigmoid": Activation(_sigmoid, lambda z, h: np.multiply(h, 1 - h, h)),
    "gelu": Activation(lambda z, h: np.multiply(z, _normal_cdf(z), h), _gelu_slope, True),
}
