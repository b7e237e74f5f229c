"""A policy's figures when it was tuned and now."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, GREY, RED, captioned_figure, style

_MOST_LABELS = 8
_PANELS = (("Error", "of automated tickets"), ("To people", "of all tickets"))


def drift_plot(
    table: pd.DataFrame, errors: "pd.Series[int]", headline: str, caption: str
) -> Figure:
    """`table` has a row for the error, then one for the share that goes to people."""
    with style():
        figure = captioned_figure(3.6, headline, caption)
        *rates, labels = figure.subplots(1, 3, width_ratios=[1, 1, 1.3])
        for ax, (title, unit), (_, row) in zip(rates, _PANELS, table.iterrows(), strict=True):
            for place, (when, colour) in enumerate((("then", GREY), ("now", BLUE))):
                ax.plot([place, place], row[[f"{when}_low", f"{when}_high"]], color=colour)
                ax.plot(place, row[when], "o", color=colour)
            if pd.notna(row["limit"]):
                ax.axhline(row["limit"], color=RED, linestyle=":", label="limit")
                ax.legend(fontsize=8.5, loc="upper left")
            ax.set_xticks([0, 1], ["when tuned", "now"])
            ax.set(title=title, ylabel=unit, xlim=(-0.6, 1.6), ylim=(0, 1.15 * ax.get_ylim()[1]))
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        most = errors[:_MOST_LABELS]
        labels.barh(range(len(most)), most, 0.6, color=BLUE)
        labels.set_yticks(range(len(most)), [shorten(label, 28) for label in most.index])
        labels.set(title="Errors by true label" if len(most) else "No errors", xlabel="tickets")
        labels.set(ylim=(max(len(most), 4) - 0.5, -0.5), xlim=(0, None))
        labels.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        return figure
