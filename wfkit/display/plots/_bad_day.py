"""Policies side by side through a spell of trouble."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, GREEN, GREY, ORANGE, RED, captioned_figure, style

_LINES = [(BLUE, "-"), (ORANGE, "--"), (GREEN, "-."), (RED, ":"), ("#cc79a7", "-"), (GREY, "--")]
_PANELS = {
    "calls_per_minute": ("Requests to the model", "requests a minute"),
    "backlog": ("Tickets not yet through the workflow", "tickets"),
    "spill": ("Sent to people, beyond a calm day", "tickets so far"),
    "extra_errors": ("Automated wrongly, beyond a calm day", "tickets so far"),
}


def bad_day_plot(
    timeline: pd.DataFrame, troubles: Sequence[tuple[float, float]], headline: str, caption: str
) -> Figure:
    """`timeline` goes by policy and minute, and `troubles` holds first and last minutes."""
    with style():
        figure = captioned_figure(6.2, headline, caption)
        panels = list(figure.subplots(2, 2, sharex=True).flat)
        policies = timeline.index.unique("policy")
        for ax, (column, (title, unit)) in zip(panels, _PANELS.items(), strict=True):
            lines = [
                ax.plot(timeline[column].loc[name], color=colour, linestyle=dash, linewidth=1.8)[0]
                for name, (colour, dash) in zip(policies, _LINES, strict=False)
            ]
            shades = [ax.axvspan(*span, color="black", alpha=0.07, lw=0) for span in troubles]
            low, high = min(timeline[column].min(), 0), max(timeline[column].max(), 4)
            ax.set(title=title, ylabel=unit, ylim=(low - 0.03 * high, 1.1 * high))
            ax.set_xlim(0, timeline.index.unique("minute").max())
            ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
            ax.grid(axis="y", alpha=0.25)
        for ax in panels[2:]:
            ax.set_xlabel("minutes from the start")
        names = [shorten(name, 24) for name in policies]
        panels[0].legend([*lines, shades[0]], [*names, "trouble"], fontsize=8.5)
        return figure
