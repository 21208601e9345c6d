"""Dropout whose masks follow from a run's seed alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode


class DropoutByRun(TorchFunctionMode):
    """Gives a run the same masks under `vmap` as alone.

    A number takes 16 random bits here, which are several times quicker to draw than PyTorch's 64.
    """

    run: torch.Tensor | int = 0  # its place among the seeds

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__()
        # Whatever else the module draws follows the seed itself.
        self._generators = [torch.Generator().manual_seed(seed + 1) for seed in seeds]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.dropout or not kwargs["training"] or not 0 < kwargs["p"] < 1:
            return func(*args, **(kwargs or {}))
        [x], dropped = args, int(kwargs["p"] * 2**16)  # of the values that 16 bits can have
        with torch._C._DisableFuncTorch():  # `vmap` refuses random numbers.
            bits = torch.empty(len(self._generators), math.ceil(x.numel() / 4), dtype=torch.int64)
            for own, generator in zip(bits, self._generators, strict=True):
                own.random_(-(2**63), None, generator=generator)
            is_kept = bits.numpy().view(np.uint16)[:, : x.numel()] >= dropped
            masks = torch.from_numpy(is_kept.astype(np.float32)).to(x.dtype)
        masks *= 2**16 / (2**16 - dropped)
        mask = masks.view(-1, *x.shape)[self.run]
        return x.mul_(mask) if kwargs["inplace"] else x * mask
