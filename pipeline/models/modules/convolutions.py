"""Takes small convolutions as one matrix product, which is quicker than PyTorch's own way."""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import nn

# A convolution whose windows hold up to this many numbers of a row is quicker as one product.
SMALL_CONVOLUTION = 4096


def convolve_by_products(module: nn.Module, needs_contiguous: bool) -> None:
    """Spare small convolutions the calls of oneDNN, which take longer than the work."""
    for part in module.modules():
        is_plain = type(part) in (nn.Conv1d, nn.Conv2d) and not isinstance(part.padding, str)
        if is_plain and part.groups == 1 and part.padding_mode == "zeros":
            part.forward = partial(_convolve, part, needs_contiguous)


def _convolve(layer: Any, needs_contiguous: bool, x: torch.Tensor) -> torch.Tensor:
    """The rows lie innermost, so that gathering the windows copies whole lines of numbers."""
    geometry = layer.kernel_size, layer.dilation, layer.padding, layer.stride
    if x.ndim != layer.weight.ndim or (places := _windows(x.shape[1:], *geometry)) is None:
        return type(layer).forward(layer, x)
    values = nn.functional.pad(x.flatten(1).T, (0, 0, 1, 0))  # Place 0 holds the padding.
    windows, kernels = values.index_select(0, places.view(-1)), layer.weight.flatten(1)
    windows = windows.view(len(places), -1)
    if layer.bias is None:
        sums = kernels @ windows
    else:
        sums = torch.addmm(layer.bias[:, None], kernels, windows)
    result = sums.view(-1, len(x)).T.view(len(x), -1, *places.shape[1:])
    return result.contiguous() if needs_contiguous else result


@lru_cache(maxsize=256)
def _windows(shape: tuple[int, ...], *geometry: tuple[int, ...]) -> torch.Tensor | None:
    """For each weight of a kernel and each output position, the place in a row, counted from 1."""
    kernel, dilation, padding, stride = geometry
    spans = [apart * (size - 1) + 1 for size, apart in zip(kernel, dilation, strict=True)]
    places = np.arange(1, math.prod(shape) + 1).reshape(shape)
    places = np.pad(places, [(0, 0), *((each, each) for each in padding)])
    if any(span > length for span, length in zip(spans, places.shape[1:], strict=True)):
        return None
    axes = tuple(range(1, len(shape)))
    places = np.lib.stride_tricks.sliding_window_view(places, spans, axes)
    places = places[:, *(slice(None, None, step) for step in (*stride, *dilation))]
    if places.size > SMALL_CONVOLUTION:
        return None
    by_weight = np.moveaxis(places, axes, range(-len(axes), 0))
    return torch.tensor(by_weight.reshape(-1, *by_weight.shape[-len(axes) :])).contiguous()
