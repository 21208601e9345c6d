"""Lists the fonts that Matplotlib should fall back on for a user's text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from pipeline.report.drawing.style import FONT

PREFERRED = (FONT, "Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC")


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
        order = {name: place for place, name in enumerate(PREFERRED)}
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
