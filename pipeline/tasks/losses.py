"""Each task's loss, as the compiled pass calls it. This imports Numba.

These work on one panel of rows. `outputs`, `targets` and `deltas` point to a panel for each output
unit. `real` is 1 for each row of the table, and 0 for the rows that only fill the panel.
"""

from pipeline.simd import Numbers, Pointer
from pipeline.simd.vectors import filled, inlined, load_panel, multiply_add, panel_rows, store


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

    The derivatives of a squared error are those of half of it.
    """
    losses = filled(real, 0.0)
    for at in range(0, units * panel_rows(outputs), panel_rows(outputs)):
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
    for other in range(units):
        share = real if other == unit else filled(real, 0.0)
        store(deltas, other * rows, load_panel(deltas, other * rows) * share)
