"""Holding what a model has read against the email's own words and numbers."""

import re
from collections.abc import Collection
from contextlib import suppress

from wfkit.recipes._amounts import read_amount
from wfkit.recipes._orders._words import codes_in, folded

# A number that is no part of a code, a date or a longer number. An "x" may come before it.
_NUMBER = re.compile(r"(?<![a-wyz0-9/-])(?<!\d[.,])\d+(?:[.,]\d+)*(?![\d/-])")
_TOTAL = re.compile(r"(?:total|合计|总计|总额|小计)(?: price| amount|金额)?[ \t:|=]*(.*)")
_BEFORE_A_REFERENCE = re.compile(r"^\D*[\s:：#\u4e00-\u9fff](?=.*\d)")
_MOST_SUMS = 1000


def bare_reference(reference: str | None) -> str | None:
    """Without words such as "Order no.", so that an order which comes again has the same one."""
    return _BEFORE_A_REFERENCE.sub("", (reference or "").strip()) or None


def possible_quantities(text: str, sku: str, price: float) -> set[float]:
    """What the rows that name the SKU could order. It is empty if they have no number for it.

    Each row gives one whole number that is neither the price nor an amount. The rows add up, or
    else they repeat one another, as a summary does.
    """
    code, rows = folded(sku), list[set[float]]()
    for row in folded(text).splitlines():
        numbers = _numbers(row.replace(code, " ")) if code in codes_in(row) else set()
        money = {price, *(round(number * price, 2) for number in numbers)}
        if counts := {number for number in numbers - money if number % 1 == 0}:
            rows.append(counts)
    if not rows:
        return set()
    sums = {0.0}
    for counts in rows:
        sums = set(sorted({so_far + count for so_far in sums for count in counts})[:_MOST_SUMS])
    return sums | set.intersection(*rows)


def stated_totals(text: str, read: float | None, others: Collection[float]) -> list[float]:
    """The sums after a word for a total, and the one that the model read.

    That one counts only if the text has it, and it is not among `others`, such as a unit price.
    """
    totals = []
    for written in _TOTAL.findall(folded(text)):
        with suppress(ValueError):
            totals.append(read_amount(written.rstrip(". 。")))
    if read not in others and read in _numbers(folded(text)):
        totals.append(read)
    return [total for total in totals if total is not None]


def _numbers(text: str) -> set[float]:
    """With both readings of one such as 1,200, and the parts of one such as 4,80.00."""
    numbers = set[float]()
    for written in _NUMBER.findall(text):
        try:
            numbers.add(read_amount(written) or 0)
        except ValueError:
            parts = re.split("[.,]", written)
            numbers.update(map(float, ["".join(parts), *parts]))
    return numbers
