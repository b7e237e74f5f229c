"""Running tickets through a workflow, each as few times as the parameter values demand.

A run stands for a whole box of values (see `Box`). To cover a line of values, a ticket is run at
the first one that no box holds, and the new box's reach along the line is skipped.
"""

import sys
from bisect import bisect_right
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from wfkit._errors import InputError, ModelError, ModelUnavailable, suggestion
from wfkit.engine._context import Models, Question, World, by_role
from wfkit.engine._journal import Journal
from wfkit.engine._run import execute
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._outcome import Outcome, read_outcome
from wfkit.models._protocol import Reply, TicketRef

_FAILURES_IN_A_ROW = 10


class Lines(NamedTuple):
    """Points to cover: each of `bases`, with parameter `name` at each of the rising `values`."""

    bases: Sequence[Mapping[str, Any]]
    name: str | None = None
    values: Sequence[float] = (0,)


class Coverage(NamedTuple):
    """Outcome `outcome[i]` stands for points `start[i] <= p < stop[i]`, counted line by line."""

    outcome: NDArray[np.intp]
    start: NDArray[np.intp]
    stop: NDArray[np.intp]

    def at(self, point: int) -> NDArray[np.intp]:
        """Each ticket's outcome at one point, in ticket order."""
        return self.outcome[(self.start <= point) & (point < self.stop)]

    def tally(self, flags: NDArray[np.bool_]) -> NDArray[np.int64]:
        """At each point, how many tickets have an outcome that is flagged."""
        hit, edges = flags[self.outcome], self.stop.max() + 1
        begun = np.bincount(self.start[hit], minlength=edges)
        ended = np.bincount(self.stop[hit], minlength=edges)
        return (begun - ended).cumsum()[:-1]


@dataclass(slots=True)
class _Case:
    ticket: TicketRef
    state: dict[str, Any]
    truth: str
    journal: Journal = field(default_factory=Journal)
    outcomes: list[Outcome] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Where each of its outcomes is in `Replay.outcomes`."""

    def review(self, question: Question) -> str:
        """The simulated reviewer: the only way from the true label to a run."""
        if not question.options or self.truth in question.options:
            return self.truth
        return question.options[0]


class Replay:
    """All runs so far of some tickets through one workflow."""

    def __init__(
        self,
        flow: Workflow,
        tickets: pd.DataFrame,
        llm: Models,
        columns: Sequence[str] | None,
        concurrency: int | None,
    ) -> None:
        if not isinstance(flow, Workflow):
            raise InputError(f"Expected a wk.Workflow first, not a {type(flow).__name__}.")
        if concurrency is not None and not (isinstance(concurrency, int) and concurrency > 0):
            raise InputError(f"concurrency is a whole number above 0, not {concurrency!r}.")
        self.flow, self.tickets = flow._frozen(), tickets
        states = _visible(tickets, [columns] if isinstance(columns, str) else columns or [])
        self._cases = [
            _Case(TicketRef(state["id"], state["text"], row), state, truth)
            for row, (state, truth) in enumerate(zip(states, tickets["label"], strict=True))
        ]
        self.models = {role: model._for_tickets(tickets) for role, model in by_role(llm).items()}
        self._workers = concurrency or max((m.concurrency for m in self.models.values()), default=1)
        self.outcomes: list[Outcome] = []

    def cover(self, lines: Lines) -> Coverage:
        """Run what is missing, so that every ticket has an outcome at every point."""
        spans: list[tuple[int, int, int]] = []
        failures: list[ModelError] = []
        walks = self._walk_all(lines)
        for case, found in zip(self._cases, walks, strict=True):
            for outcome in case.outcomes[len(case.numbers) :]:
                case.numbers.append(len(self.outcomes))
                self.outcomes.append(outcome)
            spans += [(case.numbers[own], start, stop) for own, start, stop in found]
            failures = self._failures_after(case, failures)
            if len(failures) == _FAILURES_IN_A_ROW:
                walks.close()
                break
        # Stop rather than measure an outage as if it were the model's accuracy.
        if len(failures) == _FAILURES_IN_A_ROW or (len(failures) > 1 and not self._has_replies()):
            raise self._stopped(f"{len(failures)} tickets in a row failed. {failures[-1]}")
        return Coverage(*np.array(spans, dtype=np.intp).T)

    def _walk_all(self, lines: Lines) -> Generator[list[tuple[int, int, int]], None, None]:
        fatal: list[ModelUnavailable] = []

        def walk(case: _Case) -> list[tuple[int, int, int]]:
            try:
                if not fatal:
                    return self._walk(case, lines)
            except ModelUnavailable as error:
                fatal.append(error)
            raise self._stopped(str(fatal[0]))

        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        pool = ThreadPoolExecutor(self._workers, "wfkit")
        try:
            walks = (map if self._workers == 1 else pool.map)(walk, self._cases)
            yield from tqdm(
                walks,
                total=len(self._cases),
                unit="ticket",
                delay=2,
                leave=False,
                disable=not watched,
            )
        finally:
            # Calls in flight finish, so what was paid for reaches the cache.
            pool.shutdown(cancel_futures=True)

    def _walk(self, case: _Case, lines: Lines) -> list[tuple[int, int, int]]:
        """Spans of (number among the ticket's outcomes, start, stop) that cover all the lines."""
        spans = []
        name, values = lines.name, lines.values
        for line, base in enumerate(lines.bases):
            start, offset = 0, line * len(values)
            while start < len(values):
                own = self._outcome_at(
                    case, base if name is None else {**base, name: values[start]}
                )
                box, stop = case.outcomes[own].box, start + 1
                if name is not None and name not in box.pins:
                    stop = bisect_right(values, box.bounds.get(name, (0, inf))[1], stop)
                spans.append((own, offset + start, offset + stop))
                start = stop
        return spans

    def _outcome_at(self, case: _Case, point: Mapping[str, Any]) -> int:
        for own, outcome in enumerate(case.outcomes):
            if outcome.box.holds(point):
                return own
        flow, world = self.flow, World(self.models, case.review, case.journal, case.ticket)
        run = execute(flow._nodes, flow.max_steps, case.state, point, world, case.ticket.id)
        # Looked for in the journal too, because a node may have caught it.
        for result in (run.exception, *case.journal.entries.values()):
            if isinstance(result, ModelUnavailable):
                raise result
        assert case.ticket.row is not None
        case.outcomes.append(read_outcome(case.ticket.row, run))
        return len(case.outcomes) - 1

    def _failures_after(self, case: _Case, failures: list[ModelError]) -> list[ModelError]:
        """The streak of tickets that a model failed. One that asked no model leaves it alone."""
        results = case.journal.entries.values()
        for error in results:
            if isinstance(error, ModelError) and (error.transient or not self._has_replies()):
                return [*failures, error]
        return [] if any(map(_is_sent_reply, results)) else failures

    def _stopped(self, message: str) -> ModelUnavailable:
        error = ModelUnavailable(message)
        error._after_replies = self._has_replies()
        return error

    def _has_replies(self) -> bool:
        return any(map(_is_sent_reply, self._results()))

    def _results(self) -> Iterator[object]:
        for case in self._cases:
            yield from list(case.journal.entries.values())

    @property
    def requests_sent(self) -> int:
        return sum(getattr(result, "_sent", 1) for result in self._results())

    @property
    def spent(self) -> float | None:
        costs = [r.cost for r in self._results() if isinstance(r, Reply) and not r.cached]
        return None if None in costs else float(sum(cost or 0 for cost in costs))


def _is_sent_reply(result: object) -> bool:
    """Whether it answers a request sent now or earlier. The local classifiers send none."""
    return isinstance(result, Reply) and (result.cached or result._sent > 0)


def _visible(tickets: pd.DataFrame, columns: Sequence[str]) -> list[dict[str, Any]]:
    """Each ticket's first state: its id, its text and the named columns, with gaps as None."""
    for name in columns:
        if name == "label":
            raise InputError('columns cannot hold "label": the workflow must not see the answer.')
        if name not in tickets:
            hint = suggestion(name, map(str, tickets.columns.drop("label")))
            raise InputError(f'The tickets have no column "{name}". {hint}')
    table = tickets[list(dict.fromkeys(["id", "text", *columns]))].astype(object)
    rows = table.where(table.notna(), None).itertuples(index=False, name=None)
    return [dict(zip(table.columns, row, strict=True)) for row in rows]
