"""Two runs on the same tickets: McNemar's test, its general form, and the paired bootstrap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from wfkit._errors import counted
from wfkit.evaluation.metrics._intervals import Interval

_RESAMPLES = 2000
_AT_ONCE = 50
LEVEL = 0.05
"""A difference with a lower p-value is called significant."""


def mcnemar(lost: int, gained: int) -> float:
    """The exact two-sided p-value, from the tickets on which two runs differ."""
    return (
        min(1.0, 2 * float(bdtr(min(lost, gained), lost + gained, 0.5))) if lost + gained else 1.0
    )


def accuracy_verdict(name: str, other: str, gained: int, lost: int, p: float) -> str:
    """In plain words, what McNemar's `p` says of `name` against `other`."""
    counts = f"it fixes {counted(gained, 'ticket')} and breaks {lost:,}"
    if not p < LEVEL:
        return f"{name} is not clearly apart from {other}: {counts}, which could be chance."
    better = "more" if gained > lost else "less"
    return f"{name} is {better} accurate than {other}: {counts}, which is unlikely to be chance."


def paired_interval(parts: NDArray[Any]) -> Interval | None:
    """A seeded 95% interval for the second mean less the first.

    Each row is a ticket: its first value, whether that counts, its second, whether that counts.
    """
    if len(parts) < 2 or np.isnan(parts).any():
        return None
    kinds, counts = np.unique(parts, axis=0, return_counts=True)
    random, sums = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // _AT_ONCE):
        sums.append(random.multinomial(len(parts), counts / len(parts), _AT_ONCE) @ kinds)
    drawn = np.concatenate(sums)
    first, among_first, second, among_second = drawn[(drawn[:, 1] > 0) & (drawn[:, 3] > 0)].T
    if not len(first):
        return None
    low, high = np.quantile(second / among_second - first / among_first, [0.025, 0.975])
    return round(float(low), 15), round(float(high), 15)


def swap_test(parts: NDArray[Any]) -> float:
    """The seeded two-sided p-value from swapping the two sides of tickets at random.

    The bootstrap's interval is too narrow to judge by when only a few tickets differ.
    """
    totals = parts.sum(axis=0)
    if np.isnan(totals).any() or not (totals[1] and totals[3]):
        return np.nan
    moves, counts = np.unique(parts[:, [2, 3, 0, 1]] - parts, axis=0, return_counts=True)
    random, sums = np.random.default_rng(0), [totals[None]]
    for _ in range(_RESAMPLES // _AT_ONCE):
        sums.append(totals + random.binomial(counts, 0.5, (_AT_ONCE, len(counts))) @ moves)
    drawn = np.concatenate(sums)
    first, among_first, second, among_second = drawn[(drawn[:, 1] > 0) & (drawn[:, 3] > 0)].T
    gaps = np.abs(second / among_second - first / among_first)
    return float((gaps >= gaps[0] * (1 - 1e-9)).mean())
