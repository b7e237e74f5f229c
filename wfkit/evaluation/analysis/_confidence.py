"""How good a confidence is. docs/reference/metrics.md defines each figure."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Booleans = NDArray[np.bool_]

_MOST_OWN_BINS = 20
_BINS = 10
_FLOOR_DRAWS = 1000
_FEWEST_TO_JUDGE = 10
_ONE_SIDED_95 = 1.6448536269514722


class Groups(NamedTuple):
    """Tickets grouped by rising confidence."""

    confidence: NDArray[np.float64]
    """The group's mean."""
    size: NDArray[np.int64]
    right: NDArray[np.float64]


def ties(confidence: NDArray[np.float64], right: Booleans) -> Groups:
    values, group, size = np.unique(confidence, return_inverse=True, return_counts=True)
    return Groups(values, size, np.bincount(group, right, len(values)).astype(float))


def bins(tied: Groups) -> Groups:
    """A bin for each value if there are few, else ten of equal mass that keep ties whole."""
    if len(tied.size) <= _MOST_OWN_BINS:
        return tied
    middle = (tied.size.cumsum() - tied.size / 2) / tied.size.sum()
    _, number = np.unique((middle * _BINS).astype(int), return_inverse=True)
    size = np.bincount(number, tied.size)
    means = np.bincount(number, tied.size * tied.confidence) / size
    return Groups(means, size.astype(int), np.bincount(number, tied.right).astype(float))


def ece(binned: Groups) -> float:
    return float(np.abs(binned.right - binned.size * binned.confidence).sum() / binned.size.sum())


def ece_by_chance(binned: Groups) -> NDArray[np.float64]:
    """ECEs of a perfectly calibrated model with these bins."""
    chance = binned.confidence.clip(0, 1)
    right = np.random.default_rng(0).binomial(binned.size, chance, (_FLOOR_DRAWS, len(chance)))
    return np.asarray(np.abs(right - binned.size * chance).sum(axis=1) / binned.size.sum())


def risk_by_coverage(tied: Groups) -> NDArray[np.float64]:
    """The error among the k surest tickets, for each k. A tie shares its errors evenly."""
    errors = np.repeat((1 - tied.right / tied.size)[::-1], tied.size[::-1])
    return np.asarray(errors.cumsum() / np.arange(1, len(errors) + 1))


def auroc(tied: Groups) -> float | None:
    """The chance that a right ticket has more confidence than a wrong one. A tie counts half."""
    wrong = tied.size - tied.right
    pairs = tied.right.sum() * wrong.sum()
    return float(tied.right @ (wrong.cumsum() - wrong / 2) / pairs) if pairs else None


def confidence_warning(confidence: NDArray[np.float64], right: Booleans) -> str | None:
    """Why no threshold on this confidence can be of use, if that is so."""
    tied, n, hits = ties(confidence, right), len(right), int(right.sum())
    if n > 1 and len(tied.size) == 1:
        return f"Every confidence is {confidence[0]:g}, so no threshold can sort tickets."
    area = auroc(tied)
    if area is None or min(hits, n - hits) < _FEWEST_TO_JUDGE:
        return None
    # Mann and Whitney's test, corrected for ties.
    sizes = tied.size.astype(float)
    spread = n + 1 - (sizes**3 - sizes).sum() / (n * (n - 1))
    if area - 0.5 > _ONE_SIDED_95 * sqrt(spread / (12 * hits * (n - hits))):
        return None
    return (
        "On these tickets, confidence tells right from wrong no better than chance (AUROC "
        f"{area:.2f}), so a threshold may not lower the error. Try more tickets or, with a "
        "language model, logprobs or votes."
    )
