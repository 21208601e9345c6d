"""`model=cnn`: three convolutions, for signals, small images and sequences of tokens."""

import math

import torch
from torch import nn


class Cnn(nn.Module):
    """A row is a signal or an image, whose channels are its first or last axis: the shorter one.

    Unless `image` is false, a square is an image, and so is a row of 64, 81, 100, … floats.
    """

    def __init__(self, input_shape, input_tokens, outputs, channels=25, dropout=0.0, image=None):
        super().__init__()
        side = math.isqrt(math.prod(input_shape))
        is_flat_square = input_shape == (side * side,) and (
            image or (side >= 8 and not input_tokens)
        )
        if image is not False and (is_flat_square or input_shape == (side, side)):
            input_shape = (1, side, side)
        is_text = input_tokens and len(input_shape) == 1
        self.embed = nn.Embedding(input_tokens, channels) if is_text else None
        # Pixels that are integers arrive unscaled, so the training batches set their scale.
        are_raw = input_tokens and not is_text
        self.scale = nn.BatchNorm1d(1, affine=False) if are_raw else nn.Identity()
        self.shape = input_shape if len(input_shape) > 1 else (1, *input_shape)

        example = self.channels_first(torch.zeros(1, *input_shape, dtype=torch.int64))
        if example.ndim == 3:
            convolution, kernel, stride = nn.Conv1d, 5, 2
        else:  # A small image has no pixels to spare.
            convolution, kernel, stride = nn.Conv2d, 3, 1 if example.shape[2] < 16 else 2
        self.features = nn.Sequential(
            convolution(example.shape[1], channels, kernel, stride, padding=kernel // 2),
            nn.ReLU(),
            convolution(channels, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            convolution(channels, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(dropout),
        )
        self.head = nn.Linear(self.features(example).numel(), outputs)

    def channels_first(self, x):
        if self.embed:
            return self.embed(x).mT
        x = self.scale(x.reshape(len(x), 1, -1) * 1.0).reshape(-1, *self.shape)
        return x.movedim(-1, 1) if self.shape[-1] < self.shape[0] else x

    def forward(self, x):
        return self.head(self.features(self.channels_first(x)))
