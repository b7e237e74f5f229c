"""Running tickets and putting each away as it ends. A cluster's workers do just this too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple

from wfkit._errors import BadSetUp, ModelUnavailable
from wfkit.engine.runtime._journal import Journal, Slot
from wfkit.evaluation.runner._budget import Meter
from wfkit.evaluation.runner._outage import Sign, signs_of
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.runner._ticket_runs import GridLines, RunConfig, Span, TicketRuns, failure_in
from wfkit.evaluation.runner._worker_pool import WorkerPool
from wfkit.evaluation.storage._trace_store import TraceStore
from wfkit.models._deferred import Deferred
from wfkit.models._protocol import Origin, Reply, Request, TicketRef
from wfkit.models._recording import RecordedCall

_TRIES_TO_USE_A_REPLY = 5
_REPLY_FIELDS = [field.name for field in fields(Reply)]
_reply_values = attrgetter(*_REPLY_FIELDS)
_Result = tuple[bool, Any]
"""Whether it is a reply, and then its fields, which pack quickly. Else the thing itself."""


def _flat(result: Any) -> _Result:
    return (True, _reply_values(result)) if type(result) is Reply else (False, result)


def _whole(result: _Result) -> Any:
    is_reply, value = result
    return Reply(**dict(zip(_REPLY_FIELDS, value, strict=True))) if is_reply else value


class TicketJournal(NamedTuple):
    """What the world has told a ticket, for its later runs and for a recording."""

    entries: list[tuple[Slot, _Result]]
    seconds: dict[Slot, float]
    calls: list[tuple[Any, ...]]
    settled: int
    """How many of the entries are from before the last time that it was walked."""

    def without_new_failures(self) -> "TicketJournal":
        """For a ticket that did not finish, so that a later pass asks again."""
        old, new = self.entries[: self.settled], self.entries[self.settled :]
        return self._replace(entries=old + [e for e in new if not failure_in(_whole(e[1]))])

    def results(self) -> Iterator[object]:
        return (_whole(flat) for _, flat in self.entries)

    def answered(self) -> Iterator[RecordedCall]:
        """A ticket that was asked again after an outage has two calls, and the later one counts."""
        latest = {repr(call[:-1]): call for call in self.calls}
        for role, messages, schema, repeat, tools, id_, node, flat in latest.values():
            if not isinstance(result := _whole(flat), ModelUnavailable):
                whose = None, TicketRef(id_), Origin(node)
                yield RecordedCall(
                    role, Request(messages, schema, repeat, *whose, tools=tools), result
                )


NO_MEMORY = TicketJournal([], {}, [], 0)


class TicketHistory(NamedTuple):
    regions: Sequence[ParamRegion]
    memory: TicketJournal


class FinishedTicket(NamedTuple):
    """A ticket as it is put away, with places on a shelf instead of traces and replies."""

    row: int
    memory: int
    outcomes: list[Outcome]
    """The new ones."""
    spans: Sequence[Span]
    """Empty if it did not finish."""
    signs: Sequence[Sign]


class TicketRunner:
    def __init__(
        self,
        stage: RunConfig,
        lines: GridLines,
        crew: WorkerPool,
        meter: Meter,
        shelf: TraceStore,
        book: Callable[[FinishedTicket], None],
        keeps: Callable[[object], bool] | None = None,
    ) -> None:
        """A tool's result that `keeps` turns down is not remembered, so it is fetched again."""
        self._keeps = keeps
        self._stage, self._lines, self._crew, self._meter = stage, lines, crew, meter
        self._shelf, self._book = shelf, book
        self._open: dict[TicketRuns, TicketJournal] = {}
        self._deferred: dict[TicketRuns, Deferred] = {}

    def run(
        self, tickets: Iterable[tuple[TicketRuns, TicketHistory | None]], watch: Callable[[], None]
    ) -> None:
        crew, walk = self._crew, partial(self._walk, asked={})
        try:
            crew.run(walk, starmap(self._opened, tickets), watch)
            while not crew.stop and (waiting := [c for c in self._open if c in self._deferred]):
                with crew.stoppable():
                    self._meter.send_wave([self._deferred.pop(case) for case in waiting], crew)
                crew.run(walk, waiting, watch)
        finally:
            with crew.stoppable():
                for case in list(self._open):
                    self._put_away(case, ())

    def _opened(self, case: TicketRuns, past: TicketHistory | None) -> TicketRuns:
        if past:
            case.earlier = past.regions
            case.journal.entries.update((slot, _whole(flat)) for slot, flat in past.memory.entries)
            case.journal.seconds.update(past.memory.seconds)
        self._open[case] = past.memory if past else NO_MEMORY
        return case

    def _walk(self, case: TicketRuns, asked: dict[tuple[int, int], Request]) -> None:
        # Of a node's parallel calls, a new one may leave the run before a bought one is used.
        for _ in range(_TRIES_TO_USE_A_REPLY):
            try:
                return self._put_away(case, case.walk(self._stage, self._lines))
            except Deferred as request:
                self._deferred[case], now = request.with_traceback(None), request.question
            if asked.setdefault((case.row, len(case.journal.entries)), now) == now:
                return None
        # A run that no longer wants the reply just bought for it would buy new ones for ever.
        raise BadSetUp(
            f'Node "{now._origin.node}" asks something else each time that a ticket is run, so '
            "no batch can answer it. Keep times and random values out of its prompt."
        )

    def _put_away(self, case: TicketRuns, spans: Sequence[Span]) -> None:
        if (old := self._open.pop(case, None)) is None:  # A second Ctrl-C gave it up.
            return
        calls, journal, shelf = self._meter.calls.pop(case.row, ()), case.journal, self._shelf
        asked = [
            (
                role,
                r.messages,
                r.schema,
                r.repeat,
                r.tools,
                r._ticket.id,
                r._origin.node,
                _flat(got),
            )
            for role, r, got in calls
        ]
        entries = [
            (slot, _flat(result))
            for slot, result in list(journal.entries.items())
            if self._keeps is None or self._keeps(result)
        ]
        memory = entries, journal.seconds, old.calls + asked, len(old.entries)
        place = shelf.put(memory if spans else tuple(TicketJournal(*memory).without_new_failures()))
        outcomes = [outcome.shelved(shelf) for outcome in case.outcomes] if spans else []
        case.outcomes, case.journal = [], Journal()  # Its neighbours may keep the case alive.
        self._book(FinishedTicket(case.row, place, outcomes, spans, signs_of(calls)))
