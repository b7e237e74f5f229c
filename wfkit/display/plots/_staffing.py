"""The map of threshold against head count."""

from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from wfkit.display._quantities import cell_text, error_text, figure_text
from wfkit.display._text import shorten
from wfkit.display.plots._figure import GREY, captioned_figure, style

# They differ in lightness too, and each cell says its state in words.
_FINE, _WRONG, _LATE, _ENDLESS = "#9fd0ee", "#e8eaed", "#fbe3ae", "#e79a62"
_KEY = {
    _FINE: "meets both targets: its cost",
    _WRONG: "error too high, or uncertified",
    _LATE: "too many reviews may be late",
    _ENDLESS: "the queue keeps growing",
}
_UNKNOWN = {_WRONG: "error unknown (?), or not met"}


def staffing_plot(
    table: pd.DataFrame, name: str, best: int | None, *, period: str, headline: str, caption: str
) -> Figure:
    """`best` is the row to mark."""
    thresholds, heads = table.drop_duplicates(name), sorted(set(table["reviewers"]))
    columns = thresholds[name].tolist()
    with style():
        figure = captioned_figure(min(3.2 + 0.48 * len(heads), 12), headline, caption)
        ax, size = figure.subplots(), min(9, 85 / len(columns))
        for number, pair in table.to_dict("index").items():
            x, y = columns.index(pair[name]), heads.index(pair["reviewers"])
            colour = _FINE if pair["meets_error_target"] else _WRONG
            if not pair["meets_service_target"]:
                colour = _ENDLESS if pair["overloaded"] else _LATE
            chosen = number == best
            cell = Rectangle((x - 0.5, y - 0.5), 1, 1, fc=colour, lw=2, zorder=1 + chosen)
            ax.add_patch(cell).set(edgecolor="black" if chosen else "white", clip_on=False)
            weight = "bold" if chosen else "normal"
            words = fill(cell_text(pair), max(95 // len(columns), 9), break_long_words=False)
            ax.text(x, y, words, ha="center", va="center", size=size, weight=weight)
        labels = [
            f"{value:.4g}\n{figure_text('auto_rate', auto)}\n{error_text(error, auto)}"
            for value, auto, error in thresholds[[name, "auto_rate", "auto_error"]].to_numpy()
        ]
        ax.set_xticks(range(len(columns)), labels, size=size, linespacing=1.4)
        ax.annotate(
            f"{shorten(name, 16)}\nautomated\nof those wrong",
            (0, 0),
            xycoords="axes fraction",
            xytext=(-3.5, -3.5),
            textcoords="offset points",
            ha="right",
            va="top",
            size=size,
            linespacing=1.4,
            color=GREY,
        )
        hours = table.groupby("reviewers")["staff_hours"].first()
        ax.set_yticks(range(len(heads)), [_team(n, hours[n], period) for n in heads], size=8.5)
        ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(heads) - 0.5))
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0)
        meanings = _KEY | _UNKNOWN if table["error_unknown"].any() else _KEY
        key = [Patch(color=colour, label=label) for colour, label in meanings.items()]
        sizes: dict[str, Any] = {"fontsize": 8.5, "handlelength": 1.2, "columnspacing": 1.2}
        ax.legend(handles=key, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), **sizes)
        return figure


def _team(people: int, hours: float, period: str) -> str:
    who = "1 person" if people == 1 else f"{people:,} people"
    return f"{who} on a shift\n{hours:,.0f} hours in {period}"
