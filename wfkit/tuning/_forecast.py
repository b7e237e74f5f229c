"""What the learning tickets say of the test to come: its thresholds, its order and its result.

Nothing here sees a certifying ticket, which is why the guarantee holds.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from wfkit.evaluation.fields._scorers import ALL_FIELDS
from wfkit.evaluation.recommend._bounds import Routed
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._resampling import plausible_shares, sample_counts
from wfkit.models.classifiers._terms import Floats

_QUANTILES = np.arange(100) / 100
_TENTHS = np.arange(1, 10) / 10
_MADE_UP_ERRORS = 2
"""They keep the test from starting where a single error would end it."""
_CAUTIOUS_SHARE = 0.2
"""The part of delta for a second start, half as far down, in case the first one fails."""


class HeldOutAnswers(NamedTuple):
    """A candidate's answers on the learning tickets. A confidence of 0 or NaN never passes."""

    places: NDArray[np.intp]
    """Of the tickets, among all the learning ones."""
    confidence: Floats
    label: NDArray[np.object_]
    true_label: NDArray[np.object_]
    route: NDArray[np.object_]
    true_route: NDArray[np.object_]
    fields_right: Mapping[str, NDArray[np.bool_]] = {}

    def right(self, error: str) -> NDArray[np.bool_]:
        """A user's scorer needs whole runs, so the label stands in for it."""
        right = {"route": self.route == self.true_route, **self.fields_right}
        label = self.label == self.true_label
        right[ALL_FIELDS] = np.all([label, *self.fields_right.values()], axis=0)
        return np.asarray(right.get(error, label))


class Forecast:
    """Simulated tests on `size` new tickets, for a system with these held-out answers."""

    def __init__(self, answers: HeldOutAnswers, size: int, goal: Goal) -> None:
        confidence, right, self.answers = answers.confidence, answers.right(goal.error), answers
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
        self._size, self._delta = size, goal.delta
        self._expected: dict[float, Floats] = {}
        self._bounds_pass = np.ones(self._auto.shape, bool)
        names = answers.label, answers.true_label, answers.route, answers.true_route
        routed = Routed(passed, passed, *(values[:, None] for values in names))
        for bound in goal.bounds:
            among, mistakes = (np.broadcast_to(f, passed.shape).sum(0) for f in bound.flags(routed))
            shares = plausible_shares(mistakes, mistakes, len(confidence), 0, random)
            counts = np.rint(among * size / len(confidence)).astype(int)
            wrong = np.minimum(sample_counts(shares, size, random)[1], counts)
            self._bounds_pass &= bdtr(wrong, counts, bound.limit) <= goal.delta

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
        if max_error in self._expected:
            return self._expected[max_error]
        passes = bdtr(self._wrong, self._auto, max_error) <= self._delta
        passes &= self._bounds_pass
        reached, expected = np.zeros(len(passes)), np.zeros(len(self.thresholds))
        for index in reversed(range(len(expected))):
            reached = np.where(passes[:, index], np.maximum(reached, self._auto[:, index]), 0)
            expected[index] = reached.mean() / self._size
        self._expected[max_error] = expected
        return expected
