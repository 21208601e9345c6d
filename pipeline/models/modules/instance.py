"""One built module that serves every run: each pass first copies that run's numbers into it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch

from pipeline.arrays import Array
from pipeline.grouping import grouped
from pipeline.models.layout import Layout
from pipeline.models.modules.building import Blueprint, named_tensors, own_settings, seed_generators
from pipeline.models.modules.convolutions import convolve_by_products
from pipeline.models.modules.facts import facts_of

EVALUATED_NUMBERS = 1_000_000  # Evaluation is quickest if what the layers make fits in the cache.


class Instance:
    """The module in one number type. Its weights are views of one flat array."""

    def __init__(self, network: Blueprint, dtype: np.dtype) -> None:
        self.network, self.facts, self._dtype = network, facts_of(network), dtype
        with own_settings(dtype):
            self.module = network.build().train()
        convolve_by_products(self.module, self.facts.needs_contiguous)
        self._is_training = True
        self.can_stack: bool | None = None  # through `vmap`, once that has been tried
        self._weights = np.zeros(self.facts.layout.size, dtype)
        self.parameters = [self.module.get_parameter(t.name) for t in self.facts.layout.tensors]
        views = self.facts.layout.split(self._weights)
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = torch.from_numpy(view)
        # Where each weight and then each buffer is held. A tied one is held in several places.
        named = named_tensors(self.module)
        tables = [t for part in self.module.modules() for t in (part._parameters, part._buffers)]
        places = grouped(((t, key) for t in tables for key in t), lambda at: id(at[0][at[1]]))
        tensors = *self.facts.layout.tensors, *self.facts.buffers.tensors
        self._places = [places[id(named[tensor.name])] for tensor in tensors]

    @contextmanager
    def in_mode(self, training: bool) -> Iterator[None]:
        with own_settings(self._dtype, self.facts.draws_elsewhere):
            torch.backends.mkldnn.enabled = self.facts.uses_onednn
            if training != self._is_training:
                self.module.train(training)
                self._is_training = training
            yield

    def load(self, weights: Array, buffers: Array | None) -> None:
        self._weights[:] = weights
        if buffers is not None:
            parts = self.as_buffers(torch.tensor(buffers))
            for tensor, values in zip(self.buffers(), parts, strict=True):
                tensor.data = values

    def load_state(self, state: Array) -> None:
        self.load(*np.split(state, [len(self._weights)]))

    @contextmanager
    def holding(self, tensors: Sequence[torch.Tensor]) -> Iterator[None]:
        """Put others in place of the weights and buffers. It is a quicker `functional_call`."""
        own = self.parameters + self.buffers()
        try:
            self._put(tensors)
            yield
        finally:
            self._put(own)

    def _put(self, tensors: Sequence[torch.Tensor]) -> None:
        for places, tensor in zip(self._places, tensors, strict=True):
            for table, key in places:
                table[key] = tensor

    def buffers(self) -> list[torch.Tensor]:
        """They are looked up each time, as a module may put a new tensor in a buffer's place."""
        return [table[key] for (table, key), *_ in self._places[len(self.parameters) :]]

    def as_buffers(self, flat: torch.Tensor) -> list[torch.Tensor]:
        """In the buffers' own shapes and types. A moving average leaves counts inexact."""
        parts = split(flat, self.facts.buffers) if self.facts.buffers.size else []
        return [
            part.clone() if like.is_floating_point() else part.round().to(like.dtype)
            for part, like in zip(parts, self.buffers(), strict=True)
        ]

    def outputs(self, x: Array) -> torch.Tensor:
        return self.module(self.network.as_inputs(x)).reshape(len(x), self.network.outputs)

    def predict(self, x: Array) -> torch.Tensor:
        seed_generators(0, self.facts.draws_elsewhere)  # Some draw even in evaluation mode.
        parts = [self.outputs(x[rows]) for rows in self.chunks(len(x), EVALUATED_NUMBERS)]
        return torch.cat(parts) if parts else torch.empty(0, self.network.outputs)

    def chunks(self, rows: int, most_numbers: int) -> list[slice]:
        return even_slices(rows, self.facts.rows_for(most_numbers))


instance_of = lru_cache(maxsize=2)(Instance)


def even_slices(length: int, longest: int) -> list[slice]:
    count = math.ceil(length / longest)
    return [slice(length * at // count, length * (at + 1) // count) for at in range(count)]


def split(flat: torch.Tensor, layout: Layout) -> list[torch.Tensor]:
    parts = flat.split_with_sizes([tensor.size for tensor in layout.tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, layout.tensors, strict=True)]


def joined(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    """The reverse of `split`."""
    return torch.cat([each.reshape(-1) for each in tensors])
