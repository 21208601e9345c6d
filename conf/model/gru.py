"""`model=gru`: a recurrent network that reads a sequence in both directions."""

from torch import nn


class Gru(nn.Module):
    """A row is a sequence of numbers or tokens `(steps,)`, or of vectors `(steps, features)`."""

    def __init__(self, input_shape, input_tokens, outputs, width=24):
        super().__init__()
        self.steps = input_shape[0]
        self.embed = nn.Embedding(input_tokens, width) if input_tokens else nn.Identity()
        features = (width if input_tokens else 1) * (input_shape[1] if input_shape[1:] else 1)
        self.gru = nn.GRU(features, width, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, outputs)

    def forward(self, x):
        states, _ = self.gru(self.embed(x).reshape(len(x), self.steps, -1))
        return self.head(states.amax(dim=1))
