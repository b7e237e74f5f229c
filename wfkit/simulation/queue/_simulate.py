"""`simulate`: the review queue behind an evaluation or a sweep."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

from wfkit._errors import InputError
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation._view import ResultView
from wfkit.evaluation.storage._result_file import load_result
from wfkit.simulation._source import one_setting
from wfkit.simulation.queue._arrivals import Rate, arrivals
from wfkit.simulation.queue._result import Simulation
from wfkit.simulation.queue._settings import (
    Priorities,
    QueueSettings,
    ReviewMinutes,
    ReviewTimes,
    TargetMinutes,
)
from wfkit.simulation.queue._shifts import Reviewers, Rota, Shifts
from wfkit.simulation.queue._staffing import Staffing


@overload
def simulate(evaluation: Evaluation, *arguments: Any, **options: Any) -> Simulation: ...
@overload
def simulate(evaluation: Sweep, *arguments: Any, **options: Any) -> Staffing: ...
@overload
def simulate(evaluation: str | os.PathLike[str], *arguments: Any, **options: Any) -> Any: ...
def simulate(
    evaluation: Evaluation | Sweep | str | os.PathLike[str],
    arrivals_per_hour: Rate | None = None,
    reviewers: Reviewers | Iterable[int] | None = None,
    review_minutes: ReviewMinutes = 5,
    hours: float | None = None,
    seed: int = 0,
    *,
    timestamps: str | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
    shifts: Shifts = None,
    priority: str | None = None,
    target_minutes: TargetMinutes = 60,
    max_missed: float = 0.05,
    reviewer_error: float = 0.0,
    hourly_cost: float | None = None,
    replications: int | None = None,
    warm_up_hours: float | None = None,
    thresholds: Iterable[float] | None = None,
    max_error: float | None = None,
) -> Simulation | Staffing:
    """Queue the tickets that are not automated for `reviewers`, over a week or `hours`.

    Plain numbers mean Poisson arrivals and exponential review times. A sweep gives a map of
    threshold against head count, with the cheapest pair that keeps the error within `max_error`
    and the late reviews within `max_missed`. Either may be given as the path that it was saved
    to. docs/guides/simulation.md describes every setting.
    """
    if isinstance(evaluation, str | os.PathLike):
        evaluation = load_result(evaluation)
    result = evaluation if isinstance(evaluation, Sweep) else one_setting(evaluation, "simulate")
    tickets = ResultView(result).finished_tickets()
    setting = QueueSettings(
        arrivals(tickets, arrivals_per_hour, timestamps, day_first, timezone),
        ReviewTimes(review_minutes, ResultView(result).assumed_labels()),
        Priorities(target_minutes, priority, tickets),
        hours,
        warm_up_hours,
        replications,
        seed,
        reviewer_error,
        hourly_cost,
        max_missed,
    )
    if isinstance(shifts, Iterator):
        shifts = list(shifts)
    several = isinstance(reviewers, Iterable) and not isinstance(reviewers, str | Mapping)
    if isinstance(result, Sweep):
        if isinstance(reviewers, Mapping):
            raise InputError(
                "A map varies one head count. List some in reviewers, and give shifts."
            )
        heads: Any = reviewers if several or reviewers is None else [reviewers]
        target = 0.05 if max_error is None else max_error
        return Staffing(result, setting, heads, shifts, thresholds, target)
    if several or thresholds is not None or max_error is not None:
        raise InputError(
            "Several head counts, thresholds and max_error are for a map, which takes the result "
            "of wk.sweep. An evaluation takes one number of reviewers."
        )
    return Simulation(result, setting, Rota(reviewers, shifts))  # type: ignore[arg-type]
