"""`bad_day`: policies side by side under scripted trouble."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError, check_number, counted, listing
from wfkit._progress import progress
from wfkit.display._quantities import duration, figure_text, interval_text
from wfkit.display._text import shorten
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView
from wfkit.evaluation.metrics._intervals import wilson
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats, one_setting
from wfkit.simulation.bad_day._day import Day, Stream, simulate_day
from wfkit.simulation.bad_day._faults import FaultScript, check_targets, script
from wfkit.simulation.bad_day._variant import Variant
from wfkit.simulation.queue._arrivals import PoissonArrivals

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

_MOST_TICKETS, _MOST_POLICIES = 100_000, 6
_AFTERMATH_MINUTES = 15
_LATE_MINUTES = 1 / 60
_SHORTEST_REPLY, _ASSUMED_REPLY = 0.01, 1.0


def bad_day(
    evaluation: Evaluation,
    trouble: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    policies: Mapping[str, Any] | None = None,
    *,
    arrivals_per_hour: float = 600,
    minutes: float | None = None,
    reply_seconds: float | None = None,
    seed: int = 0,
) -> BadDay:
    """Run the evaluated workflow and the real retry, breaker, limit and fallback code in trouble.

    A trouble is a dict such as `{"kind": "outage", "start": 5, "minutes": 10}`. `policies` maps a
    name to options of `wk.model`, with `workers` and `params`. A mock that is fitted to the
    evaluation takes the server's place, and time is virtual. docs/guides/what-if.md lists the
    settings.
    """
    evaluation, faults = one_setting(evaluation, "bad_day"), script(trouble)
    view = EvaluationView(evaluation)
    view.check_live("have a bad day")
    over = max(each.end for each in faults)
    minutes = over + _AFTERMATH_MINUTES if minutes is None else minutes
    check_number("arrivals_per_hour", arrivals_per_hour)
    check_number("minutes", minutes)
    if reply_seconds is not None:
        check_number("reply_seconds", reply_seconds)
    if minutes <= max(each.start for each in faults):
        raise InputError(f"Some trouble starts only after the {minutes:g} minutes are over.")
    if (size := arrivals_per_hour * minutes / 60) > _MOST_TICKETS or minutes > _MOST_TICKETS:
        raise InputError(
            f"That is {size:,.0f} tickets in {minutes:,g} minutes, and a bad day takes "
            f"{_MOST_TICKETS:,} of each at most."
        )
    policies = {"defaults": {}} if policies is None else policies
    if not isinstance(policies, Mapping) or not 0 < len(policies) <= _MOST_POLICIES:
        raise InputError(
            f"policies maps from 1 to {_MOST_POLICIES} names to options, such as "
            '{"patient": {"retries": 8}, "guarded": {"fallback": "keywords"}}.'
        )
    mock = view.fitted_mock(seed)
    events = (event for outcome in view.outcomes for event in outcome.run.events)
    tools = sorted({event.data["tool"] for event in events if event.kind == "tool"})
    check_targets(faults, view.models, tools)
    replies = [answer.reply.seconds for pool in mock._profile.by_menu.values() for answer in pool]
    if reply_seconds is None and fmean(replies or [0]) < _SHORTEST_REPLY:
        reply_seconds = _ASSUMED_REPLY
    variants = {
        str(name): Variant(str(name), options, evaluation, mock, reply_seconds)
        for name, options in policies.items()
    }
    arrivals = PoissonArrivals(arrivals_per_hour, len(evaluation.tickets))
    stream = Stream(*arrivals.draw(0, minutes, np.random.default_rng(seed)), seed)
    if not len(stream.rows):
        raise InputError(f"No ticket came in {minutes:g} minutes. Raise arrivals_per_hour.")
    with progress("Simulating tickets", 2 * len(variants) * len(stream.rows)) as step:
        days = {
            name: [simulate_day(evaluation, stream, each, t, step.advance) for t in (faults, ())]
            for name, each in variants.items()
        }
    latency = "as long as in the evaluation" if reply_seconds is None else f"{reply_seconds:g} s"
    notes = [f"Assumed: a reply takes {latency}, and a person is always there and right."]
    if tools:
        notes.append("A working tool takes no time. One with side effects gives its stand-in.")
    title = f"{view.subject}: {counted(len(stream.rows), 'ticket')} in {minutes:g}"
    title += f" minutes, with {'; '.join(map(str, faults))}."
    return BadDay(days, faults, minutes, title, notes + caveats(evaluation))


class BadDay(Simulated):
    """`.table` has a row for each policy, and `.calm` the same for a day with no trouble.

    `.timeline` goes by policy and minute, and `.tickets` by policy and ticket.
    """

    def __init__(
        self,
        days: Mapping[str, Sequence[Day]],
        faults: Sequence[FaultScript],
        minutes: float,
        title: str,
        notes: list[str],
    ) -> None:
        self._faults, self._minutes, self._caption = faults, minutes, title
        names = pd.Index(days, name="policy")
        self.table = pd.DataFrame(
            [_figures(bad) | self._harm(bad, calm) for bad, calm in days.values()],
            names,
            dtype=float,
        )
        self.calm = pd.DataFrame([_figures(calm) for _, calm in days.values()], names, dtype=float)
        if any(day.tool_calls for pair in days.values() for day in pair):
            for which, table in enumerate((self.table, self.calm)):
                calls = [
                    pair[which].tool_calls / len(pair[which].tickets) for pair in days.values()
                ]
                table.insert(2, "tool_calls_per_ticket", calls)
        self.tickets = pd.concat({name: days[name][0].tickets for name in days}, names=["policy"])
        last = max(self.tickets["finished"].max(), minutes)
        edges = np.arange(0, last + (step := ceil(last / 240)), step)
        self.timeline = pd.concat(
            {name: _timeline(bad, calm, edges) for name, (bad, calm) in days.items()},
            names=["policy"],
        )
        self.notes = [
            "spill and extra_errors are beyond those of a calm day with the same tickets and "
            "policy. Recovery lasts from the trouble's end until no ticket is later, or handled "
            "otherwise, than on that day. Brackets hold 95% intervals.",
            *notes,
        ]
        for name, (bad, calm) in days.items():
            if calm.tickets["finished"].max() > 1.05 * minutes + 1:
                self.notes.append(
                    f"Under {listing([name])} tickets pile up even on a calm day. It needs more "
                    "workers, or a higher rate limit."
                )
            if failed := self.calm["failure_rate"][name]:
                self.notes.append(
                    f"Under {listing([name])} {failed:.1%} of runs fail even on a calm day, and "
                    "are no part of the spill. See .tickets for their errors."
                )
            if not _disturbed(bad, calm).any():
                self.notes.append(f"Under {listing([name])} the trouble touched no ticket.")

    def _harm(self, bad: Day, calm: Day) -> dict[str, float]:
        over = max(fault.end for fault in self._faults)
        disturbed = _disturbed(bad, calm).to_numpy()
        settled = np.max(bad.tickets["finished"].to_numpy()[disturbed], initial=over)
        since = disturbed[bad.tickets["arrived"].to_numpy() >= over]
        recovered = settled < self._minutes and _ends_calm(since)
        extra = _extra(bad, calm).sum()
        return {
            "spill": extra["spill"],
            "extra_errors": extra["extra_errors"],
            # Unknown, if it was not seen to recover while tickets still came.
            "recovery_minutes": settled - over if recovered else np.nan,
        }

    def plot(self) -> Figure:
        """Requests, backlog, spill and errors, minute by minute."""
        from wfkit.display.plots._bad_day import bad_day_plot

        spans = [(fault.start, fault.end) for fault in self._faults]
        return bad_day_plot(self.timeline, spans, self.headline, self._caption)

    @property
    def _conclusion(self) -> str:
        parts = []
        for name, row in self.table.iterrows():
            recovery = row["recovery_minutes"]
            end = f"recovers in {duration(recovery)}" if recovery > 0 else "recovers at once"
            parts.append(
                f"{listing([name])} sends {counted(max(int(row['spill']), 0), 'extra ticket')} to "
                f"people and {'has not recovered by the end' if np.isnan(recovery) else end}"
            )
        return f"{'; '.join(parts)}."

    def _summary(self) -> list[list[str]]:
        def cell(name: str, row: pd.Series[float]) -> str:
            bounds = f"{name}_low", f"{name}_high"
            span = bounds[0] in row and interval_text(name, (row[bounds[0]], row[bounds[1]]))
            return figure_text(name, row[name]) + (f" ({span})" if span else "")

        names = [name for name in self.table if not str(name).endswith(("_low", "_high"))]
        return [["metric", *(shorten(name, 24) for name in self.table.index)]] + [
            [name, *(cell(name, row) for _, row in self.table.iterrows())]
            for name in map(str, names)
        ]

    def _as_json(self) -> dict[str, Any]:
        tables = {"policies": self.table, "calm": self.calm, "timeline": self.timeline}
        return {name: records(table.reset_index()) for name, table in tables.items()}


def _figures(day: Day) -> dict[str, float | None]:
    tickets, size = day.tickets, len(day.tickets)
    auto = tickets["handled"] == "auto"
    figures: dict[str, float | None] = {
        "calls_per_ticket": len(day.requests) / size,
        "peak_calls_per_minute": np.bincount(day.requests.astype(int), minlength=1).max(),
    }
    for name, flags in {
        "fallback_rate": tickets["fallback"],
        "accuracy": tickets["correct"],
        "auto_error": tickets["wrong"][auto],
        "human_rate": tickets["handled"] == "human",
        "failure_rate": tickets["handled"] == "failed",
    }.items():
        low, high = wilson(int(flags.sum()), len(flags)) or (None, None)
        figures |= {name: flags.mean(), f"{name}_low": low, f"{name}_high": high}
    return figures | {
        "p95_seconds": 60 * (tickets["finished"] - tickets["arrived"]).quantile(0.95),
        "llm_cost": tickets["llm_cost"].mean(skipna=False),
    }


def _disturbed(bad: Day, calm: Day) -> pd.Series[bool]:
    columns = ["path", "handled", "correct", "fallback"]
    late = bad.tickets["finished"] > calm.tickets["finished"] + _LATE_MINUTES
    return late | (bad.tickets[columns] != calm.tickets[columns]).any(axis=1)


def _ends_calm(disturbed: NDArray[np.bool_]) -> bool:
    """Whether the last run of untouched tickets is the longest, and so no mere lull."""
    *lulls, last = np.diff([-1, *np.flatnonzero(disturbed), len(disturbed)])
    return all(lull < last for lull in lulls)


def _extra(bad: Day, calm: Day) -> pd.DataFrame:
    """By ticket: 1 if the trouble sent it to a person, or made it wrong; -1 if the reverse."""
    worse, usual = (
        pd.DataFrame({"spill": t["handled"] != "auto", "extra_errors": t["wrong"]}).astype(int)
        for t in (bad.tickets, calm.tickets)
    )
    return worse - usual


def _timeline(bad: Day, calm: Day, edges: Any) -> pd.DataFrame:
    """At the end of each step."""

    def until(times: Any, weights: Any = None) -> Any:
        return np.histogram(times, edges, weights=weights)[0].cumsum()

    arrived, finished = bad.tickets["arrived"], bad.tickets["finished"]
    columns = {
        "calls_per_minute": np.histogram(bad.requests, edges)[0] / np.diff(edges),
        "backlog": until(arrived) - until(finished),
    }
    columns |= {str(name): until(finished, extra) for name, extra in _extra(bad, calm).items()}
    return pd.DataFrame(columns, pd.Index(edges[1:], name="minute"))
