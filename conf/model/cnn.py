"""`model=cnn`: three convolutions, for signals and small images."""

import math

import torch
from torch import nn


class Cnn(nn.Module):
    """A row is a signal `(length,)` or `(channels, length)`, or an image.

    An image is `(channels, height, width)`, or a square. Unless `image` is false, that includes
    a table's row of 64, 81, 100, … pixels.
    """

    def __init__(self, input_shape, outputs, channels=25, dropout=0.0, image=None):
        super().__init__()
        side = math.isqrt(math.prod(input_shape))
        is_square = input_shape in ((side * side,), (side, side))
        if image or (image is None and is_square and side >= 8):
            input_shape = (1, side, side) if is_square else input_shape
        self.shape = input_shape if len(input_shape) > 1 else (1, *input_shape)
        if len(self.shape) == 2:
            convolution, first_kernel, first_stride = nn.Conv1d, 5, 2
        else:  # A small image has no pixels to spare.
            convolution, first_kernel, first_stride = nn.Conv2d, 3, 1 if self.shape[1] < 16 else 2
        self.features = nn.Sequential(
            convolution(self.shape[0], channels, first_kernel, first_stride, first_kernel // 2),
            nn.ReLU(),
            convolution(channels, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            convolution(channels, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(dropout),
        )
        self.head = nn.Linear(self.features(torch.zeros(1, *self.shape)).numel(), outputs)

    def forward(self, x):
        return self.head(self.features(x.reshape(-1, *self.shape)))
