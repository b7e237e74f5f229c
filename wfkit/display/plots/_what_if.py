"""Error, reviews and cost in each of several scenarios."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wfkit.display._quantities import figure_text
from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, GREY, RED, captioned_figure, style


def what_if_plot(table: pd.DataFrame, max_error: float, headline: str, caption: str) -> Figure:
    """The first row of `table` is the scenario with no change."""
    with style():
        figure = captioned_figure(2 + 0.42 * len(table), headline, caption)
        error, reviews, cost = figure.subplots(1, 3, sharey=True, width_ratios=[2.3, 1, 1])
        places = range(len(table))
        for place, (_, row) in enumerate(table.iterrows()):
            over = row["auto_error"] > max_error
            bounds, colour = row[["auto_error_low", "auto_error_high"]], RED if over else BLUE
            error.plot(bounds, [place, place], color=colour)
            error.plot(row["auto_error"], place, "X" if over else "o", color=colour)
        top = 1.5 * table["auto_error_high"].fillna(0).clip(lower=max_error).max()
        for place, verdict in enumerate(table["verdict"]):
            error.text(0.96 * top, place, verdict, ha="right", va="center")
        error.axvline(max_error, color=GREY, linestyle=":")
        error.set(title="Error, against the dotted target", xlabel="of automated tickets")
        error.set(xlim=(0, top), ylim=(len(table) - 0.5, -0.5))
        error.xaxis.set_major_formatter(PercentFormatter(1))
        for ax in (reviews, cost):
            ax.tick_params(left=False)
        error.set_yticks(places, [shorten(name, 30) for name in table.index])
        for ax, name, title, unit in (
            (reviews, "reviews", "Reviews", "tickets to people"),
            (cost, "total_cost", "Cost", "per ticket"),
        ):
            bars = ax.barh(places, table[name].fillna(0), 0.6, color=[GREY] + [BLUE] * len(table))
            ax.bar_label(bars, [figure_text(name, value) for value in table[name]], padding=3)
            ax.set(title=title, xlabel=unit, xlim=(0, 1.35 * table[name].fillna(0).max() or 1))
        return figure
