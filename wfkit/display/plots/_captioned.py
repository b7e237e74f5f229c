"""The frame of a simulation's picture: its finding above, and its assumptions below."""

from textwrap import fill

from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, GREEN, GREY, ORANGE, RED, Picture

LINES = [(BLUE, "-"), (ORANGE, "--"), (GREEN, "-."), (RED, ":"), ("#cc79a7", "-"), (GREY, "--")]
"""A colour and a dash for each of several series."""


def captioned_figure(height: float, headline: str, caption: str) -> Picture:
    figure = Picture(figsize=(10, height), layout="constrained")
    figure.suptitle(fill(shorten(headline, 190), 98), fontsize=11.5, fontweight="bold")
    figure.supxlabel(fill(shorten(caption, 400), 145), fontsize=8.5, color=GREY)
    return figure
