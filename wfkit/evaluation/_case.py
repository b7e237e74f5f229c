"""One ticket, run as few times as the parameter values demand.

A run stands for a whole box of values (see `Box`). To cover a line of values, the ticket is run at
the first one that no box holds, and the new box's reach along the line is skipped.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError, ModelError, ModelUnavailable, suggestion
from wfkit.engine._journal import Journal
from wfkit.engine._loop import execute
from wfkit.engine._run import Run
from wfkit.engine._workflow import Workflow
from wfkit.engine._world import Question, World
from wfkit.evaluation._box import Box
from wfkit.evaluation._outcome import Inspected, Outcome, read_outcome
from wfkit.evaluation._script import (
    HIDDEN,
    NO_SCRIPT,
    Performance,
    Script,
    Ticket,
    TicketReviewer,
    script_of,
)
from wfkit.models._clock import Clock
from wfkit.models._protocol import Model, Reply, TicketRef

Span = tuple[int, int, int]
"""The number of an outcome, and the start and stop of the points that it stands for."""


class Lines(NamedTuple):
    """Points to cover: each of `bases`, with parameter `name` at each of the rising `values`."""

    bases: Sequence[Mapping[str, Any]]
    name: str | None = None
    values: Sequence[float] = (0,)

    def spans(
        self, boxes: list[Box], run_at: Callable[[Mapping[str, Any]], Box] | None = None
    ) -> list[Span]:
        """Spans of the boxes that cover all the points, or none if they fall short.

        `run_at` gives a box for a point that none holds, which is added to them.
        """
        spans = []
        name, values = self.name, self.values
        for line, base in enumerate(self.bases):
            start, offset = 0, line * len(values)
            while start < len(values):
                point = base if name is None else {**base, name: values[start]}
                own = 0
                while own < len(boxes) and not boxes[own].holds(point):
                    own += 1
                if own == len(boxes):
                    if run_at is None:
                        return []
                    boxes.append(run_at(point))
                box, stop = boxes[own], start + 1
                if name is not None and name not in box.pins:
                    stop = bisect_right(values, box.highest(name), stop)
                spans.append((own, offset + start, offset + stop))
                start = stop
        return spans


Inspect = Callable[[Ticket, Run, Any], Inspected]
"""Scores a run by what it left in its world."""


class Direction(NamedTuple):
    """What the cases of an evaluation get besides the simulated reviewer."""

    scripted: bool = False
    reviewer: TicketReviewer | None = None
    inspect: Inspect | None = None
    inspectors: Mapping[str, object] | None = None
    """The scorers behind `inspect`."""


UNDIRECTED = Direction()


class Stage(NamedTuple):
    """What all the tickets run on."""

    flow: Workflow
    models: Mapping[str, Model]
    clock: Clock
    inspect: Inspect | None = None


@dataclass(slots=True, eq=False)
class Case:
    row: int
    ticket: TicketRef
    state: dict[str, Any]
    truth: str
    journal: Journal = field(default_factory=Journal)
    outcomes: list[Outcome] = field(default_factory=list)
    earlier: Sequence[Box] = ()
    """The boxes of the runs before `outcomes`."""
    script: Script = NO_SCRIPT

    def review(self, question: Question) -> str:
        """The simulated reviewer: the only way from the true label to a run.

        It approves every call, so that what follows an approval is measured too.
        """
        if not question.options or (question.kind == "question" and self.truth in question.options):
            return self.truth
        return question.options[0]

    def walk(self, stage: Stage, lines: Lines) -> list[Span]:
        """Spans of its own runs that cover all the lines."""
        boxes = [*self.earlier, *[outcome.box for outcome in self.outcomes]]
        return lines.spans(boxes, partial(self._run_at, stage))

    def _run_at(self, stage: Stage, point: Mapping[str, Any]) -> Box:
        inspected: dict[str, tuple[object, Any]] = {}

        def look(run: Run, place: Any) -> None:
            if stage.inspect and not isinstance(run.exception, ModelUnavailable):
                inspected.update(stage.inspect(self.script.ticket, run, place))

        journal, is_scripted = self.journal, not self.script.is_empty
        world = World(stage.models, self.review, journal, self.ticket, stage.clock, False, True)
        if is_scripted:
            play = Performance(self.script, self.review, stage.clock)
            world.reviewer, world.before_tool, world.clock = play.answer, play.before_tool, play
        try:
            run = execute(stage.flow, self.state, point, world, self.ticket.id, look)
        finally:
            # Each run plays the script from its start, so answers and tool results are not shared.
            for slot, result in list(journal.entries.items()) if is_scripted else ():
                if not isinstance(result, Reply | ModelError | datetime):
                    del journal.entries[slot], journal.seconds[slot]
        # Looked for in the journal too, because a node or a fallback may have covered it.
        for failure in (run.exception, *map(failure_in, list(journal.entries.values()))):
            if isinstance(failure, ModelUnavailable):
                raise failure
        self.outcomes.append(read_outcome(self.row, run, inspected or None))
        return self.outcomes[-1].box


def failure_in(result: object) -> ModelError | None:
    failure = result._failure if isinstance(result, Reply) else result
    return failure if isinstance(failure, ModelError) else None


def visible_columns(
    tickets: pd.DataFrame, columns: Sequence[str] | None, direction: Direction = UNDIRECTED
) -> list[str]:
    """What a ticket's first state holds: its id, its text and the named columns."""
    names = [columns] if isinstance(columns, str) else columns or []
    for name in set(names).intersection(HIDDEN if direction.scripted else ()):
        raise InputError(f'columns cannot hold "{name}": the workflow must not see it.')
    for name in names:
        if name == "label":
            raise InputError('columns cannot hold "label": the workflow must not see the answer.')
        if name not in tickets:
            hint = suggestion(name, map(str, tickets.columns.drop("label")))
            raise InputError(f'The tickets have no column "{name}". {hint}')
    return list(dict.fromkeys(["id", "text", *names]))


def cases_of(
    tickets: pd.DataFrame,
    columns: Sequence[str] | None,
    direction: Direction = UNDIRECTED,
    rows: Sequence[int] | None = None,
) -> list[Case]:
    """`rows` are the places of these tickets, if they are a part of a larger table."""
    states = records_of(tickets[visible_columns(tickets, columns, direction)])
    truths = tickets["label"].tolist()
    cases = [
        Case(row, TicketRef(state["id"], state["text"], row), state, truth)
        for row, state, truth in zip(rows or range(len(states)), states, truths, strict=True)
    ]
    if direction != UNDIRECTED:
        for case, ticket in zip(cases, records_of(tickets), strict=True):
            case.script = script_of(ticket, direction.scripted, direction.reviewer)
    return cases


def records_of(tickets: pd.DataFrame) -> list[dict[Any, Any]]:
    """Each ticket with all its columns, and gaps as None."""
    names, cells = tickets.columns.tolist(), tickets.astype(object).to_numpy(copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]
