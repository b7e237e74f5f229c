"""Cost against error, over the settings that a recommendation weighed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from wfkit.display._text import shorten
from wfkit.display.plots._figure import GREEN, GREY, RED, Picture, figure_of, series, style

_STEADY_SHARE = 0.1
"""An error rate over fewer of the tickets than this jumps about, and is left out."""


class FrontierLine(NamedTuple):
    """The error, cost and automated tickets at each threshold of one setting."""

    error: NDArray[np.float64]
    cost: NDArray[np.float64]
    auto: NDArray[np.int64]


def frontier_plot(
    lines: Mapping[str, FrontierLine],
    pick: tuple[float, float] | None,
    certified: bool,
    max_error: float | None,
    title: str,
    priced: bool,
    ax: Axes | None = None,
) -> Figure:
    with style():
        if ax is None:
            ax = Picture(figsize=(8, 4.6), layout="constrained").subplots()
        most = max(line.auto.max() for line in lines.values())
        for (name, line), look in zip(lines.items(), series(), strict=False):
            steady = line.auto >= max(_STEADY_SHARE * most, 1)
            ax.plot(line.error[steady], line.cost[steady], label=shorten(name, 50) or None, **look)
        if max_error is not None:
            ax.axvline(max_error, color=RED, linestyle=":", linewidth=1.2, label="error bound")
        if pick:
            label, colour = ("recommended", GREEN) if certified else ("uncertified pick", GREY)
            ax.plot(*pick, "*", markersize=16, color=colour, markeredgecolor="black", label=label)
        ax.set_title(shorten(title, 100), fontweight="bold", wrap=True)
        ax.set_xlabel("error among automated tickets (rises as the threshold falls)")
        ax.set_ylabel(f"cost per ticket: {'models and people' if priced else 'people alone'}")
        ax.set_ylim(bottom=0)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.grid(alpha=0.25)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(fontsize=8.5)
        return figure_of(ax)
