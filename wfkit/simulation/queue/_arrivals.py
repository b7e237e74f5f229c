"""When tickets come: at random by an hourly rate, or at their own timestamps."""

from collections.abc import Iterable
from math import ceil, floor

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from wfkit._errors import InputError, check_number, counted, listing
from wfkit.simulation.queue._shifts import DAY, WEEK
from wfkit.simulation.queue._timestamps import team_times
from wfkit.tickets._columns import find_column

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Rate = float | Iterable[float]


class PoissonArrivals:
    """Tickets drawn at random from the evaluated ones, at a rate for each hour of a cycle."""

    def __init__(self, per_hour: Rate, tickets: int) -> None:
        listed = pd.api.types.is_list_like(per_hour) and not isinstance(per_hour, dict)
        rates = list(per_hour) if listed else [per_hour]  # type: ignore[arg-type]
        for rate in rates:
            check_number("arrivals_per_hour", rate, zero=listed)
        if listed and len(rates) not in (24, 168):
            raise InputError(
                "arrivals_per_hour is one rate, 24 for the hours of a day, or 168 for a week from "
                f"Monday. It has {len(rates):,}."
            )
        if not any(rates):
            raise InputError("arrivals_per_hour is 0 in every hour, so no ticket would come.")
        self._rates, self._tickets = np.array(rates, dtype=float), tickets
        self.per_hour = float(self._rates.mean())
        self.steady = not listed
        self.span = 0.0, float(WEEK)
        """A stretch of time that is typical of all."""
        self.notes: list[str] = []

    def draw(self, begin: float, end: float, rng: Generator) -> tuple[Floats, Indices]:
        hours = np.arange(floor(begin / 60), ceil(end / 60))
        counts = rng.poisson(self._rates[hours % len(self._rates)])
        times = np.sort(60 * (np.repeat(hours, counts) + rng.random(counts.sum())))
        times = times[(begin <= times) & (times < end)]
        return times, rng.integers(self._tickets, size=len(times))

    def __str__(self) -> str:
        peak = "" if self.steady else f" on average and {self._rates.max():,.4g} at the peak"
        return f"{self.per_hour:,.4g} tickets an hour{peak}"


class TimestampedArrivals:
    """Each ticket once, when it really came."""

    def __init__(self, times: Floats, column: str) -> None:
        self._rows = np.argsort(times, kind="stable")
        self._times, self._column = times[self._rows], column
        self.span = float(times.min() // DAY * DAY), float((times.max() // DAY + 1) * DAY)
        self.per_hour = 60 * len(times) / (self.span[1] - self.span[0])
        self.notes = [
            f"Replayed: the {counted(len(times), 'evaluated ticket')} and no others. If they are a "
            "sample, give the true arrivals_per_hour too."
        ]

    def draw(self, begin: float, end: float, rng: Generator) -> tuple[Floats, Indices]:
        within = slice(*np.searchsorted(self._times, [begin, end]))
        return self._times[within], self._rows[within]

    def profile(self, per_hour: float) -> Floats:
        """Their pattern over the week, or over the day if they span less, at this mean rate."""
        cycle = 168 if self.span[1] - self.span[0] >= WEEK else 24
        came = np.bincount((self._times // 60).astype(int) % cycle, minlength=cycle)
        seen = np.bincount(np.arange(*(int(end // 60) for end in self.span)) % cycle)
        return np.asarray(came / seen * per_hour / (came / seen).mean())

    def __str__(self) -> str:
        return f"{self.per_hour:,.4g} tickets an hour, each at its {listing([self._column])}"


def arrivals(
    tickets: pd.DataFrame,
    per_hour: Rate | None,
    timestamps: str | None,
    day_first: bool | None,
    timezone: str | None,
) -> PoissonArrivals | TimestampedArrivals:
    if timestamps is None:
        if per_hour is None:
            raise InputError("Say when tickets come: give arrivals_per_hour, or timestamps=COLUMN.")
        if day_first is not None or timezone is not None:
            raise InputError("day_first and timezone say how to read timestamps=COLUMN. Name it.")
        return PoissonArrivals(per_hour, len(tickets))
    column = find_column(str(timestamps), list(tickets.columns), "The table", "timestamps=")
    times, notes = team_times(tickets, column, day_first, timezone)
    monday = times.min().normalize() - pd.Timedelta(days=times.min().weekday())
    stamped = TimestampedArrivals((times - monday).dt.total_seconds().to_numpy() / 60, column)
    if per_hour is None:
        stamped.notes += notes
        return stamped
    check_number("With timestamps, arrivals_per_hour", per_hour)
    patterned = PoissonArrivals(stamped.profile(float(per_hour)), len(tickets))  # type: ignore[arg-type]
    patterned.notes += notes
    return patterned
