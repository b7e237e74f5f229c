"""The candidates of a tuning, by the automation that each was expected to certify."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, ORANGE, Picture, figure_of, style

_PALE = "#b8c4ce"


def candidates_plot(
    table: pd.DataFrame, certified: float, title: str, ax: Axes | None = None
) -> Figure:
    """`table` has the columns `candidate`, `expected_auto` and `chosen`."""
    with style():
        if ax is None:
            ax = Picture(figsize=(8, 1.7 + 0.36 * len(table)), layout="constrained").subplots()
        places, chosen = range(len(table)), int(table["chosen"].argmax())
        colours = [BLUE if is_chosen else _PALE for is_chosen in table["chosen"]]
        ax.barh(places, table["expected_auto"], 0.62, color=colours)
        for place, share in enumerate(table["expected_auto"]):
            end = max(share, certified) if place == chosen else share
            ax.text(end + 0.02, place, f"{share:.0%}", va="center")
        label = f"certified on held-out tickets: {certified:.0%}"
        ax.plot(certified, chosen, "D", color=ORANGE, markeredgecolor="black", label=label)
        ax.set_yticks(places, [shorten(name, 56) for name in table["candidate"]])
        ax.set(xlim=(0, 1.12), xticks=[0, 0.25, 0.5, 0.75, 1], ylim=(len(table) - 0.4, -0.6))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlabel("share of tickets automated, as expected from the learning tickets")
        ax.set_title(shorten(title, 100), fontweight="bold", loc="right", pad=24)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 0.98), borderaxespad=0, fontsize=8.5)
        return figure_of(ax)
