"""What all plots share: the look, fonts for Chinese, and a figure that shows itself."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from textwrap import fill
from typing import Any, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from wfkit.display._text import shorten
from wfkit.display.plots._fonts import USUAL_FONT, add_chinese_font, lacks_font

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#616e7c"


def series() -> Iterator[dict[str, Any]]:
    """A colour and a line style for each of several curves."""
    colours = cycle((BLUE, ORANGE, "#cc79a7", "#56b4e9", "#000000"))
    for colour, line in zip(colours, cycle(("-", "--", "-.")), strict=False):
        yield {"color": colour, "linestyle": line}


class Picture(Figure):
    """A figure that a notebook shows once, without pyplot and its global state."""

    def draw(self, renderer: RendererBase) -> None:
        add_chinese_font(self)
        super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        advised = lacks_font("".join(text.get_text() for text in self.findobj(Text)))
        with warnings.catch_warnings():
            if advised:
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


@contextmanager
def style() -> Iterator[None]:
    settings: Any = {
        "font.family": [USUAL_FONT, "sans-serif"],
        "font.size": 9.5,
        "text.parse_math": False,  # A label may hold "$".
        "axes.titlesize": 10.5,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.edgecolor": "none",
        "legend.framealpha": 0.9,
    }
    with matplotlib.rc_context(settings):
        yield


def figure_of(ax: Axes) -> Figure:
    """The figure of a finished plot, which may be the user's own and so no `Picture`."""
    figure = cast(Figure, ax.figure)
    add_chinese_font(figure)
    return figure


def captioned_figure(height: float, headline: str, caption: str) -> Picture:
    """The frame of a simulation's picture: its finding above, and its assumptions below."""
    figure = Picture(figsize=(10, height), layout="constrained")
    figure.suptitle(fill(shorten(headline, 290), 98), fontsize=11.5, fontweight="bold")
    figure.supxlabel(fill(shorten(caption, 580), 145), fontsize=8.5, color=GREY)
    return figure


def mark_unknown(ax: Axes, text: str) -> None:
    """Say in the middle of an empty panel why it is empty."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
