"""Finds a font for a user's text, measures the text, and makes it fit."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font

from pipeline.report.drawing.style import DPI, FONT, FONT_SIZE

LINE = 1.25 * FONT_SIZE / 72  # inches, like every length in this package
_WIDE_FAMILIES = ("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC")
_PLAIN = FontProperties(family=FONT, style="normal", weight="normal", size=FONT_SIZE)
_ASCII = frozenset(map(chr, range(128)))
_RULER = RendererAgg(1, 1, DPI)


def font_for(text: str) -> FontProperties | None:
    """The usual font if it has every character of `text`, else any installed font that does."""
    return _PLAIN if text.isascii() else _font_with(frozenset(text) - _ASCII)


@cache
def _font_with(letters: frozenset[str]) -> FontProperties | None:
    codes = [ord(letter) for letter in (*letters, *"Az0")]
    for font in _installed():
        try:
            face = FT2Font(font_manager.findfont(font))
        except (OSError, RuntimeError):  # not a font that FreeType can read
            continue
        if face.scalable and all(map(face.get_char_index, codes)):
            return font
    return None


def _installed() -> Iterator[FontProperties]:
    yield _PLAIN
    known = set(font_manager.get_font_names())
    yield from (FontProperties(family=n, size=FONT_SIZE) for n in _WIDE_FAMILIES if n in known)
    yield from (FontProperties(fname=path, size=FONT_SIZE) for path in _font_files())


@cache
def _font_files() -> list[str]:
    """Asks the system, as Matplotlib's own list lacks any font installed since its first start."""
    names = {path: Path(path).stem.lower() for path in font_manager.findSystemFonts()}
    real = [path for path, name in names.items() if "lastresort" not in name]
    return sorted(real, key=lambda p: ("bold" in names[p], "sans" not in names[p], names[p]))


def width(text: str) -> float:
    return max(map(_line_width, text.split("\n")))


@cache
def _line_width(line: str) -> float:
    return _RULER.get_text_width_height_descent(line, font_for(line) or _PLAIN, False)[0] / DPI


def height(text: str) -> float:
    return LINE * len(text.splitlines())


def fit(text: str, room: float, lines: int = 2) -> str:
    """Wrap `text` to `room`. If it is still too long it loses its middle, as ends differ most."""
    text = " ".join(text.split())
    if width(text) <= room:
        return text
    for letters in range(int(len(text) * room / width(text)) + 2, 1, -1):
        parts = _wrapped(text, letters)
        if len(parts) > lines:
            tail = letters - 1 if lines > 1 else (letters - 1) // 2
            head = "\n".join([*parts[: lines - 1], ""]) or text[:tail]
            parts = [f"{head}…{text[len(text) - tail :]}"]
        if width(wrapped := "\n".join(parts)) <= room:
            return wrapped
    return "…"


def _wrapped(text: str, letters: int) -> list[str]:
    """Lines of at most so many letters, broken after a space or an underscore where possible."""
    pattern = rf".{{1,{letters}}}(?:$|(?<=[_ ])|(?= ))|.{{{letters}}}"
    return [line.strip() for line in re.findall(pattern, text) if line.strip()]
