"""A font for Chinese labels, or one piece of advice on how to get it."""

import re
import warnings
from contextlib import suppress
from functools import cache

from matplotlib.font_manager import findSystemFonts, fontManager

_CHINESE_FONT = re.compile(
    "Noto Sans (CJK|SC)|Source Han Sans|PingFang|Hiragino Sans GB|Heiti|YaHei|SimHei|WenQuanYi"
    "|Arial Unicode|Droid Sans Fallback"
)
_CHINESE = re.compile("[\u3400-\u9fff]")


@cache
def chinese_font() -> str | None:
    def known() -> str | None:
        return min(
            (f.name for f in fontManager.ttflist if _CHINESE_FONT.search(f.name)), default=None
        )

    if known() is None:
        # Matplotlib lists the fonts once, and would not see one that was installed on our advice.
        for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
            with suppress(OSError, RuntimeError, ValueError):
                fontManager.addfont(path)
    return known()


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
