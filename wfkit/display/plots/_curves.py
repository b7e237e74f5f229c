"""Accuracy, routing, loop rate and cost against a threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wfkit.display._text import shorten
from wfkit.display.plots._figure import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Picture,
    figure_of,
    mark_unknown,
    style,
)


class CurveMarks(NamedTuple):
    """The recommendation, as plain values."""

    headline: str
    max_error: float
    certified: float | None = None
    uncertified: float | None = None


def curves_plot(
    table: pd.DataFrame,
    name: str,
    mark: CurveMarks,
    title: str,
    assumptions: str,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """Four panels. `table` holds the metrics, their intervals, and two more costs by `name`.

    These are `people_cost`, and `handling_cost`, which adds the errors to it.
    """
    with style():
        if axes is None:
            figure = Picture(figsize=(10, 6.6), layout="constrained")
            axes = list(figure.subplots(2, 2, gridspec_kw={"hspace": 0.08, "wspace": 0.06}).flat)
            figure.suptitle(shorten(mark.headline, 90), fontsize=12.5, fontweight="bold")
            caption = f"{shorten(title, 110)}. Bands are 95% intervals.\n{assumptions}"
            figure.supxlabel(caption, fontsize=9, color=GREY)
        accuracy, routing, loops, cost = panels = list(np.ravel(np.array(axes, dtype=object)))
        rows = table.set_index(name)
        _accuracy(accuracy, rows, mark.max_error)
        _routing(routing, rows)
        _loops(loops, rows)
        _cost(cost, rows)
        accuracy.set_xlim(routing.get_xlim())
        for panel in panels:
            for value, label, colour, line in (
                (mark.certified, "recommended", GREEN, "-"),
                (mark.uncertified, "uncertified pick", GREY, "-."),
            ):
                if value is not None:
                    named = label if panel is accuracy else None
                    panel.axvline(value, color=colour, linestyle=line, linewidth=1.3, label=named)
            panel.set_xlabel(shorten(name, 40))
            panel.grid(axis="y", alpha=0.25)
            if panel is not cost:
                panel.yaxis.set_major_formatter(PercentFormatter(1))
        if rows["accuracy"].notna().any():
            accuracy.legend(fontsize=8.5, ncols=2, loc="lower left", columnspacing=1)
        for panel in (routing, cost):
            panel.legend(fontsize=8.5)
        return figure_of(accuracy)


def _rate(
    ax: Axes, rows: pd.DataFrame, metric: str, label: str, colour: str, line: str = "-"
) -> None:
    values, low, high = (rows[metric + suffix] for suffix in ("", "_low", "_high"))
    if metric == "auto_error":
        values, low, high = 1 - values, 1 - high, 1 - low
    ax.plot(values, color=colour, linestyle=line, label=label, marker=_marker(rows))
    ax.fill_between(rows.index, low, high, color=colour, alpha=0.14, linewidth=0)


def _marker(rows: pd.DataFrame) -> str:
    return "o" if len(rows) <= 15 else ""


def _accuracy(ax: Axes, rows: pd.DataFrame, max_error: float) -> None:
    if rows["accuracy"].isna().all():
        mark_unknown(ax, "Unknown: no ticket has a label")
        ax.set(title="Accuracy", yticks=[])
        return
    _rate(ax, rows, "auto_error", "automated tickets", BLUE)
    _rate(ax, rows, "accuracy", "model, on all tickets", ORANGE, "--")
    ax.axhline(1 - max_error, color=RED, linestyle=":", linewidth=1.2, label="target")
    # A band over a handful of tickets would stretch the axis and flatten the curves.
    lowest = min(rows["accuracy_low"].min(), 1 - rows["auto_error"].max(), 1 - max_error)
    title = "Accuracy"
    if "n_labelled" in rows:
        title += f", on the {rows['n_labelled'].max():,.0f} labelled"
    ax.set(title=title, ylabel="right label", ylim=(1 - 1.3 * (1 - lowest), 1.005))
    ax.set_yticks([tick for tick in ax.get_yticks() if max(ax.get_ylim()[0], 0) <= tick <= 1.001])


def _routing(ax: Axes, rows: pd.DataFrame) -> None:
    _rate(ax, rows, "auto_rate", "automated", BLUE)
    _rate(ax, rows, "human_rate", "to a person", ORANGE, "--")
    if rows["failure_rate"].any():
        _rate(ax, rows, "failure_rate", "failed", RED, ":")
    ax.set(title="Routing", ylabel="share of tickets", ylim=(-0.02, 1.02))


def _loops(ax: Axes, rows: pd.DataFrame) -> None:
    _rate(ax, rows, "loop_rate", "looped", BLUE)
    top = max(0.1, 1.25 * rows["loop_rate_high"].max())
    title = "Loop rate" if rows["loop_rate"].any() else "Loop rate: no ticket loops"
    ax.set(title=title, ylabel="share of tickets", ylim=(-0.02 * top, min(top, 1.02)))


def _cost(ax: Axes, rows: pd.DataFrame) -> None:
    known = rows["llm_cost"].notna().all()
    if rows["handling_cost"].notna().all():
        total = rows["total_cost" if known else "handling_cost"]
        label = "model, people and errors" if known else "people and errors"
        if "n_labelled" in rows:
            label += ", on the labelled"
    else:
        total = rows["running_cost" if known else "people_cost"]
        label = "model and people, without errors" if known else "people, without errors"
    ax.plot(total, color=BLUE, label=label, marker=_marker(rows))
    if known:
        ax.plot(rows["llm_cost"], color=ORANGE, linestyle="--", label="model alone")
    top = 1.3 * total.max() or 1
    title = "Cost" if known else "Cost, without the model's unknown price"
    ax.set(title=title, ylabel="cost per ticket", ylim=(-0.02 * top, top))
