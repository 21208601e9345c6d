"""What a verdict's figures share: each entrant's pen, and the note on those left out."""

import math
from collections.abc import Iterable
from typing import Any

from pipeline.compare.verdict import Contest
from pipeline.report.drawing import INK, MOST_OVERLAID, Pen, pen
from pipeline.text import listing

UNTUNED_LINE: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1}


def in_batches(names: Iterable[str]) -> list[list[str]]:
    """Sets of about one size, each of which is few enough to share a panel."""
    ordered = sorted(names)
    size = math.ceil(len(ordered) / math.ceil(len(ordered) / MOST_OVERLAID))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def pens_of(names: Iterable[str]) -> dict[str, Pen]:
    """An optimizer keeps its pen in all figures. Colours differ within a batch."""
    return {
        name: pen(at, at + number)
        for number, batch in enumerate(in_batches(names))
        for at, name in enumerate(batch)
    }


def left_out(verdict: Contest) -> str:
    apart = [name for name in verdict.optimizers if name not in verdict.ranked]
    return f" Not ranked, and so left out: {listing(apart)}." if apart else ""
