"""Running tickets and storing each one's traces as it ends. A cluster's workers do this too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple

from wfkit._errors import BadSetUp, ModelUnavailable
from wfkit.engine.runtime._journal import Journal, Slot
from wfkit.evaluation.runner._budget import Meter
from wfkit.evaluation.runner._outage import CallStatus, statuses_of
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.runner._soundness import SoundnessCheck
from wfkit.evaluation.runner._ticket_runs import (
    GridLines,
    PointSpan,
    RunConfig,
    TicketRuns,
    failure_in,
)
from wfkit.evaluation.runner._worker_pool import WorkerPool
from wfkit.evaluation.storage._trace_store import TraceStore
from wfkit.models._deferred import Deferred
from wfkit.models._protocol import Origin, Reply, Request, TicketRef
from wfkit.models._recording import RecordedCall

_TRIES_TO_USE_A_REPLY = 5
_REPLY_FIELDS = [field.name for field in fields(Reply)]
_reply_values = attrgetter(*_REPLY_FIELDS)
_PackedResult = tuple[bool, Any]
"""Whether it is a reply, and then its fields, which pack quickly. Else the thing itself."""


def _flat(result: Any) -> _PackedResult:
    return (True, _reply_values(result)) if type(result) is Reply else (False, result)


def _whole(result: _PackedResult) -> Any:
    is_reply, value = result
    return Reply(**dict(zip(_REPLY_FIELDS, value, strict=True))) if is_reply else value


def _asked(role: str, request: Request) -> tuple[Any, ...]:
    """What a recording needs of a request, as plain values."""
    whose = request._ticket.id, request._origin.node
    return role, request.messages, request.schema, request.repeat, request.tools, *whose


class TicketJournal(NamedTuple):
    """A ticket's replies, answers and tool results, for its later runs and for a recording."""

    entries: list[tuple[Slot, _PackedResult]]
    seconds: dict[Slot, float]
    calls: list[tuple[tuple[Any, ...], _PackedResult]]
    settled: int
    """How many of the entries are from before the last time that it was run."""

    def without_new_failures(self) -> "TicketJournal":
        """For a ticket that did not finish, so that a later pass asks again."""
        old, new = self.entries[: self.settled], self.entries[self.settled :]
        return self._replace(entries=old + [e for e in new if not failure_in(_whole(e[1]))])

    def replies(self) -> Iterator[Reply]:
        return (result for _, flat in self.entries if isinstance(result := _whole(flat), Reply))

    def answered(self) -> Iterator[RecordedCall]:
        """A ticket that was asked again after an outage has two calls, and the later one counts."""
        latest = {repr(asked): (asked, flat) for asked, flat in self.calls}
        for (role, messages, schema, repeat, tools, id_, node), flat in latest.values():
            if not isinstance(result := _whole(flat), ModelUnavailable):
                request = Request(messages, schema, repeat, tools=tools)
                request = replace(request, _ticket=TicketRef(id_), _origin=Origin(node))
                yield RecordedCall(role, request, result)


EMPTY_JOURNAL = TicketJournal([], {}, [], 0)


class TicketHistory(NamedTuple):
    """What is known of a ticket from its earlier runs."""

    regions: Sequence[ParamRegion]
    journal: TicketJournal


class FinishedTicket(NamedTuple):
    """A ticket's runs, with places in a trace store instead of traces and replies."""

    row: int
    journal: int
    outcomes: list[Outcome]
    """The new ones."""
    spans: Sequence[PointSpan]
    """Empty if it did not finish."""
    statuses: Sequence[CallStatus]


class TicketRunner:
    """Runs tickets on a pool, sends batches when they wait for one, and stores their traces."""

    def __init__(
        self,
        config: RunConfig,
        lines: GridLines,
        pool: WorkerPool,
        meter: Meter,
        traces: TraceStore,
        record: Callable[[FinishedTicket], None],
        keeps: Callable[[object], bool] | None = None,
    ) -> None:
        """A tool's result that `keeps` turns down is not remembered, so it is fetched again."""
        self._keeps = keeps
        self._config, self._lines, self._pool, self._meter = config, lines, pool, meter
        self._traces, self._record = traces, record
        self._open: dict[TicketRuns, TicketJournal] = {}
        self._deferred: dict[TicketRuns, Deferred] = {}
        self.soundness = SoundnessCheck(config, lines)

    def run(
        self, tickets: Iterable[tuple[TicketRuns, TicketHistory | None]], watch: Callable[[], None]
    ) -> None:
        pool, work = self._pool, partial(self._run_ticket, asked={})
        try:
            pool.run(work, starmap(self._opened, tickets), watch)
            while not pool.stop and (waiting := [c for c in self._open if c in self._deferred]):
                with pool.stoppable():
                    self._meter.send_wave([self._deferred.pop(runs) for runs in waiting], pool)
                pool.run(work, waiting, watch)
        finally:
            with pool.stoppable():
                for runs in list(self._open):
                    self._store(runs, ())

    def _opened(self, runs: TicketRuns, history: TicketHistory | None) -> TicketRuns:
        if history:
            runs.earlier = history.regions
            runs.journal.entries.update(
                (slot, _whole(flat)) for slot, flat in history.journal.entries
            )
            runs.journal.seconds.update(history.journal.seconds)
        self._open[runs] = history.journal if history else EMPTY_JOURNAL
        return runs

    def _run_ticket(self, runs: TicketRuns, asked: dict[tuple[int, int], Request]) -> None:
        # Of a node's parallel calls, a new one may leave the run before a bought one is used.
        for _ in range(_TRIES_TO_USE_A_REPLY):
            try:
                spans = runs.cover(self._config, self._lines)
                self.soundness.add(runs)
                return self._store(runs, spans)
            except Deferred as request:
                self._deferred[runs], now = request.with_traceback(None), request.question
            if asked.setdefault((runs.row, len(runs.journal.entries)), now) == now:
                return None
        # A run that no longer wants the reply just bought for it would buy new ones for ever.
        raise BadSetUp(
            f'Node "{now._origin.node}" asks something else each time that a ticket is run, so '
            "no batch can answer it. Keep times and random values out of its prompt."
        )

    def _store(self, runs: TicketRuns, spans: Sequence[PointSpan]) -> None:
        if (old := self._open.pop(runs, None)) is None:  # A second Ctrl-C gave it up.
            return
        calls, journal, traces = self._meter.calls.pop(runs.row, ()), runs.journal, self._traces
        asked = [(_asked(role, request), _flat(got)) for role, request, got in calls]
        entries = [
            (slot, _flat(result))
            for slot, result in list(journal.entries.items())
            if self._keeps is None or self._keeps(result)
        ]
        kept = TicketJournal(entries, journal.seconds, old.calls + asked, len(old.entries))
        place = traces.put(tuple(kept if spans else kept.without_new_failures()))
        outcomes = [outcome.stored_in(traces) for outcome in runs.outcomes] if spans else []
        runs.outcomes, runs.journal = [], Journal()  # Its neighbours may keep it alive.
        self._record(FinishedTicket(runs.row, place, outcomes, spans, statuses_of(calls)))
