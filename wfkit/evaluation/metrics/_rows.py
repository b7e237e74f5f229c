"""Metrics as rows of text, for the terminal and for HTML tables. The first row is the header."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wfkit.display._text import FigureKind, metric_text, shorten
from wfkit.evaluation.metrics._definitions import METRICS, Metric
from wfkit.evaluation.metrics._intervals import Interval

_OTHER_RATES = ("precision", "recall", "share", "cost_share")


def metric_rows(
    values: Mapping[str, Any],
    intervals: Mapping[str, Interval | None],
    definitions: Mapping[str, Metric],
) -> list[list[str]]:
    """Each metric with its interval."""
    rows = [["metric", "value", "95% interval"]]
    for name in values:
        metric = definitions[name]
        bounds = map(metric.text, intervals.get(name) or ())
        rows.append([shorten(name, 40), _figure(metric, name, values), " to ".join(bounds)])
    return rows


def _figure(metric: Metric, name: str, values: Mapping[str, Any]) -> str:
    """A dash says that a figure does not apply, so one that only lacks true labels says so."""
    value = values.get(name)
    if value is None and metric.needs_label and "n_labelled" in values:
        return "unknown" if values["auto_rate"] or not values["n_labelled"] else "-"
    return metric.text(value)


def grid_rows(
    points: Sequence[Mapping[str, Any]], values: Sequence[Mapping[str, Any]]
) -> list[list[str]]:
    """Each point with the main metrics."""
    names = [
        name
        for name, metric in METRICS.items()
        if "grid" in metric.summaries
        and any(row.get(name) if metric.hide_zero else name in row for row in values)
    ]
    names.sort(key=lambda name: list(METRICS).index(METRICS[name].column_after or name))
    rows = [[*points[0], *(METRICS[name].heading for name in names)]]
    for point, row in zip(points, values, strict=True):
        settings = [
            f"{v:.2f}" if isinstance(v, float) and v == round(v, 2) else str(v)
            for v in point.values()
        ]
        figures = [_figure(METRICS[name], name, row) for name in names]
        rows.append([*(shorten(setting, 40) for setting in settings), *figures])
    return rows


def frame_rows(table: pd.DataFrame) -> list[list[str]]:
    """A table of an analysis, with its index if that has a name."""
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    kinds: dict[str, FigureKind] = dict.fromkeys(_OTHER_RATES, "rate")
    kinds |= {name: metric.kind for name, metric in METRICS.items()}

    def cell(name: str, value: Any) -> str:
        if isinstance(value, float):
            return metric_text(value, kinds.get(name, "score"))
        return f"{value:,}" if type(value) is int else shorten(str(value), 160)

    names = list(map(str, table.columns))
    rows = table.astype(object).itertuples(index=False, name=None)
    return [[shorten(name, 40).replace("_", " ") for name in names]] + [
        [cell(name, value) for name, value in zip(names, row, strict=True)] for row in rows
    ]
