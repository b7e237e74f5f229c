"""Tests and bounds for a rate that stay valid however often they are looked at.

Both multiply likelihood ratios, whose mean cannot grow while the rate is as assumed. By Ville's
inequality, such a product ever reaches `1 / delta` with a chance of at most `delta`.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]

_WORSE_ODDS = np.array([1.2, 1.5, 2, 3, 5, 10])
_BETTER_ODDS = np.array([0.02, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9])
_HALF_SPENT = 500
"""Half of the alarm's weight is on changes that begin within this many observations."""
_BISECTIONS = 30
_MOST_NEEDED = 100_000


class Alarm(NamedTuple):
    """Positions in a sequence of observations."""

    at: int
    since: int
    """Where the change most likely began."""


def first_alarm(errors: ArrayLike, trials: ArrayLike, limit: float, delta: float) -> Alarm | None:
    """Where it is first shown that the rate has been over the limit, from the start or since later.

    Each observation has 0 or 1 in `errors`, and 0 in `trials` if the rate is not about it. A test
    begins at every observation, so that a long healthy past hardly delays the alarm. Fewer errors
    or more trials never bring it forward.
    """
    steps = _log_ratios(errors, trials, limit, _WORSE_ODDS)
    totals = steps.cumsum(axis=0)
    later = np.arange(len(steps)) + _HALF_SPENT
    starts = np.log(_HALF_SPENT / later / (later + 1))[:, None] - (totals - steps)
    begun = logsumexp(totals + np.logaddexp.accumulate(starts), axis=1) - log(len(_WORSE_ODDS))
    evidence = np.logaddexp(begun, np.log(_HALF_SPENT / (later + 1)))
    if not len(over := np.flatnonzero(evidence >= -log(delta))):
        return None
    at = int(over[0])
    return Alarm(at, int(logsumexp(totals[at] + starts[: at + 1], axis=1).argmax()))


def upper_bound(errors: ArrayLike, trials: ArrayLike, delta: float) -> Floats:
    """For counts so far, a bound on the mean rate so far. The rate may vary over time."""
    low, high = np.zeros(np.shape(errors)), np.ones(np.shape(errors))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_above = _is_shown_under(errors, trials, middle, delta)
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return high


def lower_bound(errors: ArrayLike, trials: ArrayLike, delta: float) -> Floats:
    return 1 - upper_bound(np.subtract(trials, errors), trials, delta)


def trials_needed(errors: int, trials: int, rate: float, limit: float, delta: float) -> int | None:
    """How many more at this rate bring the upper bound to the limit, or None if too many."""
    more = np.unique(np.geomspace(1, _MOST_NEEDED, 1000).round())
    enough = more[_is_shown_under(errors + rate * more, trials + more, limit, delta)]
    return int(enough[0]) if len(enough) and rate < limit else None


def _is_shown_under(
    errors: ArrayLike, trials: ArrayLike, rate: ArrayLike, delta: float
) -> NDArray[np.bool_]:
    ratios = _log_ratios(errors, trials, rate, _BETTER_ODDS)
    return np.asarray(np.logaddexp.reduce(ratios, axis=-1) >= log(len(_BETTER_ODDS) / delta))


def _log_ratios(errors: ArrayLike, trials: ArrayLike, rate: ArrayLike, odds: Floats) -> Floats:
    """Along a new last axis, how much likelier the counts are at each multiple of the odds."""
    hits, total, assumed = (np.asarray(each, float)[..., None] for each in (errors, trials, rate))
    return np.asarray(hits * np.log(odds) - total * np.log1p(assumed * (odds - 1)))
