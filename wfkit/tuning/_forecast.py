"""What the learning tickets say of the test to come: its thresholds, its order and its result.

Nothing here sees a certifying ticket, which is why the guarantee holds.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from wfkit.evaluation.recommend._resampling import plausible_shares, sample_counts
from wfkit.models.classifiers._terms import Floats

_QUANTILES = np.arange(100) / 100
_TENTHS = np.arange(1, 10) / 10
_MADE_UP_ERRORS = 2
"""They keep the test from starting where a single error would end it."""
_CAUTIOUS_SHARE = 0.2
"""The part of delta for a second start, half as far down, in case the first one fails."""


class Forecast:
    """Simulated tests on `size` new tickets, for a system with these held-out opinions."""

    def __init__(
        self, confidence: Floats, right: NDArray[np.bool_], size: int, delta: float
    ) -> None:
        """A confidence of 0 or NaN stands for a ticket that is never automated."""
        usable = confidence > 0
        scores = confidence[usable] if usable.any() else np.ones(1)
        spaced = np.quantile(scores, _QUANTILES, method="lower")
        self.thresholds: Floats = np.unique([*spaced, *_TENTHS[spaced[0] > _TENTHS]])[::-1]
        """Falling, about 1% of the tickets apart, and on below the least sure of them."""
        passed = confidence[:, None] >= self.thresholds
        random = np.random.default_rng(0)
        auto, wrong = passed.sum(axis=0), passed[~right].sum(axis=0)
        shares = plausible_shares(auto, wrong, len(confidence), _MADE_UP_ERRORS, random)
        self._auto, self._wrong = sample_counts(shares, size, random)
        self._size, self._delta = size, delta

    def automation(self, max_error: float) -> float:
        """The share of tickets that the test is expected to certify."""
        return float(self._by_start(max_error).max())

    def shares_of_delta(self, max_error: float) -> Floats:
        """What each threshold adds to the level of the test. They add up to 1."""
        expected = self._by_start(max_error)
        # With no hope anywhere, the middle is as good a place as any.
        start = int(expected.argmax()) if expected.any() else len(expected) // 2
        shares = np.zeros(len(expected))
        shares[start // 2] += _CAUTIOUS_SHARE
        shares[start] += 1 - _CAUTIOUS_SHARE
        return shares

    def _by_start(self, max_error: float) -> Floats:
        """The expected automation of going down from each threshold until a test fails."""
        passes = bdtr(self._wrong, self._auto, max_error) <= self._delta
        reached, expected = np.zeros(len(passes)), np.zeros(len(self.thresholds))
        for index in reversed(range(len(expected))):
            reached = np.where(passes[:, index], np.maximum(reached, self._auto[:, index]), 0)
            expected[index] = reached.mean() / self._size
        return expected
