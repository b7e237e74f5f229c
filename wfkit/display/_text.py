"""Metrics as rows of text, for the terminal and for HTML tables."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from math import floor, log10
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COSTS = ("llm_cost", "total_cost")
_HEADINGS = {
    "accuracy": "accuracy",
    "auto_rate": "auto",
    "human_rate": "human",
    "failure_rate": "failed",
    "auto_error": "auto error",
    "loop_rate": "loops",
    "llm_cost": "LLM cost",
    "total_cost": "total cost",
}


def printable(text: str) -> str:
    """The text without control characters, which drive a terminal and break XML."""
    return _CONTROL.sub("\ufffd", text)


def shorten(text: str, most: int) -> str:
    """One printable line of at most this length."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def money(amount: float | None) -> str:
    """At least two significant digits, and no exponent."""
    if not amount:
        return "unknown" if amount is None else "0"
    return f"{amount:,.{max(3, 1 - floor(log10(abs(amount))))}f}"


def metric_text(name: str, value: float | None) -> str:
    if name in _COSTS:
        return money(value)
    if value is None:
        return "-"
    if name == "n":
        return f"{value:,}"
    return f"{value:.3f}" if name in ("llm_calls", "mcc", "weighted_f1") else f"{value:.1%}"


def metric_rows(
    metrics: Mapping[str, Any], intervals: Mapping[str, tuple[float, float] | None]
) -> list[list[str]]:
    """A header, then each metric with its interval."""
    rows = [["metric", "value", "95% interval"]]
    for name, value in metrics.items():
        interval = " to ".join(metric_text(name, bound) for bound in intervals.get(name) or ())
        rows.append([name, metric_text(name, value), interval])
    return rows


def grid_rows(
    points: Sequence[Mapping[str, Any]], metrics: Sequence[Mapping[str, Any]]
) -> list[list[str]]:
    """A header, then each point with the main metrics. Failures show only if there are any."""
    failed = any(row["failure_rate"] for row in metrics)
    names = [name for name in _HEADINGS if failed or name != "failure_rate"]
    rows = [[*points[0], *(_HEADINGS[name] for name in names)]]
    for point, row in zip(points, metrics, strict=True):
        settings = [
            f"{v:.2f}" if isinstance(v, float) and v == round(v, 2) else str(v)
            for v in point.values()
        ]
        rows.append([*(shorten(s, 40) for s in settings), *(metric_text(n, row[n]) for n in names)])
    return rows


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [" " * (w - _width(cell)) + cell for cell, w in zip(rest, widths[1:], strict=True)]
        lines.append("  ".join([first + " " * (widths[0] - _width(first)), *cells]).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
