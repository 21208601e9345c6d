"""The training loss on one batch, as the rules ask for it."""

import numpy as np

from pipeline.arrays import Array
from pipeline.network.network import Network


class Loss:
    """½·SSE, or the mean squared error, plus an optional L2 penalty.

    It remembers its last pass, so the pass that records SSE also serves the rule's gradient.
    `l2` and `clip` are `(runs, 1)` columns. Weights are never changed in place.
    """

    def __init__(
        self,
        network: Network,
        x: Array,
        y: Array,
        mean: bool = False,
        l2: Array | None = None,
        clip: Array | None = None,
    ) -> None:
        self._network, self._mean, self._l2, self._clip = network, mean, l2, clip
        self._gradient: Array | None = None
        self._gradient_follows = False
        self.use_batch(x, y)

    def use_batch(self, x: Array, y: Array) -> None:
        self._x, self._y = x, y
        self._scale = 2 / (len(y) * y.shape[2]) if self._mean else 1
        self._at: Array | None = None
        self._recorded: Array | None = None

    def sse(self, w: Array) -> Array:
        """Each run's SSE. The gradient comes along if the rule wanted it here last time."""
        self._evaluate(w, self._gradient_follows)
        self._recorded, self._gradient_follows = w, False
        return self._sse

    def loss(self, w: Array) -> Array:
        self._evaluate(w, gradient=False)
        loss = 0.5 * self._scale * self._sse[:, None]
        return loss if self._l2 is None else loss + 0.5 * self._l2 * np.vecdot(w, w)[:, None]

    def gradient(self, w: Array) -> Array:
        self._gradient_follows |= w is self._recorded
        self._evaluate(w, gradient=True)
        # The rule may change its gradient in place, so it is handed out once.
        g, self._gradient = self._gradient, None
        assert g is not None
        if self._mean:
            g *= self._scale
        if self._clip is not None:
            g *= np.minimum(1, self._clip / (np.sqrt(np.vecdot(g, g))[:, None] + 1e-6))
        if self._l2 is not None:
            g += self._l2 * w
        return g

    def curvature(self, w: Array) -> Array:
        matrix = self._scale * self._network.gauss_newton(w, self._x)
        if self._l2 is not None:
            matrix += self._l2[:, :, None] * np.eye(w.shape[1], dtype=w.dtype)
        return matrix

    def _evaluate(self, w: Array, gradient: bool) -> None:
        if w is not self._at or (gradient and self._gradient is None):
            # Read-only, so that "the same array" means "the same numbers".
            w.flags.writeable = False
            self._sse, self._gradient = self._network.evaluate(w, self._x, self._y, gradient)
            self._at = w
