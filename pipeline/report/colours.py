"""The colours of figures, and of curves in MLflow's UI."""

import colorsys

# Okabe and Ito's colour-blind-safe colours, dark and light in turn.
COLOURS = ("#0072b2", "#e69f00", "#00845f", "#56b4e9", "#b84a00", "#cc79a7")
GOLDEN_TURN = 0.382  # Steps of this share of the colour wheel never return to a hue.


def colour(number: int) -> str:
    """A figure overlays no more curves than there are COLOURS, but the UI may."""
    if number < len(COLOURS):
        return COLOURS[number]
    shares = colorsys.hls_to_rgb(number * GOLDEN_TURN % 1, (0.3, 0.45, 0.6)[number % 3], 0.7)
    return "#" + "".join(f"{round(255 * share):02x}" for share in shares)
