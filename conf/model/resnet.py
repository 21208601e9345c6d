"""`model=resnet`: a residual network for tables."""

from torch import nn


class ResNet(nn.Module):
    def __init__(self, inputs, outputs, width=64, blocks=2, dropout=0.1):
        super().__init__()
        self.stem = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width),
                nn.Linear(width, 2 * width),
                nn.ReLU(),
                nn.Dropout(dropout),
                nn.Linear(2 * width, width),
            )
            for _ in range(blocks)
        )
        self.head = nn.Sequential(nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, x):
        x = self.stem(x.flatten(1).to(self.stem.weight.dtype))
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)
