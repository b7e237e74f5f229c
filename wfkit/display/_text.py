"""Figures and tables as text."""

import unicodedata
from collections.abc import Sequence
from math import floor, isnan, log10
from typing import Literal

from wfkit._errors import printable

FigureKind = Literal["rate", "count", "money", "score"]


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


def text_table(rows: Sequence[Sequence[str]], left: bool = False) -> str:
    """Aligned columns: the first to the left, and the others to the right unless `left`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return cell + gap if left or not column else gap + cell

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
