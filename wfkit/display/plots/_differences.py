"""Paired differences with their intervals."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wfkit.display._text import FigureKind, shorten
from wfkit.display.plots._figure import BLUE, GREY, RED, Picture, figure_of, mark_unknown, style

_PANELS = {
    "accuracy": "Accuracy",
    "auto_rate": "Automated",
    "auto_error": "Error among automated",
    "total_cost": "Total cost",
}


def differences_plot(
    table: pd.DataFrame,
    kinds: Mapping[str, FigureKind],
    lower_is_better: Collection[str],
    title: str,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """`table` is indexed by evaluation and metric."""
    names = [shorten(name, 32) for name in table.index.unique(0)]
    with style():
        if axes is None:
            figure = Picture(figsize=(10, 1.9 + 0.35 * len(names)), layout="constrained")
            axes = list(figure.subplots(1, len(_PANELS), sharey=True))
            figure.suptitle(shorten(title, 100), fontsize=11.5, fontweight="bold")
            caption = "Bars are 95% intervals. ▲ better, ▼ worse, ● no clear change."
            figure.supxlabel(caption, fontsize=9, color=GREY)
        for ax, (metric, heading) in zip(axes, _PANELS.items(), strict=True):
            unit, scale = ("points", 100) if kinds[metric] == "rate" else ("money per ticket", 1)
            rows = cast(pd.DataFrame, table.xs(metric, level=1))
            for place, (_, row) in enumerate(rows.iterrows()):
                gain = -row["difference"] if metric in lower_is_better else row["difference"]
                colour, marker = (BLUE, "^") if gain > 0 else (RED, "v")
                colour, marker = (colour, marker) if row["significant"] else (GREY, "o")
                ax.plot(scale * row[["low", "high"]], [place] * 2, color=colour, linewidth=2)
                ax.plot(scale * row["difference"], place, marker, color=colour, markersize=9)
            reach = 1.2 * scale * np.nan_to_num(rows[["low", "high"]].abs().to_numpy()).max() or 1
            if rows["difference"].isna().all():
                mark_unknown(ax, "unknown")
            else:
                ax.axvline(0, color="black", linewidth=0.8)
            ax.set(title=heading, xlabel=f"change, in {unit}", xlim=(-reach, reach))
            ax.set_yticks(range(len(names)), names)
            ax.set_ylim(len(names) - 0.5, -0.5)
        return figure_of(axes[0])
