"""Text and tables on a screen: where a line may end, and the room that a table's keys take."""

import math
import re
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from markupsafe import Markup, escape

from pipeline.report.paper import natural_width
from pipeline.report.table import Table

# Widths are in em, the size of the table's type.
EM_PER_POINT = 1.1 / 8  # Paper has 8-point type, and a browser's font may be a tenth wider.
PADDING = 1  # of a cell, on both sides together
WIDEST_KEY = 16  # A longer one takes several lines.
_NUMBER = r"(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?(?: %|×)?(?!\w)"
_FLAG = r"(?<![\w-])--[a-z]+"


class Keys(NamedTuple):
    """The columns that tell a table's rows apart, and that stay in view while it scrolls.

    With less than `room_needed`, they would leave too little for the numbers. Each row's keys then
    stand on a line above it.
    """

    widths: list[float]
    lefts: list[float]
    room_needed: int


def keys_of(table: Table) -> Keys | None:
    """None for a table of words alone, which wraps and never scrolls."""
    if table.labels == len(table.header):
        return None
    natural = [EM_PER_POINT * natural_width(table, at) for at in range(len(table.header))]
    widths = [round(min(width, WIDEST_KEY), 1) for width in natural[: table.labels]]
    *lefts, for_keys = accumulate((width + PADDING for width in widths), initial=0.0)
    for_others = sum(width + PADDING for width in natural[table.labels :])
    room_needed = math.ceil(for_keys + min(for_keys, for_others))
    return Keys(widths, [round(left, 1) for left in lefts], room_needed)


@lru_cache(maxsize=4096)
def with_whole_numbers(text: str, breaks_names: bool = False) -> Markup:
    """HTML in which no line ends inside a number or a command's flag, or before a % sign.

    With `breaks_names`, a line may end between the parts of a name such as `weight_decay`.
    """
    html = []
    for place, part in enumerate(re.split(f"({_NUMBER}|{_FLAG})", text)):
        if place % 2:
            html.append(Markup('<span class="whole">{}</span>').format(part))
        elif breaks_names:
            html.append(Markup("<wbr>").join(re.split(r"(?<=[_:/,=])(?!\s)", part)))
        else:
            html.append(escape(part))
    return Markup().join(html)
