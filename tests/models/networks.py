"""Modules as users write them, with the traps that they hold."""

import random

import torch
from torch import nn
from torch.nn import functional


def normed(inputs, outputs, hidden=[6], dropout=0):  # noqa: B006
    sizes = [inputs] + hidden  # noqa: RUF005
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(*sizes),
        nn.BatchNorm1d(sizes[1]),
        nn.Tanh(),
        nn.Dropout(dropout),
        nn.Linear(sizes[1], outputs),
    )


class Images(nn.Module):
    """Its convolutions have every kind of geometry, and `view` needs contiguous results."""

    def __init__(self, outputs, uses_view=False):
        super().__init__()
        self.uses_view = uses_view
        self.first = nn.Conv2d(2, 3, (3, 2), stride=(1, 2), padding=(2, 1), dilation=(2, 1))
        self.norm = nn.BatchNorm2d(3, momentum=None)
        self.second = nn.Conv1d(3, 2, 3, stride=2, bias=False)
        self.head = nn.LazyLinear(outputs)

    def forward(self, x):
        x = self.second(self.norm(self.first(x)).tanh().flatten(2))
        return self.head(x.view(len(x), -1) if self.uses_view else x.flatten(1))


class Tokens(nn.Module):
    """Tied, frozen and unused weights, a mask of infinities, attention and a recurrent layer."""

    def __init__(self, input_shape, input_tokens, outputs):
        super().__init__()
        [steps] = input_shape
        self.head = nn.Linear(4, outputs)  # It is defined first, and used last.
        self.embed = nn.Embedding(input_tokens, 4)
        self.positions = nn.Parameter(torch.randn(1, 20, 4))
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.mix, self.tied = nn.Linear(4, 4), nn.Linear(4, 4)
        self.tied.weight = self.mix.weight
        self.frozen = nn.Linear(4, 4).requires_grad_(False)
        self.unused = nn.Linear(2, 2)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(steps))
        self.register_buffer("order", torch.randperm(steps))

    def forward(self, x):
        x = self.embed(x[:, self.order]) + self.positions[:, : x.shape[1]]
        x = self.lstm(x + self.attention(x, x, x, attn_mask=self.mask)[0])[0][:, -1]
        return self.head(self.tied(self.frozen(self.mix(x)).tanh()))


class Noisy(nn.Module):
    """It drops out through a function, replaces a buffer, and may draw from Python."""

    def __init__(self, inputs, outputs, jitter=0.0):
        super().__init__()
        self.jitter, self.layer, self.head = jitter, nn.Linear(inputs, 8), nn.Linear(8, outputs)
        self.register_buffer("passes", torch.zeros(()))

    def forward(self, x):
        if self.training:
            self.passes = self.passes + 1
            x = x + (self.jitter and self.jitter * random.random())
        return self.head(functional.dropout(self.layer(x).relu(), 0.3, self.training)).squeeze()
