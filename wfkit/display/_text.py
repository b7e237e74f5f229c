"""Figures and tables as text."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from math import floor, isnan, log10
from typing import Literal

from wfkit._errors import printable

FigureKind = Literal["rate", "count", "money", "score"]


def shorten(text: str, most: int) -> str:
    """One printable line of at most this length."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def shorten_apart(names: Sequence[str], most: int) -> list[str]:
    """Each name shortened. Those that would then look alike lose their middle, or stay whole."""

    def without_middle(name: str) -> str:
        line = shorten(name, len(name))
        return line if len(line) <= most else f"{line[: most // 3]}…{line[most // 3 + 1 - most :]}"

    short = [shorten(name, most) for name in names]
    for longer in (without_middle, lambda name: shorten(name, len(name))):
        times = Counter(short)
        short = [longer(n) if times[s] > 1 else s for n, s in zip(names, short, strict=True)]
    return short


def excerpt(text: str, most: int) -> str:
    """The text, or its start and its end around a note of how much is left out."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters are left out …]\n{text[-half:]}"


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
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - display_width(cell))
        return cell + gap if left or not column else gap + cell

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows)


def display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
