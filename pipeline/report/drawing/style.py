"""The look that all figures share: pens, fonts, and labels that fit."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from pipeline.report.colours import COLOURS
from pipeline.report.table import columns_of
from pipeline.text import shortened

DPI = 200
FONT = "DejaVu Sans"  # ships with Matplotlib
FONT_SIZE = 8.5
LINE = 1.25 * FONT_SIZE / 72  # The height of a line of text, in inches.
INK, GREY = "#222222", "#8a8a8a"
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.3, 1, 1.3), (9, 2), (3, 1.2, 1, 1.2, 1, 1.2))
MARKERS = "os^Dvp"
MOST_OVERLAID = len(COLOURS)

_LOOKS = {"axes", "figure", "font", "grid", "image", "legend", "lines", "markers", "patch"}
_LOOKS |= {"savefig", "text", "xtick", "ytick"}
_STYLE: dict[Any, Any] = {
    key: matplotlib.rcParamsDefault[key]
    for key in matplotlib.rcParamsDefault
    if key.partition(".")[0] in _LOOKS
} | {
    "font.family": FONT,
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,  # a fixed place spares a measuring pass
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.borderaxespad": 0.3,
    "legend.handletextpad": 0.5,
    "figure.dpi": DPI,
    "figure.labelsize": FONT_SIZE,
}

PREFERRED_FONTS = (FONT, "Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC")

LETTERS_PER_INCH = 12  # A safe number for the usual font and size.
ROW_LABEL = 2.6  # inches
MOST_LINES = 4  # of a label
FILLED_SHARE = 0.8  # of a wrapped line


class Pen(NamedTuple):
    """Dashes and markers tell series apart where there is no colour."""

    colour: str
    dashes: tuple[float, ...]
    marker: str

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}

    @property
    def points(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "linestyle": ""}


def pen(colour: int, pattern: int | None = None) -> Pen:
    pattern = (colour if pattern is None else pattern) % MOST_OVERLAID
    return Pen(COLOURS[colour % MOST_OVERLAID], DASHES[pattern], MARKERS[pattern])


@contextmanager
def house_style() -> Iterator[None]:
    """Build and save figures inside this. The user's own style is back afterwards."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A chart lists the characters that no font has, and the report says so once.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@cache
def families_for(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The font families that together can draw some letters, and the letters that none has."""
    families, missing = [FONT], letters
    for font in _installed_fonts():
        with suppress(OSError, RuntimeError):  # FreeType cannot read every font.
            face = FT2Font(font.fname)
            if found := {letter for letter in missing if face.get_char_index(ord(letter))}:
                families.append(font.name)
                missing -= found
        if not missing:
            break
    return list(dict.fromkeys(families)), missing


def _installed_fonts() -> Iterator[font_manager.FontEntry]:
    def upright(fonts: list[font_manager.FontEntry]) -> list[font_manager.FontEntry]:
        usable = [f for f in fonts if f.style == "normal" and "Last Resort" not in f.name]
        order = {name: place for place, name in enumerate(PREFERRED_FONTS)}
        return sorted(
            usable, key=lambda f: (order.get(f.name, len(order)), f.weight != 400, f.name)
        )

    known = list(font_manager.fontManager.ttflist)
    yield from upright(known)
    # Matplotlib's list lacks any font that was installed after its first start.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in known}):
        with suppress(OSError, RuntimeError, NotImplementedError):
            font_manager.fontManager.addfont(path)
    yield from upright(font_manager.fontManager.ttflist[len(known) :])


def wrapped(text: str, inches: float, lines: int = 2) -> str:
    """Wrap a text. If it is still too long it loses its middle, since ends differ most."""
    text = " ".join(text.split())
    # A long word may fill a line by itself.
    samples = [text, *(word for word in text.split() if len(word) > LETTERS_PER_INCH)]
    letters = max(4, int(inches * LETTERS_PER_INCH / max(map(_letter_width, samples))))
    # textwrap breaks at spaces only, so a word that is too long gets one after each underscore.
    spaced = " ".join(w.replace("_", "_ ") if len(w) > letters else w for w in text.split())
    parts = [line.replace("_ ", "_") for line in textwrap.wrap(spaced, letters)] or [""]
    if len(parts) <= lines:
        return "\n".join(parts)
    if lines == 1:
        return f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"
    return "\n".join([*parts[: lines - 1], f"…{text[1 - letters :]}"])


def wrapped_apart(texts: Sequence[str], inches: float, lines: int) -> list[str]:
    """Wrap texts that stand together, so that those that differ still do."""
    found = [wrapped(text, inches, lines) for text in texts]
    if len(set(found)) == len(set(texts)):
        return found
    letters = int(FILLED_SHARE * lines * inches * LETTERS_PER_INCH)
    return [wrapped(text, inches, lines) for text in shortened(texts, letters)]


def _letter_width(text: str) -> float:
    """On average, in usual letters. Capitals and Chinese characters are wider than the rest."""
    return (columns_of(text) + 0.5 * sum(map(str.isupper, text))) / len(text) if text else 1
