"""A review queue's settings, checked: all but who is on duty and which tickets reach them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from wfkit._errors import InputError, check_number, listing, suggestion
from wfkit.evaluation.runner._param_region import is_number
from wfkit.simulation.queue._arrivals import Floats, Indices, PoissonArrivals, TimestampedArrivals
from wfkit.tickets._cells import texts
from wfkit.tickets._columns import find_column
from wfkit.tickets._duplicates import normalise

_Minutes = float | Iterable[float]
ReviewMinutes = _Minutes | Mapping[str, _Minutes]
TargetMinutes = float | Mapping[str, float]

_MOST_HOURS = 1_000_000
_LONGEST_REVIEW = 10_080


def check_share(name: str, value: Any) -> None:
    if not (is_number(value) and 0 <= value <= 1):
        raise InputError(f"{name} is a share from 0 to 1, such as 0.05, not {value!r:.60}.")


class ReviewTimes:
    """A number is the mean of exponential times, and a list holds real times to draw from."""

    def __init__(self, minutes: ReviewMinutes, labels: "pd.Series[str]") -> None:
        if isinstance(minutes, pd.Series) and _is_by_label(minutes, labels):
            minutes = {str(label): own for label, own in minutes.items()}
        if isinstance(minutes, Mapping):
            self._kind = _positions(labels, list(minutes), "review_minutes", "label")
            self._times = [_checked_times(given) for given in minutes.values()]
        else:
            self._kind = np.zeros(len(labels), dtype=np.intp)
            self._times = [_checked_times(minutes)]
        self.means: Floats = np.array([np.mean(times) for times in self._times])[self._kind]
        """For each evaluated ticket."""

    def draw(self, rows: Indices, rng: Generator) -> Floats:
        work = np.empty(len(rows))
        for kind, times in enumerate(self._times):
            these = np.flatnonzero(self._kind[rows] == kind)
            draw = rng.choice if isinstance(times, np.ndarray) else rng.exponential
            work[these] = draw(times, len(these))
        return work


def _is_by_label(minutes: "pd.Series[Any]", labels: "pd.Series[str]") -> bool:
    """As `groupby("label").mean()` gives it. Row numbers may look like labels, so they are none."""
    names = minutes.index
    return names.is_unique and names.inferred_type != "integer" and bool(names.isin(labels).any())


def _checked_times(given: Any) -> Floats | float:
    listed = pd.api.types.is_list_like(given)
    times = list(given) if listed else [given]
    for time in times or [given]:
        check_number("review_minutes", time)
    if max(times) > _LONGEST_REVIEW:
        raise InputError(f"review_minutes holds {max(times):g}, which is over a week.")
    return np.array(times, dtype=float) if listed else float(times[0])


class Priorities:
    """The tighter a priority's target, the sooner its tickets are taken."""

    def __init__(self, targets: TargetMinutes, column: str | None, tickets: pd.DataFrame) -> None:
        if isinstance(targets, Mapping) != (column is not None):
            raise InputError(
                "priority and a target for each of its values go together, as in "
                'priority="priority", target_minutes={"P0": 15, "P1": 60}.'
            )
        given = targets if isinstance(targets, Mapping) else {"all": targets}
        for minutes in given.values():
            check_number("target_minutes", minutes, zero=True)
        ordered = sorted(given, key=lambda name: given[name])
        self.names = [str(name) for name in ordered]
        self.targets = np.array([given[name] for name in ordered], dtype=float)
        self.of_ticket: Indices = np.zeros(len(tickets), dtype=np.intp)
        if column is not None:
            column = find_column(str(column), list(tickets.columns), "The table", "priority=")
            cells = texts(tickets[column]).str.strip()
            alike = {normalise(name): name for name in self.names}
            spelt = {cell: alike.get(normalise(cell), cell) for cell in cells.unique()}
            cells = cells.where(cells.isin(self.names), cells.map(spelt))
            self.of_ticket = _positions(cells, self.names, "target_minutes", "priority")
        self.ranks: Indices = np.unique(self.targets, return_inverse=True)[1]
        """Priorities with one target share a rank."""

    def __str__(self) -> str:
        if len(self.names) == 1:
            return f"{self.targets[0]:g} minutes"
        pairs = zip(self.names[:8], self.targets, strict=False)
        return ", ".join(f"{target:g} minutes for {name}" for name, target in pairs)


def _positions(cells: "pd.Series[str]", names: list[str], setting: str, what: str) -> Indices:
    positions = pd.Index([str(name) for name in names]).get_indexer(pd.Index(cells))
    if lacking := sorted(set(cells[positions < 0])):
        spare = [str(name) for name in names if str(name) not in set(cells)]
        hint = f" It has {listing(spare[:1])}. {suggestion(spare[0], lacking)}" if spare else ""
        raise InputError(f"{setting} has nothing for the {what} {listing(lacking)}.{hint}")
    return positions


@dataclass(frozen=True)
class QueueSettings:
    """The arguments of `simulate` that hold for every threshold and head count."""

    arrivals: PoissonArrivals | TimestampedArrivals
    times: ReviewTimes
    priorities: Priorities
    hours: float | None
    warm_up_hours: float | None
    replications: int | None
    seed: int
    reviewer_error: float
    hourly_cost: float | None
    max_missed: float

    def __post_init__(self) -> None:
        check_number("seed", self.seed, whole=True, zero=True)
        check_share("reviewer_error", self.reviewer_error)
        check_share("max_missed", self.max_missed)
        for name in ("hours", "warm_up_hours", "replications", "hourly_cost"):
            if (value := getattr(self, name)) is not None:
                zero = name in ("warm_up_hours", "hourly_cost")
                check_number(name, value, whole=name == "replications", zero=zero)
        if (self.window[1] - self.window[0]) / 60 + (self.warm_up_hours or 0) > _MOST_HOURS:
            raise InputError(f"A simulation covers {_MOST_HOURS:,} hours at most.")
        if self.warm_up_hours and isinstance(self.arrivals, TimestampedArrivals):
            raise InputError("No ticket comes before the timestamps, so leave warm_up_hours out.")

    @property
    def window(self) -> tuple[float, float]:
        """The minutes that are measured."""
        begin, end = self.arrivals.span
        return begin, end if self.hours is None else begin + 60 * self.hours
