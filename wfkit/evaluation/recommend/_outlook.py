"""How far a result could differ with other tickets: its stability, and the labels that it needs."""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from wfkit.evaluation.recommend._resampling import (
    cumulative,
    observed_shares,
    plausible_shares,
    sample_counts,
)
from wfkit.evaluation.recommend._threshold_tests import Curve, passing, sample_sizes

_MOST_THRESHOLDS = 200
_RANGE = (0.1, 0.9)
_JEFFREYS = 0.5


class TargetResult(NamedTuple):
    """What is certified at one error target, and how that varies when the tickets are resampled."""

    max_error: float
    threshold: Any
    """None if none is certified."""
    auto_rate: float
    certified_share: float
    """Of the resamples, those in which some threshold is certified."""
    auto_low: float
    auto_high: float
    """Four resamples in five certify an automation between these two."""


class LabelsNeeded(NamedTuple):
    """How many tickets would certify a threshold, if the model stayed as it is."""

    low: float
    high: float
    """If any number would do, it lies between these with a chance of four in five."""
    chance: float
    """That any number would do."""


def at_target(curve: Curve, n: int, max_error: float, delta: float) -> TargetResult:
    passed = passing(curve, n, max_error, delta)
    threshold, auto = (
        (curve.thresholds[passed[-1]], curve.auto[passed[-1]]) if passed else (None, 0)
    )
    if not can_resample(curve):
        return TargetResult(max_error, threshold, int(auto) / n, nan, nan, nan)
    coarse, random = _coarse(curve), np.random.default_rng(0)
    counts = sample_counts(observed_shares(coarse.auto, coarse.wrong, n), n, random)
    rates = []
    for resampled in _with_counts(coarse, *counts):
        again = passing(resampled, n, max_error, delta)
        rates.append(resampled.auto[again[-1]] / n if again else 0.0)
    low, high = np.quantile(rates, _RANGE).tolist()
    certified_share = float(np.mean(np.array(rates) > 0))
    return TargetResult(max_error, threshold, int(auto) / n, certified_share, low, high)


def can_resample(curve: Curve) -> bool:
    """A curve's counts do not say which tickets its bounds and its scorer have in common."""
    return curve.judged is None and not curve.bounds


def labels_needed(curve: Curve, n: int, max_error: float, delta: float) -> LabelsNeeded:
    coarse, sizes = _coarse(curve), sample_sizes(n)
    shares = plausible_shares(coarse.auto, coarse.wrong, n, _JEFFREYS, np.random.default_rng(0))
    auto, wrong = cumulative(shares)

    def needed(true: Curve) -> float:
        def passes(size: int) -> bool:
            return bool(passing(true, n, max_error, delta, size / n))

        place = bisect_left(sizes, True, key=passes)
        return sizes[place] if place < len(sizes) else inf

    needs = np.array([needed(true) for true in _with_counts(coarse, n * auto, n * wrong)])
    finite = needs[np.isfinite(needs)]
    if not len(finite):
        return LabelsNeeded(inf, inf, 0.0)
    low, high = np.quantile(finite, _RANGE, method="nearest").tolist()
    return LabelsNeeded(low, high, len(finite) / len(needs))


def _with_counts(curve: Curve, auto: Any, wrong: Any) -> Iterator[Curve]:
    return (curve._replace(auto=a, wrong=w) for a, w in zip(auto, wrong, strict=True))


def _coarse(curve: Curve) -> Curve:
    """The curve at fewer thresholds, evenly spaced in tickets, which is quicker to resample."""
    if len(curve.auto) <= _MOST_THRESHOLDS:
        return curve
    goals = np.linspace(0, curve.auto.max(), _MOST_THRESHOLDS)
    kept = np.unique(np.searchsorted(np.maximum.accumulate(curve.auto), goals))
    thresholds = [curve.thresholds[index] for index in kept]
    return Curve(thresholds, curve.auto[kept], curve.wrong[kept], curve.params)
