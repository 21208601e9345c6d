"""`model=transformer`: an encoder over the tokens of a sequence, or the patches of a signal."""

import torch
from torch import nn


class Transformer(nn.Module):
    """A row is a signal or a sequence of tokens `(steps,)`, or one of vectors `(steps, features)`.

    A signal is cut into patches of `patch` numbers, which overlap by half.
    """

    def __init__(
        self, input_shape, input_tokens, outputs, width=32, layers=2, heads=4, dropout=0.0, patch=8
    ):
        super().__init__()
        steps, self.patch = input_shape[0], None
        if input_tokens:
            self.embed = nn.Embedding(input_tokens, width)
        elif len(input_shape) > 1:
            self.embed = nn.Linear(input_shape[1], width)
        else:
            self.patch = min(patch, steps)
            self.stride = max(1, self.patch // 2)
            self.padding = -(steps - self.patch) % self.stride  # The last patch reaches the end.
            steps = (steps + self.padding - self.patch) // self.stride + 1
            self.embed = nn.Linear(self.patch, width)
        self.positions = nn.Parameter(0.02 * torch.randn(steps, width))
        self.layers = nn.Sequential()
        for _ in range(layers):
            self.layers.append(
                nn.TransformerEncoderLayer(
                    width, heads, 2 * width, dropout, batch_first=True, norm_first=True
                )
            )
        self.head = nn.Linear(width, outputs)

    def forward(self, x):
        if self.patch:
            x = nn.functional.pad(x, (0, self.padding)).unfold(1, self.patch, self.stride)
        return self.head(self.layers(self.embed(x) + self.positions).mean(dim=1))
