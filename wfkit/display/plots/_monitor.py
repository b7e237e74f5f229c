"""A shipped policy's error with its bounds over time."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, ORANGE, RED, captioned_figure, style

_MOST_LABELS = 8


def monitor_plot(
    history: pd.DataFrame,
    errors: pd.DataFrame,
    *,
    name: str,
    limit: float | None,
    window: int,
    headline: str,
    caption: str,
) -> Figure:
    with style():
        figure = captioned_figure(4, headline, caption)
        course, labels = figure.subplots(1, 2, width_ratios=[2.6, 1])
        course.set(ylabel=shorten(name, 40), xlabel="runs that count, in the order of starting")
        course.yaxis.set_major_formatter(PercentFormatter(1))
        if len(history) and limit is not None:
            _draw_history(course, history, limit, window)
        most = errors["errors"][:_MOST_LABELS] if len(errors) else pd.Series(dtype=int)
        labels.barh(range(len(most)), most, 0.6, color=BLUE)
        labels.set_yticks(range(len(most)), [shorten(label, 24) for label in most.index])
        labels.set(title="Errors by true label" if len(most) else "No errors", xlabel="tickets")
        labels.set(ylim=(max(len(most), 4) - 0.5, -0.5), xlim=(0, None))
        labels.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        return figure


def _draw_history(ax: Axes, history: pd.DataFrame, limit: float, window: int) -> None:
    numbers, recent = history.index, history["recent"].dropna()
    ax.fill_between(
        numbers, history["low"], history["high"], color=BLUE, alpha=0.15, lw=0, label="bounds"
    )
    ax.plot(numbers, history["rate"], color=BLUE, label="so far")
    if len(recent):
        ax.plot(recent, color=ORANGE, linewidth=1.2, label=f"latest {window:,}")
    ax.axhline(limit, color=RED, linestyle=":", label="limit")
    if history["alarm"].any():
        ax.axvline(numbers[history["alarm"]][0], color="black", linestyle="--", label="alarm")
    # The first few bounds are near 100%, and would flatten the rest.
    top = max(3 * limit, history["high"].iloc[-1], *recent.nlargest(1))
    ax.set(ylim=(0, min(1.15 * top, 1.02)), xlim=(1, max(len(history), 2)))

    def tick(number: float, _: object) -> str:
        day = history["started"].get(round(number))
        return "" if day is None else f"{number:,.0f}\n{day:%Y-%m-%d}"

    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(tick))
    ax.legend(fontsize=8.5, ncols=5, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
