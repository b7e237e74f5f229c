"""A review queue over time."""

from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wfkit.display._quantities import figure_text
from wfkit.display._text import shorten
from wfkit.display.plots._figure import BLUE, GREY, ORANGE, RED, captioned_figure, style

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MOST_PRIORITIES = 8


def queue_plot(
    backlog: pd.DataFrame,
    staffing: pd.DataFrame,
    priorities: pd.DataFrame,
    max_missed: float,
    first_hour: float,
    headline: str,
    caption: str,
) -> Figure:
    """`first_hour` counts from a Monday's midnight."""
    with style():
        figure = captioned_figure(5.8, headline, caption)
        panels = figure.subplot_mosaic("bm;sm", width_ratios=[3, 1])
        waiting, staff, hours = panels["b"], panels["s"], backlog.index[-1]
        waiting.plot(backlog["waiting"], color=BLUE)
        waiting.fill_between(backlog.index, backlog["low"], backlog["high"], alpha=0.2, lw=0)
        waiting.set(title="Backlog", ylabel="tickets waiting")
        staff.stairs(
            staffing["needed"], backlog.index, fill=True, color=ORANGE, label="work coming"
        )
        staff.stairs(staffing["on_duty"], backlog.index, color=BLUE, linewidth=1.6, label="on duty")
        staff.set(title="Work against staff", ylabel="reviewers", xlabel="hours from the start")
        staff.set_ylim(0, 1.25 * staffing.to_numpy().max() or 1)
        staff.legend(ncols=2, loc="upper right", fontsize=8.5, borderaxespad=0)
        for panel in (waiting, staff):
            panel.set(xlim=(0, hours), ylim=(0, max(panel.get_ylim()[1], 1)))
            panel.grid(alpha=0.25)
            if 48 <= hours <= 336:
                days = range(ceil(hours / 24))
                names = [_DAYS[(int(first_hour) // 24 + day) % 7] for day in days]
                panel.set_xticks([24 * day for day in days], names)
                staff.set_xlabel("day, marked at its first midnight")
        _missed(panels["m"], priorities[:_MOST_PRIORITIES], max_missed)
        return figure


def _missed(ax: Axes, priorities: pd.DataFrame, max_missed: float) -> None:
    places, missed = range(len(priorities)), priorities["missed_rate"]
    reach = [missed - priorities["missed_rate_low"], priorities["missed_rate_high"] - missed]
    bars = ax.bar(places, missed, 0.6, yerr=reach, color=BLUE, ecolor=GREY, capsize=3)
    ax.bar_label(bars, [figure_text("missed_rate", share) for share in missed], padding=2)
    ax.axhline(max_missed, color=RED, linestyle=":", label="allowed")
    targets = priorities["target_minutes"].items()
    ax.set_xticks(places, [f"{shorten(str(name), 8)}\n{target:g}" for name, target in targets])
    ax.set(title="Missed targets", ylabel="share of reviews", xlabel="priority, target in minutes")
    ax.set(ylim=(0, 1.2 * ax.get_ylim()[1]), xlim=(-0.8, len(priorities) - 0.2))
    ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(ax.get_ylim()[1], 1.001)])
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize=8.5, loc="upper right")
