"""`Recommendation`: a setting, what it promises, and the policy that ships it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any

import pandas as pd

from wfkit._errors import InputError, counted, printable
from wfkit.display._text import money, text_table
from wfkit.engine._policy import Policy
from wfkit.engine._state import same
from wfkit.evaluation.recommend._bounds import Bound
from wfkit.evaluation.recommend._causes import likely_causes, majority_warnings
from wfkit.evaluation.recommend._goal import Goal, Point, choose
from wfkit.evaluation.recommend._outlook import TargetResult, at_target, can_resample
from wfkit.evaluation.recommend._threshold_tests import Curve
from wfkit.evaluation.recommend._wording import (
    concentration,
    fragility,
    labels_sentence,
    percent,
    queue_rows,
    target_rows,
    unmet_bounds,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OFF = 1.01
"""A threshold that no confidence reaches."""


_TARGETS = (0.02, 0.05, 0.1)
_TWENTIETHS = [step / 20 for step in range(21)]
_ERROR_WORDS = {"label": "wrong", "route": "misrouted"}
_LITTLE = 1 / 3
"""With less automation than this, the advice looks for a cause."""


class NoParams(dict[str, Any]):
    """The empty `params` of a recommendation that has no setting. Running with them warns."""

    def __iter__(self) -> Iterator[str]:
        warnings.warn(
            "These params are empty, because no threshold was certified. The workflow runs at its "
            "default threshold, with no guarantee. Check `.certified` before you ship.",
            stacklevel=2,
        )
        return super().__iter__()

    def keys(self) -> Any:
        """`**params` reads this."""
        return dict.fromkeys(iter(self)).keys()


@dataclass(frozen=True, repr=False)
class Recommendation:
    """A threshold, or the lack of one. `str()` gives the advice in a sentence."""

    certified: bool
    threshold: Any
    """A number, or with `per_class` one for each label. None when nothing is safe."""
    max_error: float | None
    """The target. With only a cap on people, the error that is certified there."""
    delta: float
    n: int
    """Tickets that the test used."""
    auto_rate: float | None = None
    auto_error: float | None = None
    """These two and `total_cost` are as observed at `threshold` or `uncertified_threshold`."""
    uncertified_threshold: Any = None
    """When nothing is safe, the threshold that looks best on these tickets. It promises nothing."""
    labels_needed: int | None = None
    """How many tickets would certify one if the observed rates held. The advice gives a range."""
    params: Mapping[str, Any] = field(default_factory=NoParams)
    """From a sweep, the parameters to run the workflow with. Using empty ones warns."""
    simulated: bool = False
    partial: bool = False
    """Whether the run stopped before the test could be made."""
    total_cost: float | None = None
    error: str = "label"
    """What `auto_error` and `max_error` count: a wrong "label" or "route", or a scorer's no."""
    max_human: float | None = None
    _parameter: str = "threshold"
    _setting: str = ""
    _cost: str = ""
    _curves: Mapping[str, Curve] | None = field(default=None, compare=False)
    _point: Point | None = field(default=None, compare=False)
    _workflow: str | None = field(default=None, compare=False)
    _tuned_on: Mapping[str, Mapping[str, Any]] | None = field(default=None, compare=False)
    _judged_by: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Policy` that say how its tickets were read and scored."""
    _remarks: tuple[str, ...] = ()
    _withheld: str = ""
    """Why nothing could be tested, although the run finished."""
    _opinions: pd.DataFrame | None = field(default=None, compare=False)
    """The tested tickets, as `_causes.py` reads them."""
    _queues: pd.DataFrame | None = field(default=None, compare=False)
    _bounds: tuple[Bound, ...] = ()

    def __str__(self) -> str:
        return printable(" ".join([self._sentence, *self._remarks, *self._notes]))

    def __repr__(self) -> str:
        return "\n\n".join([str(self), *map(text_table, self._tables())])

    def _repr_html_(self) -> str:
        from wfkit.display._html import page_html

        return page_html("advice.html", advice=str(self), tables=self._tables(), notes=[])

    def _tables(self) -> list[list[list[str]]]:
        queues = [] if self._queues is None else queue_rows(self._queues)
        return [rows for rows in (self._target_rows(), queues) if rows]

    @property
    def by_queue(self) -> pd.DataFrame:
        """For each route, at the threshold or the uncertified one, the busiest first.

        `tickets` belong there, and `astray` of them are automated to another route. `arrivals` come
        to it automatically, and `wrong_arrivals` of those belong elsewhere.
        """
        if self._queues is None:
            raise InputError(
                "by_queue takes a sweep's recommendation that has a threshold to show."
            )
        return self._queues.copy()

    @property
    def targets(self) -> pd.DataFrame:
        """What the same tickets certify at 2%, 5% and 10% error, and how stable each result is.

        `certified_share` is the share of resamples of the tickets that certify anything, and four
        in five certify between `auto_low` and `auto_high`. Each row is certified on its own.
        """
        return pd.DataFrame(self._targets, columns=list(TargetResult._fields))

    @property
    def _best_params(self) -> dict[str, Any] | None:
        """The recommended setting, or else the one that looks best, if there is either."""
        if self._point is None:
            return None
        curve, at = self._point
        return {**curve.params, self._parameter: curve.thresholds[at]}

    @property
    def _tested(self) -> tuple[Curve, float] | None:
        """The chosen curve or else the first, with its part of delta, if an error was tested."""
        curves = [curve for curve in (self._curves or {}).values() if curve.auto.any()]
        if not curves or self.max_error is None or self.max_human is not None:
            return None
        return self._point.curve if self._point else curves[0], self.delta / len(self._curves or ())

    @property
    def _is_tuned(self) -> bool:
        return any(curve.order for curve in (self._curves or {}).values())

    @cached_property
    def _targets(self) -> list[TargetResult]:
        if not (self._tested and self.max_error):
            return []
        curve, delta = self._tested
        targets = sorted({*_TARGETS, self.max_error})
        return [at_target(curve, self.n, target, delta) for target in targets]

    def _target_rows(self) -> list[list[str]]:
        return target_rows(self._targets)

    @cached_property
    def _notes(self) -> list[str]:
        """What follows the advice: its stability, the labels that it needs, and what to try."""
        notes, opinions, looks_for_cause = [], self._opinions, self.threshold is None
        if self._tested and self.max_error:
            curve, delta = self._tested
            test = curve, self.n, self.max_error, delta
            looks_for_cause |= (self.auto_rate or 0) < _LITTLE
            if self.certified:
                notes += fragility(*test)
            elif unmet := unmet_bounds(*test):
                notes, looks_for_cause = unmet, False
            elif can_resample(curve):
                notes.append(labels_sentence(*test))
        if opinions is not None and self.max_error and self.error in _ERROR_WORDS:
            if looks_for_cause:
                notes += likely_causes(opinions, self.max_error, self._is_tuned)
            notes += majority_warnings(opinions, self.threshold, self.max_error)
        if self._queues is not None and self.threshold is not None:
            notes += concentration(self._queues)
        return notes

    @property
    def _sentence(self) -> str:
        return f"Simulated: {self._advice}" if self.simulated else self._advice

    @property
    def _advice(self) -> str:
        if self.partial:
            return "No threshold is certified, because the run stopped early. Finish it."
        if self._withheld:
            return f"No threshold is certified, because {self._withheld}"
        seen = "sends every ticket to a person"
        if self.auto_rate:
            wrong = _ERROR_WORDS.get(self.error, f"wrong by {self.error}")
            error = f"{self.auto_error or 0:.1%} {wrong}"
            seen = f"automates {self.auto_rate:.1%} of tickets, with {error}"
        seen += self._cost
        if self.certified:
            cap = f" and people get at most {percent(self.max_human)}" if self.max_human else ""
            bounds = "".join(
                f", and at most {percent(bound.limit)} of {bound.tickets} {bound.mistake}"
                for bound in self._bounds
            )
            return (
                f"Use {self._setting}. It {seen}; at {percent(1 - self.delta)} confidence, that "
                f"error stays within {percent(self.max_error)}{cap} on tickets like these{bounds}."
            )
        if self.threshold is not None:
            return (
                f"Uncertified: {self._setting} costs least on these tickets. It {seen}. For a "
                "guarantee, give max_error too."
            )
        if self._curves and not any(curve.auto.any() for curve in self._curves.values()):
            return "No threshold is certified, because none automates any ticket."
        advice = f"No threshold is certified for {self._aim} on {counted(self.n, 'ticket')}."
        if self.auto_rate is not None:
            return f"{advice} Uncertified, {self._setting} {seen}."
        if self.max_human is not None:
            return f"{advice} Even the lowest leaves more to people."
        return advice

    @property
    def _aim(self) -> str:
        kind = {"label": "error", "route": "misrouting"}.get(self.error, f"error by {self.error}")
        aims = {kind: self.max_error, "to people": self.max_human}
        named = [f"{percent(v)} {aim}" for aim, v in aims.items() if v is not None]
        if self._bounds:
            named.append(counted(len(self._bounds), "other bound"))
        return " and ".join(named)

    @property
    def _headline(self) -> str:
        if self.partial:
            return "A partial run certifies no threshold"
        if self.certified:
            return f"At {self._setting}, {self.auto_rate:.0%} is automated within {self._aim}"
        if self.threshold is not None:
            return f"Uncertified: {self._setting} costs least"
        return f"No threshold is certified for {self._aim}".removesuffix(" for ")

    @property
    def policy(self) -> Policy:
        """The setting with what it was tuned on, for `flow.with_policy`."""
        if self._workflow is None and self.threshold is not None:
            raise InputError("A policy is for a workflow. Make it with sweep.recommend().")
        if self._workflow is None or self.threshold is None:
            raise InputError(f"There is no setting to ship. {self}")
        observed = {"n": self.n, "auto_rate": self.auto_rate, "auto_error": self.auto_error}
        return Policy(
            self._workflow,
            dict(self.params),
            self.certified,
            str(self),
            self.max_error,
            self.delta,
            self.error,
            self.max_human,
            observed,
            self.simulated,
            self._tuned_on or {},
            bounds=tuple(bound._asdict() for bound in self._bounds),
            _reference=self._reference(),
            **self._judged_by,
        )

    def _reference(self) -> dict[str, Any] | None:
        """What a monitor holds the live tickets against."""
        if self._opinions is None or (confidence := self._opinions["confidence"].dropna()).empty:
            return None
        return {
            "labels": self._opinions["predicted"].value_counts().sort_index().to_dict(),
            "confidence": confidence.quantile(_TWENTIETHS, interpolation="lower").tolist(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as a small JSON file."""
        self.policy._save(path)

    def plot(self, ax: Axes | None = None) -> Figure:
        """Cost against error over the settings that were weighed, with this one marked."""
        return self._plot(self._headline, ax)

    def _plot(self, title: str, ax: Axes | None = None) -> Figure:
        from wfkit.display.plots._frontier import FrontierLine, frontier_plot

        lines, pick, priced = {}, None, True
        for name, curve in (self._curves or {}).items():
            if curve.costs is not None:
                error, priced = curve.wrong / curve.auto.clip(1), curve.costs.priced
                lines[name] = FrontierLine(error, curve.costs.running, curve.auto)
                if self._point and self._point.curve is curve:
                    pick = error[self._point.at], curve.costs.running[self._point.at]
        if not lines:
            raise InputError("There is nothing to plot: that takes a finished sweep with a gate.")
        title = f"Simulated: {title}" if self.simulated else title
        return frontier_plot(lines, pick, self.certified, self.max_error, title, priced, ax)


def recommendation(
    curves: Sequence[Curve], n: int, goal: Goal, name: str = "threshold"
) -> Recommendation:
    """The best point of these curves for parameter `name`."""
    point, certified, max_error, needed = choose(curves, n, goal)
    first = curves[0].params
    varied = [key for key in first if not all(same(first[key], c.params[key]) for c in curves)]

    def others(curve: Curve) -> list[str]:
        values = ((key, curve.params[key]) for key in varied)
        return [f"{key} {'off' if same(value, OFF) else f'{value!r:.60}'}" for key, value in values]

    shared: dict[str, Any] = {
        "labels_needed": needed,
        "_parameter": name,
        "error": goal.error,
        "max_human": goal.max_human,
        "_bounds": tuple(goal.bounds),
        "_curves": {", ".join(others(curve)): curve for curve in curves},
    }
    if point is None:
        return Recommendation(False, None, max_error, goal.delta, n, **shared)
    curve, at = point
    value, auto, judged = curve.thresholds[at], int(curve.auto[at]), int(curve.tested[at])
    usable = certified or (goal.max_error is None and goal.least_cost)
    cost, total = "", None
    if curve.costs is not None:
        total = float(curve.costs.total[at]) if curve.costs.priced else None
        if goal.least_cost or goal.cascade:
            cost = f", at {money(curve.costs.total[at])} a ticket"
            if total is None:
                cost += " without the model's unknown price"
            if curve.costs.people_alone < curve.costs.total[at]:
                cost += f", though people alone would cost {money(curve.costs.people_alone)}"
    setting = (
        f"a {name} for each label" if curve.by_label else f"{name} {short_threshold(curve, at)}"
    )
    return Recommendation(
        certified,
        value if usable else None,
        max_error,
        goal.delta,
        n,
        auto_rate=auto / n,
        auto_error=int(curve.wrong[at]) / judged if judged else None,
        uncertified_threshold=None if usable else value,
        params={**curve.params, name: value} if usable else NoParams(),
        total_cost=total,
        _setting=" with ".join([setting, *others(curve)]),
        _cost=cost,
        _point=point,
        **shared,
    )


def short_threshold(curve: Curve, index: int) -> str:
    """A threshold cut to few digits, yet above the next lower one, so it picks the same tickets."""
    exact = curve.thresholds[index]
    below = curve.thresholds[index + 1] if index + 1 < len(curve.thresholds) else -inf
    for digits in range(4, 17 if abs(exact) < 1e9 else 0):
        cut = float(Decimal(repr(exact)).quantize(Decimal(10) ** -digits, ROUND_FLOOR))
        if cut > below:
            return repr(cut)
    return repr(exact)
