"""A simulation's figures as text. A name's ending says what kind of quantity it is."""

from collections.abc import Hashable, Mapping
from math import ceil
from typing import Any

from wfkit.display._text import money

_SHARES = ("_rate", "_error", "accuracy", "utilisation")


def is_share(name: str) -> bool:
    """A priority may follow the figure's name, after a comma or a slash."""
    return name.partition(",")[0].partition("/")[0].endswith(_SHARES)


def figure_text(name: str, value: float | None) -> str:
    kind = name.partition(",")[0]
    if value is None or value != value:
        return "unknown" if kind.endswith("_cost") else "-"
    if is_share(name):
        return f"{value:.1%}"
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    if kind.endswith("_cost") and value < 1:
        return money(value)
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def error_text(error: float | None, among: float) -> str:
    """A share of wrong tickets. If there are tickets and no share, their labels are missing."""
    is_missing = error is None or error != error
    return "unknown" if is_missing and among else figure_text("error_rate", error)


def interval_text(name: str, interval: tuple[float, float] | None) -> str:
    low, high = (figure_text(name, bound) for bound in interval or (None, None))
    return "" if low == high else f"{low} to {high}"


def duration(minutes: float) -> str:
    if minutes < 1:
        return f"{60 * minutes:.0f} seconds"
    return f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"


def period(minutes: float) -> str:
    """A stretch of time in its largest whole unit, such as "one week" or "36 hours"."""
    for unit, length in (("week", 10_080), ("day", 1440), ("hour", 60)):
        if minutes == length:
            return f"one {unit}"
        if not minutes % length:
            return f"{minutes / length:,.0f} {unit}s"
    return f"{minutes / 60:,.4g} hours"


def cost_text(amount: float, currency: str | None) -> str:
    return f"{figure_text('total_cost', amount)} {currency or ''}".strip()


def cell_text(pair: Mapping[Hashable, Any]) -> str:
    """A pair of threshold and head count: its cost, or the first reason why it will not do."""
    if pair["overloaded"]:
        return "overloaded"
    if not pair["meets_service_target"]:
        return f"up to {ceil(100 * pair['missed_rate_bound'])}% late"
    if pair["error_unknown"]:
        return f"{cost_text(pair['running_cost'], pair['currency'])} + ?"
    if not pair["meets_error_target"]:
        return "too many errors" if pair["error_too_high"] else "uncertified"
    return cost_text(pair["cost"], pair["currency"])
