"""The training loss on one batch, as the rules ask for it."""

import numpy as np

from pipeline.arrays import Array
from pipeline.network.network import ALL_ROWS, Network, StackRows


class Loss:
    """The task's loss, summed or as a mean, plus an optional L2 penalty.

    It remembers its last pass, so the pass that records the curve also serves the rule's gradient.
    `l2` and `clip` are `(runs, 1)` columns. Weights are never changed in place.
    """

    def __init__(
        self,
        network: Network,
        rows: StackRows,
        l2: Array | None = None,
        clip: Array | None = None,
    ) -> None:
        self._network, self.rows, self._l2, self._clip = network, rows, l2, clip
        self._step = ALL_ROWS
        self._only: Array | None = None
        self._gradient: Array | None = None
        self._at: Array | None = None
        self._recorded: Array | None = None
        self._gradient_follows = False

    def use_batch(self, step: int) -> None:
        """From now on, take each run's batch of that step, counted from 0."""
        self._step, self._at = step, None

    def keep_runs(self, runs: Array) -> None:
        """Go on with only these rows of the stack."""
        self.rows, self._at = self.rows.take(runs), None
        self._l2, self._clip = (c if c is None else c[runs] for c in (self._l2, self._clip))

    def skip_runs(self, skipped: Array) -> None:
        """Give the masked runs NaN from now on, at no cost."""
        self.rows, self._at = self.rows.without(skipped), None

    def on_all_rows(self, w: Array, only: Array | None = None) -> Array:
        """The summed loss. The gradient comes along if the rule wanted it here last time."""
        if self._step != ALL_ROWS:
            return self._network.loss(w, self.rows, only=only)
        self._evaluate(w, self._gradient_follows, None)
        self._recorded, self._gradient_follows = w, False
        return self._losses[0]

    def loss(self, w: Array, only: Array | None = None) -> Array:
        self._evaluate(w, False, only)
        sums, factors = self._losses
        loss = (self._network.task.loss_share * factors * sums)[:, None]
        return loss if self._l2 is None else loss + 0.5 * self._l2 * np.vecdot(w, w)[:, None]

    def gradient(self, w: Array, only: Array | None = None) -> Array:
        self._gradient_follows |= w is self._recorded
        self._evaluate(w, True, only)
        # The rule may change its gradient in place, so it is handed out once.
        g, self._gradient = self._gradient, None
        assert g is not None
        if self._clip is not None:
            g *= np.minimum(1, self._clip / (np.sqrt(np.vecdot(g, g))[:, None] + 1e-6))
        if self._l2 is not None:
            g += self._l2 * w
        return g

    def curvature(self, w: Array, only: Array | None = None) -> Array:
        matrix = self._network.gauss_newton(w, self.rows, self._step, only)
        if self._l2 is not None:
            matrix += self._l2[:, :, None] * np.eye(w.shape[1], dtype=w.dtype)
        return matrix

    def _evaluate(self, w: Array, gradient: bool, only: Array | None) -> None:
        is_known = w is self._at and (self._only is None or only is self._only)
        if is_known and not (gradient and self._gradient is None):
            return
        # Read-only, so that "the same array" means "the same numbers".
        w.flags.writeable = False
        self._losses, self._gradient = self._network.evaluate(
            w, self.rows, gradient, self._step, only
        )
        self._at, self._only = w, only
