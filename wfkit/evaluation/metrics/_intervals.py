"""95% intervals: Wilson for rates, bootstrap-t for means."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
_Z = 1.959963984540054
_RESAMPLES = 2000


def wilson(hits: int, total: int) -> Interval | None:
    if not total:
        return None
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return (centre - half if hits else 0.0), (centre + half if hits < total else 1.0)


def bootstrap_t(sample: NDArray[np.float64]) -> Interval | None:
    """A seeded interval for the mean of a cost, which is skewed and never below zero."""
    size = len(sample)
    if size < 2 or np.isnan(sample).any():
        return None
    mean = float(sample.mean())
    values, counts = np.unique(sample - mean, return_counts=True)
    if len(values) == 1:
        return mean, mean
    random = np.random.default_rng(0)
    pivots = []
    for _ in range(_RESAMPLES // 50):
        weights = random.multinomial(size, counts / size, 50) / size
        shift = weights @ values
        # A resample of one repeated value has no spread, and so an all but infinite pivot.
        pivots.append(shift / np.sqrt(np.maximum(weights @ values**2 - shift**2, 1e-300)))
    low, high = mean - np.quantile(np.concatenate(pivots), [0.975, 0.025]) * sample.std()
    return max(float(low), min(float(sample.min()), 0.0)), min(float(high), float(sample.max()))
