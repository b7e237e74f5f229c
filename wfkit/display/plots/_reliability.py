"""The reliability diagram, and risk against coverage."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from wfkit.display._text import shorten
from wfkit.display.plots._figure import GREY, Picture, figure_of, series, style

_MOST_POINTS = 400
_FEWEST_TICKETS = 20


def reliability_plot(
    table: pd.DataFrame,
    bins: pd.DataFrame,
    risks: Mapping[str, NDArray[np.float64]],
    title: str,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """`table` and `bins` are indexed by the names in `risks`."""
    with style():
        if axes is None:
            figure = Picture(figsize=(10, 4.3), layout="constrained")
            axes = list(figure.subplots(1, 2, gridspec_kw={"wspace": 0.06}))
            caption = f"{shorten(title, 110)}. Bars are 95% intervals."
            figure.supxlabel(caption, fontsize=9, color=GREY)
        left, right = axes
        left.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1, label="calibrated")
        for (name, risk), look in zip(risks.items(), series(), strict=False):
            row, own = table.loc[name], bins.loc[[name]]
            lead = f"{shorten(name, 28)}: " if len(risks) > 1 else ""
            ece = f"ECE {row['ece']:.3f}, floor {row['ece_floor']:.3f}"
            left.errorbar(
                own["confidence"],
                own["accuracy"],
                np.abs([own["accuracy"] - own["low"], own["high"] - own["accuracy"]]),
                marker="o",
                markersize=4,
                elinewidth=0.7,
                label=lead + ("no ECE" if isnan(cast(float, row["ece"])) else ece),
                **look,
            )
            first = min(_FEWEST_TICKETS, len(risk) // 5)
            shown = np.unique(np.linspace(first, len(risk) - 1, _MOST_POINTS).astype(int))
            area = "" if isnan(cast(float, row["auroc"])) else f", AUROC {row['auroc']:.2f}"
            label = f"{lead}AURC {row['aurc']:.3f}{area}"
            right.plot((shown + 1) / len(risk), risk[shown], label=label, **look)
        left.set(xlabel="confidence", ylabel="right label", ylim=(-0.02, 1.02))
        left.set_title("Under the dotted line, the model is too sure")
        right.set(xlabel="tickets automated, surest first", ylabel="error among them", xlim=(0, 1))
        right.set_title("The lower the curve, the better confidence sorts")
        right.set_ylim(0, 1.25 * right.get_ylim()[1] if right.get_ylim()[1] < 0.8 else 1)
        right.xaxis.set_major_formatter(PercentFormatter(1))
        for panel in (left, right):
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            panel.grid(alpha=0.25)
            panel.legend(fontsize=8.5)
        return figure_of(left)
