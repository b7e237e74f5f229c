"""Fixed sequences of exact binomial tests.

docs/concepts/guarantee.md gives the method and its reasons.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betaincinv

from wfkit.evaluation.recommend._bounds import BoundCounts

_STEP = 0.05
_FIRST_SHARE = 0.2
_MOST_LABELS = 1_000_000

TestOrder = Callable[[float], NDArray[np.float64]]
"""For an error target, the share of delta that each threshold adds to the level of the test."""


class CurveCosts(NamedTuple):
    """Per ticket, at each of a curve's thresholds. A model's unknown price counts as 0."""

    total: NDArray[np.float64]
    running: NDArray[np.float64]
    """Models and people, without the cost of errors."""
    calls: NDArray[np.float64]
    priced: bool
    people_alone: float


class Curve(NamedTuple):
    """For falling thresholds: how many tickets each automates, and how many of those wrongly."""

    thresholds: Sequence[Any]
    """Numbers, or mappings from label to number."""
    auto: NDArray[np.int64]
    wrong: NDArray[np.int64]
    params: Mapping[str, Any]
    """The other parameters' values."""
    costs: CurveCosts | None = None
    order: TestOrder | None = None
    """If it is given, it and the thresholds were fixed before these tickets were seen."""
    judged: NDArray[np.int64] | None = None
    """The automatic tickets that a scorer could judge, if that is not all of them."""
    bounds: Sequence[BoundCounts] = ()

    @property
    def tested(self) -> NDArray[np.int64]:
        return self.auto if self.judged is None else self.judged

    def shares(self, max_error: float) -> list[tuple[NDArray[Any], NDArray[Any], float]]:
        """For the overall error and for each bound: its tickets, its mistakes and its limit."""
        bounded = ((size, wrong, bound.limit) for bound, size, wrong in self.bounds)
        return [(self.tested, self.wrong, max_error), *bounded]

    @property
    def by_label(self) -> bool:
        return len(self.thresholds) > 0 and isinstance(self.thresholds[0], Mapping)


def passing(curve: Curve, n: int, max_error: float, delta: float, scale: float = 1) -> list[int]:
    """The thresholds that pass, up to the first that fails, with `scale` times as many tickets.

    A threshold passes only if every bound does. A false claim about any one of them then has to
    pass that one's own test, so the bounds need not share delta.
    """
    shares = [
        (np.rint(size * scale).astype(int), np.rint(wrong * scale).astype(int), limit)
        for size, wrong, limit in curve.shares(max_error)
    ]

    def p_value(index: int | slice) -> Any:
        return reduce(np.maximum, (bdtr(k[index], size[index], x) for size, k, x in shares))

    if curve.order:
        return _passing_in_order(p_value(slice(None)), delta * curve.order(max_error))
    auto, passed = np.rint(curve.auto * scale), list[int]()
    goal = max(_FIRST_SHARE * n * scale, _fewest_to_pass(max_error, delta))
    step = 0 if curve.by_label else _STEP * n * scale  # Mappings are made one step apart.
    # No test starts before each share has tickets enough, or all that it will get.
    has_enough = [
        size >= min(_fewest_to_pass(x, delta), size.max(initial=0)) for size, _, x in shares
    ]
    index = int(np.append(np.all(has_enough, axis=0), True).argmax()) - 1
    while index < len(auto) - 1:
        # The tolerance keeps 0.05 * 300, which is a hair over 15, from asking for 16.
        ahead = np.flatnonzero(auto[index + 1 :] >= goal - 1e-9)
        index = index + 1 + int(ahead[0]) if len(ahead) else len(auto) - 1
        if not auto[index] or p_value(index) > delta:
            break
        passed.append(index)
        goal = auto[index] + step
    return passed


def _passing_in_order(p_values: NDArray[np.float64], levels: NDArray[np.float64]) -> list[int]:
    """Wiens's fallback procedure: a test that passes hands its level on, and a failed one does not.

    The chance that any false claim passes is at most the sum of the levels.
    """
    level, passed = 0.0, []
    for index, (p_value, added) in enumerate(zip(p_values.tolist(), levels.tolist(), strict=True)):
        level += added
        if level and p_value <= level:
            passed.append(index)
        else:
            level = 0.0
    return passed


def sample_sizes(n: int) -> list[int]:
    """Round numbers of tickets above `n`, each about a tenth more than the last."""
    sizes = {int(float(f"{n * 1.1**power:.2g}")) for power in range(1, 150)}
    return sorted(size for size in sizes if n < size <= _MOST_LABELS)


def fewest_automated(max_error: float, delta: float) -> int:
    """The fewest automated tickets that pass the test with none of them wrong."""
    return ceil(log(delta) / log(1 - max_error))


def highest_within(curve: Curve, n: int, max_human: float, delta: float) -> int | None:
    """Rising from the lowest threshold, the last that leaves at most this share to people."""
    fails = np.flatnonzero(bdtr(n - curve.auto, n, max_human) > delta)
    index = int(fails[-1]) + 1 if len(fails) else 0
    return index if index < len(curve.auto) else None


def error_bound(wrong: int, auto: int, delta: float) -> float:
    """Clopper and Pearson's upper bound."""
    return float(betaincinv(wrong + 1, auto - wrong, 1 - delta)) if wrong < auto else 1.0


@cache
def _fewest_to_pass(max_error: float, delta: float) -> int:
    """The fewest automated tickets that pass the test with two of them wrong."""
    sizes = range(2**31 - 1)
    return bisect_left(sizes, True, 3, key=lambda m: float(bdtr(2, m, max_error)) <= delta)
