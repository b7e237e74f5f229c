"""`evaluate`: every ticket through a workflow at one setting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError, check_number, suggestion
from wfkit.display._readable_table import ReadableTable
from wfkit.engine._run import Run
from wfkit.engine._thresholds import threshold_for
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._result import Result
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis import _classes, _nodes
from wfkit.evaluation.analysis._calibration import Calibration, opinions
from wfkit.evaluation.analysis._groups import groups_of
from wfkit.evaluation.cluster._connect import Cluster
from wfkit.evaluation.fields._tables import FieldTables, field_notes
from wfkit.evaluation.metrics._agreement import Agreement, measure_agreement
from wfkit.evaluation.metrics._error_cost import ErrorCost
from wfkit.evaluation.metrics._intervals import Interval
from wfkit.evaluation.metrics._rows import metric_rows
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.runner._case_script import TicketReviewer
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines
from wfkit.evaluation.storage._outcome_table import Selection
from wfkit.models.fields._field import Fields
from wfkit.models.mocks._fitted import FittedMock
from wfkit.tickets._load import Source, check_labelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from wfkit.display._graph import Diagram
    from wfkit.evaluation.analysis._compare import Comparison


def evaluate(
    flow: Workflow,
    tickets: Source,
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
) -> Evaluation:
    """Replay tickets through `flow`, with a simulated reviewer for `ask_human`.

    The workflow sees each ticket's `id`, `text` and the named `columns`. `routes` maps label to
    route. A ticket predicted as `out_of_scope` counts as going to a person. The two costs are per
    ticket, in the currency of the model's price. Once `budget` is spent, or on Ctrl-C, the result
    is for the tickets that have finished, and `.partial` is true. Each of `scorers` is a
    function of a ticket and its run, whose mean becomes a metric. With a keyword-only `judge` it
    may ask the model for the role "judge".

    `error_cost` may depend on the labels: `{(true, given): cost}`, `{true: {given: cost}}` or
    `{true: cost}`, where "*" stands for any other label, or a function of the two. Tickets loaded
    with `unlabelled=True` are run too, and what needs a true label is measured on the others.

    `fields` are more columns to measure, spelt as for `triage`, and by default the workflow's own.
    Each adds the metrics NAME_accuracy for the model's first answer and NAME for the run's last.
    "all_fields" is how often the label and every known field end right.

    With `scripted`, the columns `answers` and `faults` say what each ticket's people answer and
    which of its tools fail. `reviewer(ticket, question)` is asked what no script answers.

    `cluster` is a Dask client, or a scheduler's address, whose workers then run the tickets.
    """
    scored = ScoredRuns.of(flow, tickets, llm, EvaluationOptions().updated(locals()))
    scored.check_error_cost()
    return Evaluation(scored, flow._with_defaults(params))._delivered()


class Evaluation(Result):
    """The result of `evaluate`: `.metrics`, `.intervals`, and `.tickets` with a row for each."""

    def __init__(
        self, scored: ScoredRuns, params: Mapping[str, Any], within: Completion | None = None
    ) -> None:
        self._scored = scored
        self.params = dict(params)
        coverage, self._completion = scored.runner.cover(GridLines([params]), within)
        self._rows: NDArray[np.intp] = coverage.at(0)
        self._outcomes = Selection(scored.runner.outcomes, self._rows)
        self.metrics = scored.metric_table().metrics(self._rows)

    @cached_property
    def intervals(self) -> dict[str, Interval | None]:
        """A 95% interval for each rate and cost."""
        metric_table = self._scored.metric_table()
        return metric_table.rate_intervals(self._rows) | metric_table.cost_intervals(self._rows)

    @cached_property
    def tickets(self) -> pd.DataFrame:
        """Each ticket with its prediction, outcome, path and cost."""
        metric_table, rows, outcomes = self._scored.metric_table(), self._rows, list(self._outcomes)
        spelt = cache(" → ".join)
        columns: dict[str, Any] = {
            "predicted": [o.predicted for o in outcomes],
            "confidence": [o.confidence for o in outcomes],
            "correct": metric_table.where_labelled(metric_table.right, rows),
            "outcome": [o.label for o in outcomes],
            "route": [metric_table.scoring.route_taken(o) for o in outcomes],
            "handled": np.select(
                [metric_table.auto[rows], metric_table.completed[rows]], ["auto", "human"], "failed"
            ),
            "status": [o.status for o in outcomes],
            "path": [spelt(o.path) for o in outcomes],
            "looped": metric_table.looped[rows],
            "llm_calls": metric_table.llm_calls[rows],
            "llm_cost": metric_table.llm_cost[rows],
            "total_cost": metric_table.total_cost[rows],
            "error": [o.error for o in outcomes],
        }
        if "fallback_rate" in metric_table.measures:
            columns["fallback"] = metric_table.fell_back[rows]
        for name, scores in self._scored.scores.items():
            columns[name] = [scores[row] for row in rows]
        table = self._finished[["id", "text", "label"]]
        return ReadableTable(pd.concat([table, pd.DataFrame(columns, table.index)], axis=1))

    @cached_property
    def _fields(self) -> FieldTables:
        return FieldTables(self._scored, self._rows)

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return [*super().notes, *field_notes(self._scored, self._rows)]

    def _labelled_tickets(self, wish: str) -> pd.DataFrame:
        self._check_some_labelled(wish)
        return self.tickets[self.tickets["label"] != ""].astype({"correct": bool})

    def _labelled_outcomes(self, wish: str) -> Sequence[Outcome]:
        self._check_some_labelled(wish)
        labelled = self._scored.metric_table().labelled[self._rows]
        return Selection(self._scored.runner.outcomes, self._rows[labelled])

    def run(self, id: str) -> Run:
        """The run of the first ticket with this id, with its whole trace."""
        ids = self._scored.tickets["id"].iloc[self._scored.metric_table().row[self._rows]]
        places = np.flatnonzero(ids == str(id))
        if not len(places):
            noun = "finished ticket" if self.partial else "ticket"
            raise InputError(f'No {noun} has the id "{id}".')
        return self._restated(self._outcomes[places[0]].run)

    def _restated(self, run: Run) -> Run:
        """With this result's thresholds and prices, since the run may have been made at others."""
        events, scoring = [], self._scored.scoring
        for event in run.events:
            data = event.data
            if event.kind == "gate":
                threshold = threshold_for(self.params[data["name"]], data["label"])
                event = event._replace(data={**data, "threshold": threshold})
            elif event.kind == "llm" and scoring.prices:
                cost = scoring.call_cost(data)
                event = event._replace(data={**data, "cost": None if np.isnan(cost) else cost})
            events.append(event)
        return replace(run, events=tuple(events))

    def _fitted_mock(self, seed: int) -> FittedMock:
        check_labelled(self._finished, "The evaluation")
        runner = self._scored.runner
        traces = (self._restated(outcome.run).events for outcome in self._outcomes)
        texts = enumerate(runner.tickets["text"])
        replies = (
            (text, reply) for row, text in texts for reply in runner.journal_of(row).replies()
        )
        return FittedMock(self.tickets, runner.models, traces, replies, seed)

    def calibration(self) -> Calibration:
        """Whether the confidence can be trusted: ECE, AURC and AUROC, with `.plot()`."""
        outcomes = self._labelled_outcomes("calibration")
        sources = opinions(outcomes, self._scored.truths)
        return Calibration(sources, self._labelled_title, len(outcomes))

    def agreement(self, scorer: str, column: str) -> Agreement:
        """How well a scorer agrees with people's verdicts in a column of the tickets.

        It has `.agreement`, Cohen's `.kappa`, their `.intervals` and the `.disagreements`.
        """
        for name, known, problem in (
            (scorer, self._scored.scores, "There is no scorer"),
            (column, self._finished.columns, "The tickets have no column"),
        ):
            if name not in known:
                raise InputError(f'{problem} "{name}". {suggestion(name, map(str, known))}')
        people = f"{column} (people)" if column == scorer else column
        table = self.tickets[["id", "text", scorer]].assign(**{people: self._finished[column]})
        return measure_agreement(table, scorer, people, self.simulated)

    def by_field(self) -> pd.DataFrame:
        """Each field's accuracy on the `n` tickets where it is known, and how its gate fares.

        `miss` is the mean number of steps by which a wrong answer to an ordered field is off.
        """
        return self._fields.summary()

    def by_label(self, *, field: str | None = None) -> pd.DataFrame:
        """Each label's precision, recall and F1, worst first, and how it fares when automated.

        With `field`, here and in the next two methods, the rows are of its values or its tags.
        """
        if field is not None:
            return self._fields.by_value(field)
        return _classes.by_label(self._labelled_tickets("by_label"))

    def confusions(self, top: int | None = 10, *, field: str | None = None) -> pd.DataFrame:
        """The commonest pairs of true and predicted label, each with a ticket to look at."""
        if field is not None:
            return self._fields.confusions(field).iloc[:top]
        return _classes.confusions(self._labelled_tickets("confusions")).iloc[:top]

    def mistakes(self, top: int | None = 10, *, field: str | None = None) -> pd.DataFrame:
        """The wrong predictions, surest first."""
        if field is not None:
            return self._fields.mistakes(field).iloc[:top]
        return _classes.mistakes(self._labelled_tickets("mistakes")).iloc[:top]

    def label_errors(self, top: int | None = 10) -> pd.DataFrame:
        """Tickets whose own label is likely wrong: the model and similar tickets say another.

        Accepting these suggestions is no evidence for a certificate. For that, use `wk.label`.
        """
        return _classes.label_errors(self._labelled_tickets("label_errors")).iloc[:top]

    def by(self, column: str) -> pd.DataFrame:
        """The metrics for each value of a ticket column. Many numbers are cut into ranges."""
        known = dict(self.tickets.items()) | dict(self._finished.items())
        if column not in known:
            hint = suggestion(column, map(str, known))
            raise InputError(f'The tickets have no column "{column}". {hint}')
        metric_table, table = self._scored.metric_table(), {}
        for value, places in groups_of(known[column], column).items():
            rows = self._rows[places]
            low, high = metric_table.rate_intervals(rows)["accuracy"] or (None, None)
            first = {"n": 0, "accuracy": 0, "accuracy_low": low, "accuracy_high": high}
            table[value] = first | metric_table.metrics(rows)
        frame = pd.DataFrame.from_dict(table, orient="index", dtype=float)
        return ReadableTable(frame.astype({"n": int}).rename_axis(column))

    def by_node(self) -> pd.DataFrame:
        """Each node's visits, calls, tokens and cost in all, and its models' seconds a visit."""
        nodes = list(self._scored.runner.flow._nodes)
        return _nodes.by_node(self._outcomes, nodes, self._scored.scoring)

    def loops(self) -> pd.DataFrame:
        """Each cycle that tickets went round, with how often, and a ticket to look at."""
        return _nodes.loops(self._outcomes, list(self._scored.runner.flow._nodes))

    def repeats(self, times: int = 3) -> Comparison:
        """This evaluation and `times` - 1 more with fresh replies, which are paid for.

        `.spread` then shows how much the figures move by the model's own chance.
        """
        from wfkit.evaluation.analysis._compare import Comparison

        check_number("times", times, whole=True)
        if times < 2:
            raise InputError("times counts this evaluation too, so it is 2 or more.")
        scored, found = self._scored, {"repeat 1": self}
        rows = self._completion._replace(stop=None)
        for draw in range(1, times):
            fresh = ScoredRuns(scored.runner.redrawn(draw), scored.scoring, scored.tickets)
            again = type(self)(fresh, self.params, rows)._delivered()
            found[f"repeat {draw + 1}"] = again
            if again.partial:
                break
        return Comparison(found, repeats=True)

    def plot_confusion(self, ax: Axes | None = None) -> Figure:
        """True against predicted labels."""
        from wfkit.display.plots._confusion import confusion_plot

        outcomes = self._labelled_outcomes("plot_confusion")
        predicted = [outcome.predicted for outcome in outcomes]
        truths = [self._scored.truths[outcome.row] for outcome in outcomes]
        return confusion_plot(truths, predicted, self._labelled_title, ax)

    def draw(self) -> Diagram:
        """The workflow's graph, with the number of times that each edge was taken."""
        traffic = Counter(edge for outcome in self._outcomes for edge in outcome.edges)
        stamps = ["Simulated traffic"] if self.simulated else []
        if self.partial:
            stamps.append(f"Partial: {self._size}")
        return self._scored.runner.flow._diagram(traffic, ". ".join(stamps))

    @property
    def _meaningful(self) -> dict[str, Any]:
        if not self._scored.needs_no_labels:
            return self.metrics
        definitions = self._scored.metric_table().definitions
        return {name: v for name, v in self.metrics.items() if not definitions[name].needs_label}

    def _summary(self) -> list[list[str]]:
        definitions = self._scored.metric_table().definitions
        return metric_rows(self._meaningful, self.intervals, definitions)

    def _on(self, scored: ScoredRuns) -> Self:
        return type(self)(scored, self.params, self._completion)

    def _current(self) -> Sequence[Outcome]:
        return self._outcomes

    def _setting(self) -> dict[str, Any]:
        return {"params": self.params, "grid": None}
