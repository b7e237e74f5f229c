"""A font for the texts that are in Chinese, or one piece of advice on how to get it."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache

from matplotlib.artist import Artist
from matplotlib.font_manager import findSystemFonts, fontManager, get_font, weight_dict
from matplotlib.text import Text

USUAL_FONT = "DejaVu Sans"
_CHINESE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans SC", "Noto Sans CJK", "Source Han Sans", "PingFang",
    "Hiragino Sans GB", "Microsoft YaHei", "Heiti", "SimHei", "WenQuanYi", "Arial Unicode",
    "Droid Sans Fallback",
)  # fmt: skip
"""Parts of the fonts' names, best first."""
_CHINESE = re.compile("[\u3400-\u9fff]")


def add_chinese_font(artist: Artist) -> None:
    """Give it as a fallback to the texts that the usual font cannot draw, and to no others."""
    for text in artist.findobj(Text):
        if set(text.get_text()) <= _usual_characters():
            continue
        families = text.get_fontfamily()
        if (font := chinese_font()) and font not in families:
            text.set_fontfamily([families[0], font, *families[1:]])


@cache
def _usual_characters() -> set[str]:
    return {"\n", *map(chr, get_font(fontManager.findfont(USUAL_FONT)).get_charmap())}


@cache
def chinese_font() -> str | None:
    # Matplotlib lists the fonts once, and would not see one that was installed on our advice.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
    names = sorted({font.name for font in fontManager.ttflist})
    best = next((name for part in _CHINESE_FONTS for name in names if part in name), None)
    if best:
        _fill_in_weights(best)
    return best


def _fill_in_weights(name: str) -> None:
    """List the nearest face for normal and for bold. Matplotlib would take it too, but warn."""
    faces = {
        int(weight_dict.get(str(font.weight), font.weight)): font
        for font in fontManager.ttflist
        if font.name == name
    }
    for weight in {weight_dict["normal"], weight_dict["bold"]} - faces.keys():
        nearest = min(faces, key=lambda known: abs(known - weight))
        fontManager.ttflist.append(replace(faces[nearest], weight=weight))


def lacks_font(text: str) -> bool:
    """Whether the text cannot be drawn. The first time, it says what to do."""
    if _CHINESE.search(text) and chinese_font() is None:
        _advise()
        return True
    return False


@cache
def _advise() -> None:
    warnings.warn(
        "No font for Chinese is installed, so pictures show its characters as boxes. Install Noto "
        'Sans CJK ("apt install fonts-noto-cjk" on Debian or Ubuntu), then start Python again.',
        stacklevel=1,
    )
