"""Tests of falling thresholds on a growing sample.

docs/concepts/guarantee.md gives the argument.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from wfkit.evaluation.recommend._threshold_tests import fewest_automated

_FIRST_SHARE, _STEP = 0.2, 0.025
_MOST_SET_ASIDE = 500

Flags = NDArray[np.bool_]


class LabellingPlan(NamedTuple):
    """All that is fixed before the first label."""

    thresholds: Sequence[float]
    """Falling."""
    sizes: Sequence[int]
    """The size of the sample in each round that there can be."""
    max_error: float
    delta: float


class ThresholdTest(NamedTuple):
    """One threshold, on the sample of one round."""

    step: int
    size: int
    automatic: int
    wrong: int
    most_wrong: int
    """The most that pass. It is -1 if the automatic tickets are too few to pass at all."""
    unanswered: NDArray[np.intp]

    @property
    def failed(self) -> bool:
        return self.wrong > self.most_wrong

    @property
    def passed(self) -> bool:
        return not self.failed and not len(self.unanswered)


class SequenceProgress(NamedTuple):
    """How far the answers so far carry the tests."""

    passed: ThresholdTest | None
    """That of the lowest threshold that is certified."""
    next: ThresholdTest | None
    """That of the threshold below it, in the latest round. None if all have passed."""
    counted: Flags
    """The tickets of the tests that have passed or failed."""


def set_aside(tickets: int) -> int:
    """How many tickets only place the thresholds. They need no label."""
    return min(ceil(tickets / 10), _MOST_SET_ASIDE)


def round_sizes(first: int, available: int) -> list[int]:
    """Each round doubles the sample. The last takes the rest, since a small one wastes delta."""
    sizes, size = [], first
    while 1.5 * size <= available:
        sizes.append(size)
        size *= 2
    return [*sizes, available]


def place_thresholds(
    scores: Sequence[float], among: int, first_size: int, max_error: float, delta: float
) -> list[float]:
    """Falling thresholds, from the `scores` of those `among` the set-aside that can be automated.

    The first leaves the first round twice the fewest tickets that can pass.
    """
    falling = sorted(scores, reverse=True)
    first = max(_FIRST_SHARE, 2 * fewest_automated(max_error, delta) / first_size)
    counts = [round(share * among) for share in np.arange(first, 1, _STEP)]
    picks = [falling[count - 1] for count in counts if 0 < count < len(falling)]
    return list(dict.fromkeys(picks + falling[-1:]))


def run_tests(
    plan: LabellingPlan, automatic: Flags, wrong: Flags, answered: Flags
) -> SequenceProgress:
    """Go down the thresholds until one has passed in no round.

    The arrays have a row for each ticket drawn so far. The first two have a column per threshold.
    """
    sizes = [size for size in plan.sizes if size <= len(answered)]
    passed, counted = None, np.zeros(len(answered), bool)
    for step in range(len(plan.thresholds)):
        counts = tuple(int(automatic[:size, step].sum()) for size in sizes)
        limits = _most_wrong(counts, len(plan.sizes), plan.max_error, plan.delta)
        tests = []
        for size, count, limit in zip(sizes, counts, limits, strict=True):
            rows = automatic[:size, step]
            errors = int((rows & wrong[:size, step] & answered[:size]).sum())
            unanswered = np.flatnonzero(rows & ~answered[:size])
            tests.append(test := ThresholdTest(step, size, count, errors, limit, unanswered))
            if test.passed or test.failed:
                counted[:size] |= rows & answered[:size]
        if not any(test.passed for test in tests):
            return SequenceProgress(passed, tests[-1], counted)
        passed = next(test for test in reversed(tests) if test.passed)
    return SequenceProgress(passed, None, counted)


@lru_cache(maxsize=1024)
def _most_wrong(counts: tuple[int, ...], rounds: int, max_error: float, delta: float) -> list[int]:
    """For each round so far, the most errors that pass among this many automatic tickets.

    This is a group sequential test with exact alpha spending. At an error of `max_error`, the
    chance to have passed is at most delta / 2 after one round, 3 delta / 4 after two, and so on,
    and delta after the last of `rounds`.
    """
    chances = np.ones(1)  # Of each number of errors, with no round passed yet.
    limits, earlier, spent = [], 0, 0.0
    for number, count in enumerate(counts, 1):
        added = count - earlier
        # Above the mean no number of errors passes, so those chances are not needed.
        errors = np.arange(min(added, ceil(counts[-1] * max_error)) + 1)
        chances = np.convolve(chances, binom.pmf(errors, added, max_error))
        chances = chances[: ceil(counts[-1] * max_error) + 1]
        allowed = delta if number == rounds else delta * (1 - 0.5**number)
        passing = int(np.searchsorted(spent + chances.cumsum(), allowed, "right"))
        passing = min(passing, ceil(count * max_error))
        spent += chances[:passing].sum()
        chances[:passing] = 0
        limits.append(passing - 1)
        earlier = count
    return limits
