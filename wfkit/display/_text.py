"""Metrics as rows of text, for the terminal and for HTML tables."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from math import floor, isnan, log10
from typing import Any, Literal

from wfkit._errors import printable

FigureKind = Literal["rate", "count", "money", "score"]
_TROUBLES = ("failure_rate", "fallback_rate")
_HEADINGS = {
    "accuracy": "accuracy",
    "auto_rate": "auto",
    "human_rate": "human",
    "failure_rate": "failed",
    "fallback_rate": "fallback",
    "auto_error": "auto error",
    "loop_rate": "loops",
    "llm_cost": "LLM cost",
    "total_cost": "total cost",
}


def shorten(text: str, most: int) -> str:
    """One printable line of at most this length."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def money(amount: float | None, currency: str | None = None) -> str:
    """At least two significant digits, and no exponent."""
    if not amount:
        return "unknown" if amount is None else "0"
    figure = f"{amount:,.{max(3, 1 - floor(log10(abs(amount))))}f}"
    return f"{figure} {currency}" if currency else figure


def metric_text(value: float | None, kind: FigureKind) -> str:
    value = None if value is None or isnan(value) else value
    if kind == "money":
        return money(value)
    if value is None:
        return "-"
    if kind == "rate":
        return f"{value:.1%}"
    return f"{value:,}" if kind == "count" and isinstance(value, int) else f"{value:,.3f}"


def _by_name(name: str, value: float | None, rates: Collection[str] | None = None) -> str:
    if name.endswith("_cost"):
        return metric_text(value, "money")
    return metric_text(value, "rate" if rates is None or name in rates else "count")


def metric_rows(
    metrics: Mapping[str, Any],
    intervals: Mapping[str, tuple[float, float] | None],
    rates: Collection[str] | None = None,
) -> list[list[str]]:
    """A header, then each metric with its interval."""
    rows = [["metric", "value", "95% interval"]]
    for name, value in metrics.items():
        bounds = (_by_name(name, bound, rates) for bound in intervals.get(name) or ())
        rows.append([shorten(name, 40), _by_name(name, value, rates), " to ".join(bounds)])
    return rows


def grid_rows(
    points: Sequence[Mapping[str, Any]], metrics: Sequence[Mapping[str, Any]]
) -> list[list[str]]:
    """A header, then each point with the main metrics. Troubles show only if there are any."""
    names = [n for n in _HEADINGS if n not in _TROUBLES or any(row.get(n) for row in metrics)]
    rows = [[*points[0], *(_HEADINGS[name] for name in names)]]
    for point, row in zip(points, metrics, strict=True):
        settings = [
            f"{v:.2f}" if isinstance(v, float) and v == round(v, 2) else str(v)
            for v in point.values()
        ]
        figures = [_by_name(name, row.get(name)) for name in names]
        rows.append([*(shorten(setting, 40) for setting in settings), *figures])
    return rows


def text_table(rows: Sequence[Sequence[str]], left: bool = False) -> str:
    """Aligned columns: the first to the left, and the others to the right unless `left`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return cell + gap if left or not column else gap + cell

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
