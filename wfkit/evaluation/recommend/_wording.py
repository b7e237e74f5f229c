"""The sentences and tables that follow a recommendation."""

from collections.abc import Sequence
from math import isnan

import pandas as pd
from scipy.special import bdtr

from wfkit._errors import listing
from wfkit.display._text import shorten_apart
from wfkit.evaluation.recommend._outlook import TargetResult, at_target, labels_needed
from wfkit.evaluation.recommend._threshold_tests import Curve, fewest_automated, passing

_STABLE = 0.8
"""A result that fewer resamples than this would certify is called fragile."""
_NO_CHANCE, _LIKELY = 0.01, 0.8
"""Of more labels certifying a threshold."""
_MOST_QUEUES = 10
_CONCENTRATED = 0.8


def percent(share: float | None) -> str:
    return f"{100 * (share or 0):g}%"


def fragility(curve: Curve, n: int, max_error: float, delta: float) -> list[str]:
    share = at_target(curve, n, max_error, delta).certified_share
    if not share < _STABLE:
        return []
    return [
        f"The result is fragile: another sample of this size would certify a threshold only "
        f"{share:.0%} of the time."
    ]


def labels_sentence(curve: Curve, n: int, max_error: float, delta: float) -> str:
    needed = labels_needed(curve, n, max_error, delta)
    size = f"{needed.low:,.0f}" + (f" to {needed.high:,.0f}" if needed.high > needed.low else "")
    tickets = "labelled tickets to test on" if curve.order else "labelled tickets"
    if needed.chance >= _LIKELY:
        return f"About {size} {tickets} could certify one."
    if needed.chance > _NO_CHANCE:
        return (
            "These tickets cannot tell whether more labels would certify one. If they would, it "
            f"takes about {size} {tickets}."
        )
    return (
        "Even its surest answers are wrong too often, so more labels will help only a model that "
        "learns from them."
    )


def unmet_bounds(curve: Curve, n: int, max_error: float, delta: float) -> list[str]:
    """The bounds that have too few tickets, or that fail where the overall error would pass."""
    without = passing(curve._replace(bounds=()), n, max_error, delta)
    sentences = []
    for bound, size, wrong in curve.bounds:
        if size.max() < (fewest := fewest_automated(bound.limit, delta)):
            sentences.append(
                f"There are only {size.max():,} {bound.tickets}, and a bound of "
                f"{percent(bound.limit)} needs {fewest:,} even with no mistake."
            )
        elif without and bdtr(wrong[at := without[0]], size[at], bound.limit) > delta:
            sentences.append(
                f"With {curve.auto[at] / n:.0%} automated, {wrong[at]:,} of {size[at]:,} "
                f"{bound.tickets} {bound.mistake}, which does not certify {percent(bound.limit)}."
            )
    return sentences


def concentration(queues: pd.DataFrame) -> list[str]:
    """Whether nearly all of the automation is in one queue, which is not so for all the tickets."""
    arrivals, tickets = queues["arrivals"], queues["tickets"]
    most, total = arrivals.iloc[0], arrivals.sum()
    if (
        not total
        or most < _CONCENTRATED * total
        or tickets.iloc[0] >= _CONCENTRATED * tickets.sum()
    ):
        return []
    return [
        f"{most:,} of the {total:,} automatic tickets go to one queue, {listing(queues.index[:1])}."
    ]


def target_rows(targets: Sequence[TargetResult]) -> list[list[str]]:
    header = [
        "error target",
        "automated",
        "chance that a new sample certifies",
        "its likely automation",
    ]
    rows = [
        [
            percent(target.max_error),
            "none" if target.threshold is None else f"{target.auto_rate:.1%}",
            f"{target.certified_share:.0%}",
            f"{target.auto_low:.0%} to {target.auto_high:.0%}" if target.auto_high else "none",
        ]
        for target in targets
    ]
    if any(isnan(target.certified_share) for target in targets):
        return [row[:2] for row in (header, *rows)]
    return [header, *rows] if rows else []


def queue_rows(queues: pd.DataFrame, whole: bool = False) -> list[list[str]]:
    """Unless it is to be `whole`, names are shortened and the quietest queues share a row."""
    if not queues["arrivals"].any():
        return []
    names, counts = list(map(str, queues.index)), queues.to_numpy().tolist()
    if not whole and len(queues) > _MOST_QUEUES:
        rest = queues.iloc[_MOST_QUEUES - 1 :]
        names[_MOST_QUEUES - 1 :] = [f"({len(rest):,} more)"]
        counts[_MOST_QUEUES - 1 :] = [rest.sum().tolist()]
    header = [
        "queue",
        "its tickets",
        "arrive automatically",
        "of those wrong",
        "its own sent elsewhere",
    ]
    rows = zip(names if whole else shorten_apart(names, 32), counts, strict=True)
    return [header, *([name, *(f"{count:,}" for count in row)] for name, row in rows)]
