"""One review queue: its load, its warm-up, and what a replication of it measures."""

from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView
from wfkit.simulation.queue._arrivals import Floats, Indices, PoissonArrivals
from wfkit.simulation.queue._desk import review
from wfkit.simulation.queue._settings import QueueSettings
from wfkit.simulation.queue._shifts import WEEK, Rota

Ratio = tuple[float, float]
"""A figure as a total and what it is a total over, so that replications can be pooled."""

_MOST_PER_RUN, _MOST_IN_ALL = 10_000_000, 100_000_000
_MOST_REPLICATIONS = 10_000
_WARM_UP_REVIEWS = 20_000
_RELAXATIONS = 4
_STEPS = 168


class TicketTimes(NamedTuple):
    """Each ticket's way through one replication. One that needs no person has no start."""

    arrived: Floats
    row: Indices
    work: Floats
    slipped: NDArray[np.bool_]
    """Whether a reviewer would get it wrong."""
    started: Floats
    reviewer: Indices


class ReviewQueue:
    """Runs and measures replications of one evaluation with one rota."""

    def __init__(self, evaluation: Evaluation, setting: QueueSettings, rota: Rota) -> None:
        tickets, view = evaluation.tickets, EvaluationView(evaluation)
        self.setting, self.rota = setting, rota
        self.to_person = (tickets["handled"] != "auto").to_numpy()
        errors = view.errors()
        self._wrong, self._wrong_cost = errors["wrong"].to_numpy(), errors["cost"].to_numpy()
        self._slip_cost = view.slip_costs() if setting.reviewer_error else np.zeros(len(tickets))
        self._llm_cost = tickets["llm_cost"].to_numpy(dtype=float)
        self.error_cost_text = view.error_cost_text
        hourly_cost = setting.hourly_cost
        if hourly_cost is None:
            hourly_cost = view.scoring.human_cost * 60 / float(setting.times.means.mean())
        self.hourly_cost: float = hourly_cost
        begin, end = span = setting.arrivals.span
        self._on_duty = float(rota.minutes_between(span)[0]) / (end - begin)
        needed = setting.arrivals.per_hour / 60 * (setting.times.means * self.to_person).mean()
        # Rounded, so that a load of exactly 1 is not let off by floating point.
        self.load = (
            round(float(needed / self._on_duty), 9) if self._on_duty else inf if needed else 0.0
        )
        """The work that comes, over the work that the reviewers can do."""
        self.warm_up, self.settled = self._warm_up()
        begin, end = setting.window
        hours = (end - begin) / 60
        # Whole hours where they suit, so that a shift's edge is not smeared over a step.
        hourly = 48 <= hours <= 2 * _STEPS and not hours % 1
        self.moments = np.linspace(begin, end, (int(hours) if hourly else _STEPS) + 1)

    def _warm_up(self) -> tuple[float, bool]:
        """Minutes to run first, and whether an empty start is forgotten by then."""
        setting, arrivals = self.setting, self.setting.arrivals
        if setting.warm_up_hours is not None:
            return 60 * setting.warm_up_hours, True
        if not isinstance(arrivals, PoissonArrivals) or not 0 < self.load < 1:
            return 0.0, True
        minutes = float(setting.times.means[self.to_person].mean())
        relaxation = max(minutes / (self._on_duty * (1 - sqrt(self.load)) ** 2), minutes)
        cycle = 0 if arrivals.steady and self.rota.steady else WEEK
        wanted = max(_RELAXATIONS * relaxation, cycle)
        length = setting.window[1] - setting.window[0]
        reviews_per_hour = arrivals.per_hour * max(self.to_person.mean(), 0.02)
        most = max(60 * _WARM_UP_REVIEWS / reviews_per_hour, length, cycle)
        return 60.0 * ceil(min(wanted, most) / 60), wanted <= most

    def replications(self, usual: int) -> int:
        """As many as were asked for; else `usual`, or as few as five if they are long."""
        begin, end = self.setting.window
        tickets = self.setting.arrivals.per_hour * (end - begin + self.warm_up) / 60
        times = self.setting.replications or int(np.clip(2e6 // max(tickets, 1), 5, usual))
        if tickets > _MOST_PER_RUN or tickets * times > _MOST_IN_ALL or times > _MOST_REPLICATIONS:
            raise InputError(
                f"That is {times:,} replications of {tickets // 1:,.12g} tickets. The limits are "
                f"{_MOST_REPLICATIONS:,} replications, {_MOST_PER_RUN:,} tickets in each and "
                f"{_MOST_IN_ALL:,} in all. Lower hours, arrivals_per_hour or replications."
            )
        return times

    def run(self, replication: int) -> TicketTimes:
        """The measured tickets are the same for any rota and threshold, so those compare fairly."""
        setting, priorities = self.setting, self.setting.priorities
        begin, end = setting.window
        # Urgent tickets that come after the end still overtake those that were waiting.
        after = self.warm_up if priorities.ranks.any() else 0
        stretches = [(begin - self.warm_up, begin), (begin, end), (end, end + after)]
        parts = []
        for number, stretch in enumerate(stretches):
            rng = np.random.default_rng([setting.seed, replication, number])
            times, rows = setting.arrivals.draw(*stretch, rng)
            work = setting.times.draw(rows, rng)
            parts.append((times, rows, work, rng.random(len(rows)) < setting.reviewer_error))
        arrived, row, work, slipped = map(np.concatenate, zip(*parts, strict=True))
        rank = priorities.ranks[priorities.of_ticket[row]]
        mine = np.flatnonzero(self.to_person[row])
        mine = mine[np.lexsort((rank[mine], arrived[mine]))]
        started, reviewer = np.full(len(row), np.nan), np.full(len(row), -1)
        wanted = mine[arrived[mine] < end]
        started[wanted], reviewer[wanted] = review(
            arrived[mine], rank[mine], work[mine], self.rota, begin - self.warm_up, len(wanted)
        )
        columns = arrived, row, work, slipped, started, reviewer
        return TicketTimes(*(column[arrived < end] for column in columns))  # type: ignore[arg-type]

    def measure(self, run: TicketTimes) -> dict[str, Ratio]:
        """A ticket that came in the window counts with its whole wait, even past the end."""
        begin, end = window = self.setting.window
        inside = begin <= run.arrived
        reviewed = self.to_person[run.row]
        mine, auto = inside & reviewed, inside & ~reviewed
        tickets, reviews, finished = inside.sum(), mine.sum(), run.started + run.work
        waits = (run.started - run.arrived)[mine]
        priority = self.setting.priorities.of_ticket[run.row[mine]]
        missed = waits > self.setting.priorities.targets[priority]
        on_duty = self.rota.minutes_between(window)[0]
        busy = (finished[reviewed].clip(*window) - run.started[reviewed].clip(*window)).sum()
        automated, slipped = run.row[auto], run.row[mine & run.slipped]
        errors = self._wrong[automated].sum() + len(slipped)
        error_cost = self._wrong_cost[automated].sum() + self._slip_cost[slipped].sum()
        staff_cost, llm_cost = (
            self.hourly_cost * on_duty / 60,
            self._llm_cost[run.row[inside]].sum(),
        )
        figures = {
            "tickets": (tickets, 1),
            "reviews": (reviews, 1),
            "finished": (auto.sum() + (finished[mine] <= end).sum(), 1),
            "queued_at_end": ((finished[mine] > end).sum(), 1),
            "mean_wait_minutes": (waits.sum(), reviews),
            "p95_wait_minutes": _p95(waits),
            "missed_rate": (missed.sum(), reviews),
            "peak_backlog": (self.backlog(run, np.append(run.arrived[mine], begin)).max(), 1),
            "utilisation": (min(busy, on_duty), on_duty),
            "error_rate": (errors, tickets),
            "staff_cost": (staff_cost, 1),
            "error_cost": (error_cost, 1),
            "llm_cost": (llm_cost, 1),
            "total_cost": (staff_cost + error_cost + llm_cost, 1),
        }
        for number in range(len(self.setting.priorities.names)):
            these = priority == number
            figures |= {
                f"reviews/{number}": (these.sum(), 1),
                f"mean_wait_minutes/{number}": (waits[these].sum(), these.sum()),
                f"p95_wait_minutes/{number}": _p95(waits[these]),
                f"missed_rate/{number}": (missed[these].sum(), these.sum()),
            }
        return figures

    def backlog(self, run: TicketTimes, moments: Floats) -> Indices:
        """How many tickets are waiting at each moment."""
        reviewed = self.to_person[run.row]
        came = np.searchsorted(run.arrived[reviewed], moments, "right")
        return came - np.searchsorted(np.sort(run.started[reviewed]), moments, "right")

    def demand(self, run: TicketTimes) -> Floats:
        """How many reviewers the work would keep busy that comes between two moments."""
        reviewed = self.to_person[run.row]
        work = np.histogram(run.arrived[reviewed], self.moments, weights=run.work[reviewed])[0]
        return np.asarray(work / np.diff(self.moments))

    def listed(self, run: TicketTimes, ids: "pd.Series[str]") -> pd.DataFrame:
        begin = self.setting.window[0]
        reviewed, priorities = self.to_person[run.row], self.setting.priorities
        table = pd.DataFrame(
            {
                "id": ids.to_numpy()[run.row],
                "priority": np.array(priorities.names)[priorities.of_ticket[run.row]],
                "arrived": run.arrived - begin,
                "started": run.started - begin,
                "finished": np.where(reviewed, run.started + run.work, run.arrived) - begin,
                "reviewer": pd.Series(run.reviewer, dtype="Int64").where(reviewed),
            }
        )
        return table[begin <= run.arrived].reset_index(drop=True)


def _p95(waits: Floats) -> Ratio:
    return (float(np.quantile(waits, 0.95)), 1) if len(waits) else (0, 0)
