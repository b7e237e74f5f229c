"""One ticket, run as few times as the parameter values demand.

A run stands for a whole region of values (see `ParamRegion`). To cover a line of values, the ticket
is run at the first one that no region holds, and the values in the new region are skipped.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError, ModelError, ModelUnavailable, suggestion
from wfkit.engine._run import Run
from wfkit.engine._workflow import Workflow
from wfkit.engine.human._ask import question_id
from wfkit.engine.runtime._environment import Question, RunEnvironment
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.runtime._loop import execute
from wfkit.evaluation.runner._case_script import (
    HIDDEN,
    NO_SCRIPT,
    CaseScript,
    ScriptedRun,
    Ticket,
    TicketReviewer,
    script_of,
)
from wfkit.evaluation.runner._outcome import Inspected, Outcome, read_outcome
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.models._clock import Clock
from wfkit.models._protocol import Model, Reply, TicketRef
from wfkit.models.fields._field import FieldValue, TicketField
from wfkit.models.fields._truths import true_value

PointSpan = tuple[int, int, int]
"""The number of an outcome, and the start and stop of the points that it stands for."""


class GridLines(NamedTuple):
    """Points to cover: each of `bases`, with parameter `name` at each of the rising `values`."""

    bases: Sequence[Mapping[str, Any]]
    name: str | None = None
    values: Sequence[float] = (0,)

    def spans(
        self,
        regions: list[ParamRegion],
        run_at: Callable[[Mapping[str, Any]], ParamRegion] | None = None,
    ) -> list[PointSpan]:
        """Spans of the regions that cover all the points, or none if they fall short.

        `run_at` gives a region for a point that none holds, which is added to them.
        """
        spans = []
        name, values = self.name, self.values
        for line, base in enumerate(self.bases):
            start, offset = 0, line * len(values)
            while start < len(values):
                point = base if name is None else {**base, name: values[start]}
                own = 0
                while own < len(regions) and not regions[own].holds(point):
                    own += 1
                if own == len(regions):
                    if run_at is None:
                        return []
                    regions.append(run_at(point))
                region, stop = regions[own], start + 1
                if name is not None and name not in region.pins:
                    stop = bisect_right(values, region.highest(name), stop)
                spans.append((own, offset + start, offset + stop))
                start = stop
        return spans


Inspect = Callable[[Ticket, Run, Any], Inspected]
"""Scores a run by what it left in its world."""


class CaseSetup(NamedTuple):
    """What the cases of an evaluation get besides the simulated reviewer."""

    scripted: bool = False
    reviewer: TicketReviewer | None = None
    inspect: Inspect | None = None
    inspectors: Mapping[str, object] | None = None
    """The scorers behind `inspect`."""
    fields: Sequence[TicketField] = ()
    """Those that the simulated reviewer answers from their columns."""
    default_label: str | None = None
    """Its answer if the true label is not on offer, which the model's guess must not decide."""


NO_CASE_SETUP = CaseSetup()


class RunConfig(NamedTuple):
    """What all the tickets run on."""

    flow: Workflow
    models: Mapping[str, Model]
    clock: Clock
    inspect: Inspect | None = None


@dataclass(slots=True, eq=False)
class TicketRuns:
    """One ticket and its runs, which share a journal of replies."""

    row: int
    ticket: TicketRef
    state: dict[str, Any]
    truth: str
    """Empty for an unlabelled ticket."""
    journal: Journal = field(default_factory=Journal)
    outcomes: list[Outcome] = field(default_factory=list)
    earlier: Sequence[ParamRegion] = ()
    """The regions of the runs before `outcomes`."""
    script: CaseScript = NO_SCRIPT
    points: list[Mapping[str, Any]] = field(default_factory=list)
    """The parameters at which each of `outcomes` was run."""
    accepted: set[str] = field(default_factory=set)
    """The ids of the questions that were answered with the run's own label or value."""
    field_truths: Sequence[tuple[TicketField, FieldValue | None]] = ()
    default_label: str | None = None

    def review(self, question: Question) -> FieldValue | None:
        """The simulated reviewer: the only way from the true label to a run.

        It approves every call, so that what follows an approval is measured too. For an
        unlabelled ticket it accepts the label that the run has so far. It never answers for
        the customer.
        """
        if question.kind == "customer":
            return None
        if question.kind == "question":
            for about, truth in self.field_truths:
                if is_about(question.node, about.name):
                    return self._review_field(question, about, truth)
        label = self.truth
        if not label and question.kind == "question":
            label = question.state.get("label") or ""
            self.accepted.add(question.id)
        if not question.options or (question.kind == "question" and label in question.options):
            return label
        if self.default_label and self.default_label in question.options:
            return self.default_label
        return question.options[0]

    def _review_field(
        self, question: Question, about: TicketField, truth: FieldValue | None
    ) -> FieldValue:
        """Where it does not know the value, or that is not on offer, it accepts the run's."""
        options = question.options
        if isinstance(truth, list):
            return [tag for tag in truth if tag in about.values]
        if truth is not None and (not options or truth in options):
            return truth
        self.accepted.add(question.id)
        own = question.state.get(about.name)
        return options[0] if options and own not in options else own or ""

    def cover(self, config: RunConfig, lines: GridLines) -> list[PointSpan]:
        """Spans of its own runs that cover all the lines."""
        regions = [*self.earlier, *[outcome.region for outcome in self.outcomes]]
        return lines.spans(regions, partial(self._run_at, config))

    def _run_at(self, config: RunConfig, point: Mapping[str, Any]) -> ParamRegion:
        inspected: dict[str, tuple[object, Any]] = {}

        def look(run: Run, place: Any) -> None:
            if config.inspect and not isinstance(run.exception, ModelUnavailable):
                inspected.update(config.inspect(self.script.ticket, run, place))

        run = self.run_once(config, point, look)
        # Looked for in the journal too, because a node or a fallback may have covered it.
        for failure in (run.exception, *map(failure_in, list(self.journal.entries.values()))):
            if isinstance(failure, ModelUnavailable):
                raise failure
        self.outcomes.append(read_outcome(self.row, run, inspected or None))
        self.points.append(point)
        return self.outcomes[-1].region

    def run_once(
        self,
        config: RunConfig,
        point: Mapping[str, Any],
        look: Callable[[Run, Any], object] | None = None,
    ) -> Run:
        """A run on the ticket's journal, which is not added to its outcomes."""
        environment = RunEnvironment(
            config.models, self.review, self.journal, self.ticket, config.clock, recorded_time=True
        )
        if not self.script.is_empty:
            scripted = environment.clock = ScriptedRun(self.script, self.review, config.clock)
            environment.reviewer, environment.before_tool = scripted.answer, scripted.before_tool
        try:
            return execute(config.flow, self.state, point, environment, self.ticket.id, look)
        finally:
            # Each run plays the script from its start, so answers and tool results are not shared.
            if not self.script.is_empty:
                self.forget_all_but_replies()
            if self.accepted:
                self._forget_accepted()

    def _forget_accepted(self) -> None:
        """At another setting the run may bring another label to the same question."""
        for slot in list(self.journal.entries):
            if question_id(slot) in self.accepted:
                del self.journal.entries[slot], self.journal.seconds[slot]
        self.accepted.clear()

    def forget_all_but_replies(self) -> None:
        """Drop the answers and tool results. Readings of the clock stay, as prompts hold them."""
        for slot, result in list(self.journal.entries.items()):
            if not isinstance(result, Reply | ModelError | datetime):
                del self.journal.entries[slot], self.journal.seconds[slot]


def is_about(node: str, field_name: str) -> bool:
    """Whether this node, which may be a sub-workflow's, is where a person settles the field."""
    return f"/{node}".endswith(f"/review:{field_name}")


def failure_in(result: object) -> ModelError | None:
    failure = result._failure if isinstance(result, Reply) else result
    return failure if isinstance(failure, ModelError) else None


def visible_columns(
    tickets: pd.DataFrame, columns: Sequence[str] | None, case_setup: CaseSetup = NO_CASE_SETUP
) -> list[str]:
    """What a ticket's first state holds: its id, its text and the named columns."""
    names = [columns] if isinstance(columns, str) else columns or []
    for name in set(names).intersection(HIDDEN if case_setup.scripted else ()):
        raise InputError(f'columns cannot hold "{name}": the workflow must not see it.')
    for name in names:
        if name == "label":
            raise InputError('columns cannot hold "label": the workflow must not see the answer.')
        if name not in tickets:
            hint = suggestion(name, map(str, tickets.columns.drop("label")))
            raise InputError(f'The tickets have no column "{name}". {hint}')
    return list(dict.fromkeys(["id", "text", *names]))


def ticket_runs_of(
    tickets: pd.DataFrame,
    columns: Sequence[str] | None,
    case_setup: CaseSetup = NO_CASE_SETUP,
    rows: Sequence[int] | None = None,
) -> list[TicketRuns]:
    """`rows` are the places of these tickets, if they are a part of a larger table."""
    states = records_of(tickets[visible_columns(tickets, columns, case_setup)])
    truths = tickets["label"].tolist()
    all_runs = [
        TicketRuns(row, TicketRef(state["id"], state["text"], row), state, truth)
        for row, state, truth in zip(rows or range(len(states)), states, truths, strict=True)
    ]
    if case_setup != NO_CASE_SETUP:
        for runs, ticket in zip(all_runs, records_of(tickets), strict=True):
            runs.script = script_of(ticket, case_setup.scripted, case_setup.reviewer)
            runs.default_label = case_setup.default_label
            runs.field_truths = [(f, true_value(ticket.get(f.name), f)) for f in case_setup.fields]
    return all_runs


def records_of(tickets: pd.DataFrame) -> list[dict[Any, Any]]:
    """Each ticket with all its columns, and gaps as None."""
    names, cells = tickets.columns.tolist(), tickets.astype(object).to_numpy(copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]
