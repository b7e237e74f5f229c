"""What a recommendation aims at, and the point on some curves that meets it best."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from wfkit._errors import InputError, suggestion
from wfkit.evaluation.recommend._bounds import Bound, bounds_of
from wfkit.evaluation.recommend._threshold_tests import (
    Curve,
    error_bound,
    highest_within,
    passing,
    sample_sizes,
)
from wfkit.evaluation.runner._param_region import is_number

_USUAL_ERROR = 0.05


@dataclass
class Goal:
    """What the user asks of a threshold: the arguments of `Sweep.recommend`."""

    max_error: float | None = None
    """With neither `least_cost` nor `max_human`, None means the usual target."""
    delta: float = 0.05
    error: str = "label"
    least_cost: bool = False
    max_human: float | None = None
    per_class: bool = False
    cascade: bool | str = False
    max_miss: Mapping[str, float] | None = None
    max_wrong_arrivals: Mapping[str, float] | None = None

    @property
    def bounds(self) -> list[Bound]:
        return bounds_of(self.max_miss, self.max_wrong_arrivals)

    def check_names(self, scorers: Iterable[str], routes: Mapping[str, str]) -> None:
        """`routes` has every known label, with its route."""
        if self.error not in (kinds := ["label", "route", *scorers]):
            hint = suggestion(self.error, kinds)
            raise InputError(
                f'error is "label" or "route", or a scorer, not {self.error!r:.40}. {hint}'
            )
        for bound in self.bounds:
            bound.check_name({label: route for label, route in routes.items() if label})

    def __post_init__(self) -> None:
        if self.bounds and self.max_human is not None:
            raise InputError("Bounds on labels and routes go with max_error, not with max_human.")
        is_uncertified = self.least_cost and not self.bounds
        if self.max_error is None and self.max_human is None and not is_uncertified:
            self.max_error = _USUAL_ERROR
        for name in ("max_error", "delta", "max_human"):
            value = getattr(self, name)
            if (value is not None or name == "delta") and not (is_number(value) and 0 < value < 1):
                raise InputError(f"{name} is a share between 0 and 1, such as 0.05, not {value!r}.")
        if not isinstance(self.error, str):
            raise InputError(f'error is "label", "route" or a scorer, not {self.error!r:.40}.')
        if self.least_cost and self.max_human is not None:
            raise InputError("least_cost and max_human are two ways to choose. Give one.")


class Point(NamedTuple):
    """One threshold of a curve, by its position there."""

    curve: Curve
    at: int


class Selected(NamedTuple):
    """The point that meets a goal best, if any does, and what is certified there."""

    point: Point | None
    certified: bool = False
    max_error: float | None = None
    """The error that was tested for, or else that could be certified."""
    labels_needed: int | None = None


def choose(curves: Sequence[Curve], n: int, goal: Goal) -> Selected:
    """The curves share `delta` equally."""
    if goal.max_human is not None:
        return _within_cap(curves, n, goal, goal.max_human)
    if goal.max_error is None:
        return Selected(_cheapest([Point(c, i) for c in curves for i in range(len(c.auto))]))
    return _within_error(curves, n, goal, goal.max_error)


def _within_error(curves: Sequence[Curve], n: int, goal: Goal, target: float) -> Selected:
    # All the tests that a sequence passes hold at once, so any of them may be picked.
    cheapest = goal.least_cost or bool(goal.cascade)
    best, eligible = (_cheapest, slice(None)) if cheapest else (_most_automatic, slice(-1, None))

    def passes(scale: float) -> list[Point]:
        level = goal.delta / len(curves)
        return [Point(c, i) for c in curves for i in passing(c, n, target, level, scale)[eligible]]

    if points := passes(1):
        return Selected(best(points), True, target)
    needed = next((size for size in sample_sizes(n) if passes(size / n)), None)
    for curve in curves:
        within = [wrong <= limit * size for size, wrong, limit in curve.shares(target)]
        looks_safe = np.flatnonzero((curve.tested > 0) & np.all(within, axis=0))
        points += [Point(curve, int(index)) for index in looks_safe[eligible]]
    return Selected(best(points), False, target, needed)


def _within_cap(curves: Sequence[Curve], n: int, goal: Goal, cap: float) -> Selected:
    """Half of `delta` goes to the cap, and half to a bound on the error where that leads."""
    level = goal.delta / 2 / len(curves)

    def bound(point: Point) -> float:
        return error_bound(point.curve.wrong[point.at], point.curve.tested[point.at], level)

    found = ((curve, highest_within(curve, n, cap, level)) for curve in curves)
    if points := [Point(curve, index) for curve, index in found if index is not None]:
        point = min(points, key=bound)
        if goal.max_error is None:
            return Selected(point, True, ceil(1000 * bound(point)) / 1000)
        return Selected(point, bound(point) <= goal.max_error, goal.max_error)
    for curve in curves:
        points += [Point(curve, int(i)) for i in np.flatnonzero(n - curve.auto <= cap * n)[:1]]
    return Selected(min(points, key=bound, default=None), False, goal.max_error)


def _most_automatic(points: Sequence[Point]) -> Point | None:
    return max(points, key=lambda point: int(point.curve.auto[point.at]), default=None)


def _cheapest(points: Sequence[Point]) -> Point | None:
    def cost(point: Point) -> tuple[float, float]:
        costs = point.curve.costs
        assert costs is not None
        return round(costs.total[point.at], 12), costs.calls[point.at]

    return min(points, key=cost, default=None)
