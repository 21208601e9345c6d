"""Each task's loss, as the compiled pass calls it. This imports Numba.

These work on one panel of rows. `outputs`, `targets` and `deltas` point to a panel for each output
unit. `real` is 1 for each row of the table, and 0 for the rows that only fill the panel.
"""

from pipeline.models.mlp.functions import exp_of_negative
from pipeline.models.mlp.vectors import (
    Numbers,
    Pointer,
    compiled,
    filled,
    if_less,
    inlined,
    load_panel,
    logarithm,
    multiply_add,
    panel_rows,
    square_root,
    store,
)
from pipeline.tasks.task import CROSS_ENTROPY


@inlined
def loss_and_deltas(
    loss: int,
    outputs: Pointer,
    targets: Pointer,
    deltas: Pointer,
    units: int,
    real: Numbers,
    scale: float,
) -> Numbers:
    """Each row's loss. `deltas` holds the outputs' slopes, and gets `scale` times the derivatives.

    The derivatives of a squared error are those of half of it. The outputs of a cross-entropy are
    linear, so their slopes are 1.
    """
    losses, rows = filled(real, 0.0), panel_rows(outputs)
    if loss == CROSS_ENTROPY:
        _softmax(outputs, deltas, units)
        for at in range(0, units * rows, rows):
            target = load_panel(targets, at)
            losses = losses - target * load_panel(outputs, at)
            store(deltas, at, (load_panel(deltas, at) - target) * (real * scale))
        return losses * real
    for at in range(0, units * rows, rows):
        error = (load_panel(outputs, at) - load_panel(targets, at)) * real
        losses = multiply_add(error, error, losses)
        store(deltas, at, load_panel(deltas, at) * (error * scale))
    return losses


@inlined
def curvature_deltas(
    loss: int, outputs: Pointer, deltas: Pointer, units: int, unit: int, real: Numbers
) -> None:
    """Multiply `deltas` by one column of a square root of the loss's Hessian in the outputs."""
    rows = panel_rows(outputs)
    if loss == CROSS_ENTROPY:
        # diag(p) − ppᵀ is the sum, over the units u, of p[u]·(e[u] − p)(e[u] − p)ᵀ.
        _softmax(outputs, deltas, units)
        weight = square_root(load_panel(deltas, unit * rows)) * real
        for other in range(units):
            chosen = filled(real, 1.0 if other == unit else 0.0)
            store(deltas, other * rows, (chosen - load_panel(deltas, other * rows)) * weight)
        return
    for other in range(units):
        share = real if other == unit else filled(real, 0.0)
        store(deltas, other * rows, load_panel(deltas, other * rows) * share)


@compiled
def _softmax(outputs: Pointer, probabilities: Pointer, units: int) -> None:
    """Write each class's probability, and replace its output by the logarithm of that."""
    rows, largest = panel_rows(outputs), load_panel(outputs, 0)
    for at in range(rows, units * rows, rows):
        largest = if_less(largest, load_panel(outputs, at), load_panel(outputs, at), largest)
    total = filled(largest, 0.0)
    for at in range(0, units * rows, rows):
        odds = exp_of_negative(load_panel(outputs, at) - largest)
        store(probabilities, at, odds)
        total = total + odds
    log_total = logarithm(total)
    for at in range(0, units * rows, rows):
        store(probabilities, at, load_panel(probabilities, at) / total)
        store(outputs, at, (load_panel(outputs, at) - largest) - log_total)
