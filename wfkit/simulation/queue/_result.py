"""The result for one review queue, pooled over its replications."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import inf, isnan, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wfkit._errors import counted
from wfkit._progress import progress
from wfkit.display._quantities import (
    duration,
    error_text,
    figure_text,
    interval_text,
    is_share,
    period,
)
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import ResultView
from wfkit.evaluation.metrics._intervals import Interval
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats
from wfkit.simulation.queue._arrivals import Floats
from wfkit.simulation.queue._queue import Ratio, ReviewQueue
from wfkit.simulation.queue._settings import QueueSettings
from wfkit.simulation.queue._shifts import Rota

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BY_PRIORITY = ("reviews", "mean_wait_minutes", "p95_wait_minutes", "missed_rate")


class Simulation(Simulated):
    """A review queue: `.metrics`, their 95% `.intervals`, `.priorities` and `.backlog`.

    `.load` is the work that comes over the work that can be done. From 1 up the queue grows
    without end, and `.overloaded` is true.
    """

    def __init__(
        self,
        evaluation: Evaluation,
        setting: QueueSettings,
        rota: Rota,
        usual_replications: int = 30,
    ) -> None:
        self._evaluation, self._queue = evaluation, ReviewQueue(evaluation, setting, rota)
        queue = self._queue
        self.params, self.load = evaluation.params, queue.load
        self.overloaded = queue.load >= 1
        self._figures: list[dict[str, Ratio]] = []
        self._backlogs, self._demands = [], []
        replications = queue.replications(usual_replications)
        with progress("Simulating the queue", replications) as step:
            for replication in range(replications):
                run = queue.run(replication)
                self._figures.append(queue.measure(run))
                self._backlogs.append(queue.backlog(run, queue.moments))
                self._demands.append(queue.demand(run))
                step.advance()
        self._pooled = {
            name: _pooled([figures[name] for figures in self._figures], is_share(name))
            for name in self._figures[0]
        }
        overall = {name: pooled for name, pooled in self._pooled.items() if "/" not in name}
        self.metrics: dict[str, Any] = {name: value for name, (value, _) in overall.items()}
        self.intervals = {name: interval for name, (_, interval) in overall.items()}
        length = period(setting.window[1] - setting.window[0])
        self._caption = (
            f"{ResultView(evaluation).subject}: {setting.arrivals}, {rota}, for {length}, "
            f"simulated {counted(len(self._figures), 'time')}."
        )
        self.notes = self._notes() + caveats(evaluation)

    @cached_property
    def replications(self) -> pd.DataFrame:
        """The metrics of each replication."""
        return pd.DataFrame(
            {name: total / over if over else np.nan for name, (total, over) in figures.items()}
            for figures in self._figures
        )[list(self.metrics)]

    @cached_property
    def priorities(self) -> pd.DataFrame:
        """For each priority: its target, waits and missed share, with 95% intervals."""
        priorities, rows = self._queue.setting.priorities, []
        for number, target in enumerate(priorities.targets):
            row: dict[str, float | None] = {"target_minutes": target}
            for name in _BY_PRIORITY:
                row[name], interval = self._pooled[f"{name}/{number}"]
                row[f"{name}_low"], row[f"{name}_high"] = interval or (None, None)
            rows.append(row)
        return pd.DataFrame(rows, pd.Index(priorities.names, name="priority"), dtype=float)

    @property
    def meets_service_target(self) -> bool:
        """Whether, in each priority, all of the missed share's interval is within `max_missed`."""
        return not (self.overloaded or self._worst_missed > self._queue.setting.max_missed)

    @cached_property
    def _worst_missed(self) -> float:
        bounds = self.priorities[["missed_rate", "missed_rate_high"]]
        return float(bounds.fillna(0).to_numpy().max())

    @cached_property
    def backlog(self) -> pd.DataFrame:
        """By the hour: the mean number of tickets waiting, with its 95% interval."""
        waiting, moments = np.array(self._backlogs, dtype=float), self._queue.moments
        mean = waiting.mean(axis=0)
        margin = _margin(waiting - mean) if len(waiting) > 1 else np.nan
        return pd.DataFrame(
            {"waiting": mean, "low": (mean - margin).clip(0), "high": mean + margin},
            pd.Index((moments - moments[0]) / 60, name="hour"),
        )

    @cached_property
    def tickets(self) -> pd.DataFrame:
        """Each ticket of the first replication, with its times in minutes from the start."""
        return self._queue.listed(self._queue.run(0), self._evaluation.tickets["id"])

    def plot(self) -> Figure:
        """The backlog, the work against the staff, and the missed targets."""
        from wfkit.display.plots._queue import queue_plot

        queue = self._queue
        staffing = pd.DataFrame(
            {
                "needed": np.mean(self._demands, axis=0),
                "on_duty": queue.rota.minutes_between(queue.moments) / np.diff(queue.moments),
            },
            self.backlog.index[:-1],
        )
        return queue_plot(
            self.backlog,
            staffing,
            self.priorities,
            queue.setting.max_missed,
            queue.moments[0] / 60,
            self.headline,
            f"{self._caption} Bands and bars are 95% intervals.",
        )

    @property
    def _conclusion(self) -> str:
        if self.overloaded:
            how = f"at {self.load:.0%} of capacity" if self.load < inf else "with nobody on duty"
            return f"The queue grows without end: work comes {how}."
        if not self.metrics["tickets"]:
            return "No ticket comes in the hours simulated."
        if self.metrics["mean_wait_minutes"] is None:
            return "No ticket reaches a person."
        return (
            f"A review waits {duration(self.metrics['mean_wait_minutes'])} on average, and the "
            f"service target is {'met' if self.meets_service_target else 'not met'}."
        )

    def _assumptions(self) -> list[str]:
        queue, setting = self._queue, self._queue.setting
        notes = [
            f"The service target: at most {100 * setting.max_missed:g}% of reviews start later "
            f"than {setting.priorities}, nights and weekends included.",
            f"Assumed: a review takes {setting.times.means.mean():.3g} minutes on average and is "
            f"wrong {100 * setting.reviewer_error:g}% of the time, a reviewer's hour costs "
            f"{queue.hourly_cost:,.4g}, and an error {queue.error_cost_text}.",
            *setting.arrivals.notes,
        ]
        if self.metrics["llm_cost"] is None:
            notes.append("The model's cost is unknown, and so is the total.")
        return notes

    def _notes(self) -> list[str]:
        queue, notes = self._queue, self._assumptions()
        if self.overloaded:
            notes.append(
                "An overloaded queue has no usual wait: these figures rise with the hours "
                "simulated. Add reviewers, or automate more."
            )
        if queue.warm_up:
            notes.append(f"A warm-up of {queue.warm_up / 60:,g} h is not counted.")
        if not queue.settled:
            notes.append(
                f"At {self.load:.1%} of capacity the queue takes longer than that to settle, so "
                "waits are understated. Raise warm_up_hours."
            )
        if self._evaluation.metrics["failure_rate"]:
            notes.append("A ticket whose run failed goes to a person too.")
        return notes

    def _summary(self) -> list[list[str]]:
        figures = {name: self._pooled[name] for name in self.metrics}
        names = self._queue.setting.priorities.names
        for number, name in enumerate(names[:8] if len(names) > 1 else ()):
            for metric in ("mean_wait_minutes", "missed_rate"):
                figures[f"{metric}, {name:.30}"] = self._pooled[f"{metric}/{number}"]
        rows = [["metric", "value", "95% interval"]]
        for name, (value, interval) in figures.items():
            text = figure_text(name, value)
            if name == "error_rate":
                text = error_text(value, self.metrics["tickets"])
            rows.append([name, text, interval_text(name, interval)])
        return rows

    def _as_json(self) -> dict[str, Any]:
        return {
            "load": None if self.load == inf else self.load,
            "overloaded": self.overloaded,
            "meets_service_target": self.meets_service_target,
            "metrics": self.metrics,
            "intervals": self.intervals,
            "priorities": records(self.priorities.reset_index()),
            "backlog": records(self.backlog.reset_index()),
        }


def _pooled(ratios: Sequence[Ratio], share: bool) -> tuple[float | None, Interval | None]:
    """Total over total, since a mean of means would give quiet replications too much weight."""
    totals, overs = np.array(ratios, dtype=float).T
    if not overs.any() or isnan(value := float(totals.sum() / overs.sum())):
        return None, None
    if np.count_nonzero(overs) < 2:
        return value, None
    margin = float(_margin((totals - value * overs) / overs.mean()))
    return value, (max(value - margin, 0.0), min(value + margin, 1.0 if share else inf))


def _margin(residuals: Floats) -> Floats:
    """Half the width of Student's 95% interval, with a replication in each row."""
    size = len(residuals)
    return np.asarray(stdtrit(size - 1, 0.975) * residuals.std(axis=0, ddof=1) / sqrt(size))
