"""`sweep`: the metrics at every point of a grid, exactly, from a few runs per ticket."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from wfkit._errors import InputError, listing, suggestion
from wfkit._progress import progress
from wfkit.display._text import metric_text
from wfkit.engine._state import same
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._result import Result, raise_or_warn
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.cluster._connect import Cluster
from wfkit.evaluation.fields._scorers import ALL_FIELDS
from wfkit.evaluation.fields._tables import field_names, field_notes
from wfkit.evaluation.metrics._error_cost import ErrorCost
from wfkit.evaluation.metrics._rows import grid_rows
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._recommend import recommend
from wfkit.evaluation.recommend._recommendation import OFF, Recommendation
from wfkit.evaluation.runner._case_script import TicketReviewer
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._loaded import NotSaved
from wfkit.evaluation.storage._outcome_table import Selection
from wfkit.models.fields._field import Fields
from wfkit.tickets._load import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from wfkit.display._explorer import Explorer
    from wfkit.evaluation.suite._candidate_result import CandidateResult

FIRST_STAGES = (0.8, 0.95)


def sweep(
    flow: Workflow,
    tickets: Source,
    grid: Mapping[str, Iterable[Any]] | None = None,
    llm: Models = None,
    params: Mapping[str, Any] | None = None,
    *,
    routes: Mapping[str, str] | None = None,
    out_of_scope: str | None = None,
    fields: Fields = None,
    columns: Sequence[str] | None = None,
    concurrency: int | None = None,
    human_cost: float = 1.0,
    error_cost: ErrorCost = 5.0,
    budget: float | None = None,
    scorers: Mapping[str, Scorer] | None = None,
    scripted: bool = False,
    reviewer: TicketReviewer | None = None,
    cluster: Cluster = None,
) -> Sweep:
    """Evaluate at every combination in `grid`: by default `threshold` from 0 to 1 by 0.01.

    The result equals an `evaluate` at each point, whose options this takes. A ticket is run again
    only where its path can differ, and its runs share their replies.
    """
    points = Grid({"threshold": THRESHOLDS} if grid is None else grid)
    scored = ScoredRuns.of(flow, tickets, llm, EvaluationOptions().updated(locals()))
    scored.check_error_cost()
    return Sweep(scored, points, flow._with_defaults(params))._delivered()


class Sweep(Result):
    """The result of `sweep`. `.table` has a row per point, a column per parameter and metric."""

    def __init__(
        self,
        scored: ScoredRuns,
        grid: Grid,
        params: Mapping[str, Any],
        within: Completion | None = None,
    ) -> None:
        flow = scored.runner.flow
        flow._check_declared(grid.axes)
        self._scored, self._grid, self._base = scored, grid, flow._with_defaults(params)
        lines, self._places = grid.lines(self._base)
        self._coverage, self._completion = scored.runner.cover(lines, within)
        self._outcomes = Selection(scored.runner.outcomes, self._coverage.used())
        with progress("Computing metrics"):
            table = scored.metric_table()
            self._metrics = [table.metrics(self._coverage.at(place)) for place in self._places]
        if clash := grid.axes.keys() & self._metrics[0].keys():
            raise InputError(f"A metric is already called {listing(clash)}. Rename the parameter.")
        self.table = self._with_points(self._metrics)

    def _with_points(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        figures = pd.DataFrame(rows)
        figures = figures.astype({name: float for name in figures if name != "n"})
        return pd.concat([pd.DataFrame(self._grid.points()), figures], axis=1)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The rows of `table`, with each rate's 95% interval as `NAME_low` and `NAME_high`."""
        metric_table = self._scored.metric_table()
        rows: list[dict[str, Any]] = [{} for _ in self._places]
        for row, place in zip(rows, self._places, strict=True):
            for name, interval in metric_table.rate_intervals(self._coverage.at(place)).items():
                row[f"{name}_low"], row[f"{name}_high"] = interval or (None, None)
        return self._with_points(rows)

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        used = {
            name for region in self._outcomes.regions() for name in (*region.bounds, *region.pins)
        }
        idle = [name for name in self._grid.axes if name not in used]
        notes = [*super().notes, *field_notes(self._scored, self._coverage.at(self._places[0]))]
        return notes + [f'No run used "{name}", so it changes nothing.' for name in idle]

    def at(self, **params: Any) -> Evaluation:
        """The whole evaluation at one point, on the grid or off it, reusing the runs so far."""
        self._scored.runner.flow._check_declared(params)
        evaluation = Evaluation(self._scored, self._defaults() | params, self._completion)
        return evaluation if evaluation._completion == self._completion else evaluation._delivered()

    def _near(self, **params: Any) -> Evaluation:
        """As `at`, for a report. A partial sweep keeps to its grid, so that it sends no more."""
        point = self._defaults() | params
        if not self.partial:
            with suppress(NotSaved):
                return Evaluation(self._scored, point, self._completion)
        return Evaluation(self._scored, point | self._grid.nearest(point), self._completion)

    def _defaults(self) -> dict[str, Any]:
        """A value for each parameter: the grid's only one, else the workflow's, else the first."""
        axes = self._grid.axes
        firsts = {name: values[0] for name, values in axes.items()}
        return firsts | {k: v for k, v in self._base.items() if len(axes.get(k, ())) != 1}

    def recommend(
        self,
        max_error: float | None = None,
        delta: float = 0.05,
        *,
        error: str = "label",
        max_miss: Mapping[str, float] | None = None,
        max_wrong_arrivals: Mapping[str, float] | None = None,
        least_cost: bool = False,
        max_human: float | None = None,
        per_class: bool = False,
        cascade: bool | str = False,
        parameter: str | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> Recommendation:
        """The threshold that automates most while its error is certified within `max_error`.

        The target is 0.05 by default, and the promise fails with probability `delta` at most.

        error: what counts as wrong, the "label", the "route", or a yes-or-no scorer's no.
        max_miss: by label, the share of its tickets that may be automated to another label.
        max_wrong_arrivals: by route, the share of its automatic tickets that may be wrong.
        least_cost: the least `total_cost` instead. It is certified only if `max_error` is given.
        max_human: the least error while people get at most this share, both certified.
        per_class: a threshold for each predicted label.
        cascade: also choose the threshold of an earlier, cheaper stage; True, or its name.
        fixed: values chosen beforehand for the grid's other parameters, which else share `delta`.

        Thresholds between grid points are tried too, which may take a few more model calls.
        A partial sweep certifies nothing.
        """
        goal = Goal(
            max_error,
            delta,
            error,
            least_cost,
            max_human,
            per_class,
            cascade,
            max_miss=max_miss,
            max_wrong_arrivals=max_wrong_arrivals,
        )
        advice, stop = self._advice(goal, parameter, fixed)
        if not self.partial:
            raise_or_warn(stop, advice)
        return advice

    def _advice(
        self,
        goal: Goal,
        parameter: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        stop: StopCause | None = None,
    ) -> tuple[Recommendation, StopCause | None]:
        fixed, axes = fixed or {}, dict(self._grid.axes)
        self._scored.runner.flow._check_declared(fixed)
        if goal.cascade:
            first, parameter = self._stages(goal.cascade, parameter)
            listed = axes[first] if len(axes.get(first, ())) in range(2, 6) else FIRST_STAGES
            axes[first] = [*(value for value in listed if value <= 1), OFF]
        name = self._gate(parameter)
        free = {key: [fixed[key]] if key in fixed else values for key, values in axes.items()}
        bases = [{**self._base, **point, **fixed} for point in Grid(free).points(without=name)]
        at = partial(recommend, self._scored, self._outcomes, bases, name, goal)
        try:
            return at(stop or self._completion.stop)
        except NotSaved:
            if goal.per_class or name not in self._grid.numeric:
                raise
            return at(stop or self._completion.stop, sorted(set(axes[name])))

    def _stages(self, first: bool | str, second: str | None) -> tuple[str, str]:
        """The parameters of a cascade's two gates. By default, in the order that runs met them."""
        met = max((region.bounds for region in self._outcomes.regions()), key=len)
        gates = list(dict.fromkeys([*met, self._gate(None)]))
        first = self._gate(first) if isinstance(first, str) else gates[0]
        later = [name for name in gates if name != first]
        if "threshold" in later:  # The other gates, such as one on a refund, are no stages.
            later = ["threshold"]
        if second == first or (second is None and len(later) != 1):
            raise InputError(
                f"A cascade has two gates, each with its own parameter, and these runs used "
                f"{listing(gates)}. Use wk.recipes.triage(..., cascade=True), or name the first "
                "with cascade= and the second with parameter=."
            )
        return first, second or later[0]

    def _is_gate(self, name: str | None) -> bool:
        """Whether confidences make sense as this parameter's values. For a limit they do not."""
        return name == "threshold" or any(
            name in region.bounds for region in self._outcomes.regions()
        )

    def _gate(self, parameter: str | None) -> str:
        """The parameter to recommend: the named one, else "threshold", else the first gate's."""
        known = self._defaults()
        gates = [name for name in ("threshold", *known) if name in known and self._is_gate(name)]
        name = parameter or (gates or ["threshold"])[0]
        if name not in known:
            raise InputError(f'There is no parameter "{name}". {suggestion(name, known)}')
        return name

    @property
    def _plotted(self) -> str | None:
        numeric = self._grid.numeric
        return "threshold" if "threshold" in numeric else self._grid.along

    def plot(
        self, max_error: float = 0.05, delta: float = 0.05, *, axes: Sequence[Axes] | None = None
    ) -> Figure:
        """Accuracy, routing, loop rate and cost against the threshold, with the recommendation.

        With several parameters, the others are held at the recommended values, or else at the
        workflow's. `axes` takes four axes of your own.
        """
        name = self._plotted
        if name is None:
            raise InputError("The grid has no numeric parameter to plot against. See .table.")
        advice = self.recommend(max_error, delta, parameter=name) if self._is_gate(name) else None
        return self._plot(name, max_error, advice, axes)

    def _plot(
        self,
        name: str,
        max_error: float,
        advice: Recommendation | None,
        axes: Sequence[Axes] | None = None,
    ) -> Figure:
        from wfkit.display.plots._curves import CurveMarks, curves_plot

        grid, scored, wanted = self._grid, self._scored, self._defaults()
        mark = CurveMarks(f"Accuracy, routing, loops and cost by {name}", max_error)
        if not self._labelled:
            mark = CurveMarks(f"Routing, loops and cost by {name}. Accuracy is unknown", max_error)
        elif advice:
            wanted |= advice.params or {}
            headline = f"Simulated: {advice._headline}" if self.simulated else advice._headline
            marks = advice.threshold, advice.uncertified_threshold
            if not advice.certified:
                marks = None, advice.uncertified_threshold if marks[0] is None else marks[0]
            mark = CurveMarks(headline, max_error, *(m if is_number(m) else None for m in marks))
        held = {
            key: wanted[key] if any(same(wanted[key], v) for v in values) else values[0]
            for key, values in grid.axes.items()
            if key != name
        }
        shown = [all(same(p[key], value) for key, value in held.items()) for p in grid.points()]
        metric_table = scored.metric_table()
        table = pd.concat([self.table, self.intervals.drop(columns=list(grid.axes))], axis=1)
        handling = [metric_table.mean_handling_cost(self._coverage.at(p)) for p in self._places]
        table["handling_cost"] = pd.Series(handling, dtype=float)
        table["people_cost"] = scored.scoring.human_cost * (1 - table["auto_rate"])
        title = ", ".join(
            [self._labelled_title, *(f"{key} {value!r:.30}" for key, value in held.items())]
        )
        return curves_plot(
            table[shown].sort_values(name), name, mark, title, scored.assumptions, axes
        )

    def save_report(
        self,
        path: str | os.PathLike[str],
        max_error: float = 0.05,
        delta: float = 0.05,
        *,
        threshold: float | None = None,
    ) -> None:
        """Write the decision, its reasons and the tickets as one self-contained HTML file.

        It shows the recommended threshold, unless `threshold` names another.
        """
        from wfkit.evaluation.report._decision import decide
        from wfkit.evaluation.report._html import write_report
        from wfkit.evaluation.suite._candidate_result import shared_notes

        result = self._candidate(self.recommend(max_error, delta), threshold)
        keep = 'Save it with `sweep.recommend().save("policy.json")`.'
        if (max_error, delta) != (0.05, 0.05):
            keep = keep.replace("()", f"({max_error:g}, {delta:g})")
        decision = decide([result], keep=keep)
        write_report(path, self._title, decision, [result], shared_notes([], [result]))

    def explore(self, max_error: float = 0.05, delta: float = 0.05) -> Explorer:
        """Sliders for the threshold and the two costs, for a notebook. They call no model.

        The threshold starts on what `recommend(max_error, delta)` gives.
        """
        from wfkit.display._explorer import Explorer
        from wfkit.evaluation.report._html import explorer_view

        if self._plotted is None:
            raise InputError("The grid has no numeric parameter to slide. See .table.")
        goal = Goal(max_error, delta)
        advice = Recommendation(False, None, max_error, delta, 0)
        if self._is_gate(self._plotted):
            with self._scored.runner.meter.closed():
                advice, _ = self._advice(goal, self._plotted)
        return Explorer(self._title, explorer_view(self._candidate(advice)))

    def _candidate(self, advice: Recommendation, threshold: float | None = None) -> CandidateResult:
        from wfkit.evaluation.suite._candidate_result import CandidateResult

        if threshold is not None and not is_number(threshold):
            raise InputError(f"threshold is a number, not {threshold!r:.60}.")
        scored, named = self._scored, {} if threshold is None else {self._gate(None): threshold}
        name = scored.model_names or scored.runner.flow.name
        return CandidateResult(name, self._near(**named), {}, self, advice, is_named=bool(named))

    def _on(self, scored: ScoredRuns) -> Self:
        return type(self)(scored, self._grid, self._base, self._completion)

    def _current(self) -> Sequence[Outcome]:
        """At the grid's point that is nearest to the workflow's own setting."""
        point = self._grid.nearest(self._defaults())
        return Evaluation(self._scored, self._defaults() | point, self._completion)._outcomes

    def _setting(self) -> dict[str, Any]:
        return {"params": self._base, "grid": self._grid.axes}

    def _summary(self, most: int = 11) -> list[list[str]]:
        points = self._grid.points()
        last = len(points) - 1
        picks = sorted({round(i * last / (most - 1)) for i in range(most)})
        return self._rows_of([points[i] for i in picks], [self._metrics[i] for i in picks])

    def _rows_of(
        self, points: Sequence[Mapping[str, Any]], metrics: Sequence[Mapping[str, Any]]
    ) -> list[list[str]]:
        rows = grid_rows(points, metrics)
        if not field_names(self._scored):
            return rows
        right = [metric_text(each[ALL_FIELDS], "rate") for each in metrics]
        return [[*row, cell] for row, cell in zip(rows, ["all fields", *right], strict=True)]
