"""A worker's side: one chunk of tickets through the same walk as in a single process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, count
from queue import SimpleQueue
from threading import Thread, local
from time import perf_counter
from typing import Any

from distributed import Queue, get_client, get_worker

from wfkit._errors import InputError, ModelUnavailable
from wfkit.evaluation.cluster._messages import (
    SILENCE_SECONDS,
    Chunk,
    ChunkResult,
    ChunkTask,
    ModelCall,
    Outbox,
    WorkerSetup,
    clockless,
)
from wfkit.evaluation.cluster._serialise import packed, sendable, sendable_error, unpacked
from wfkit.evaluation.cluster._split_model import WorkerModel
from wfkit.evaluation.runner._budget import Meter, Metered
from wfkit.evaluation.runner._outage import OutageWatch
from wfkit.evaluation.runner._ticket_runner import FinishedTicket, TicketRunner
from wfkit.evaluation.runner._ticket_runs import RunConfig, cases_of
from wfkit.evaluation.runner._worker_pool import Halted, WorkerPool
from wfkit.evaluation.storage._trace_store import TraceStore
from wfkit.models._protocol import Reply, Request

_thread = local()
"""Holds a thread's latest kit. Threads share none, since a model need not be thread-safe."""


class _CoordinatorChannel:
    """One chunk's connection with home, through two of the scheduler's queues."""

    def __init__(self, home: str) -> None:
        client = get_client()
        self._out, self._in = Outbox(Queue(home, client)), Queue(client=client)
        self._waiting: dict[int, SimpleQueue[Any]] = {}
        self._numbers, self._lost = count(), False
        self.crew = WorkerPool(1)
        self._listener = Thread(target=self._listen, name="wfkit-line", daemon=True)
        self._listener.start()

    @contextmanager
    def conversation(self) -> Iterator[int]:
        number = next(self._numbers)
        self._waiting[number] = SimpleQueue()
        try:
            yield number
        finally:
            del self._waiting[number]

    def ask(self, kind: str, number: int, content: object) -> Any:
        if self._lost:
            raise Halted
        self._out.send(self._in.name, kind, number, packed(content))
        if (answer := self._waiting[number].get()) is None:
            raise Halted
        return unpacked(answer)

    def _listen(self) -> None:
        with suppress(Exception):  # Home is silent, or the scheduler is gone.
            messages = chain.from_iterable(self._in.get(SILENCE_SECONDS) for _ in count())
            for kind, number, content in messages:
                if kind == "end":
                    break
                if kind == "stop":
                    self.crew.halt(KeyboardInterrupt())
                elif kind == "answer" and number in self._waiting:
                    self._waiting[number].put(content)
        self._lost = True
        self.crew.halt(ModelUnavailable("A worker lost touch with the evaluation."))
        for waiting in list(self._waiting.values()):
            waiting.put(None)

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            self._in.put([("end", 0, b"")])
            self._out.send(self._in.name, "bye", 0, b"")
            self._listener.join()
            self._in.close()
            self._out.queue.close()


class _ViaCoordinator(WorkerModel):
    """Puts each request to the wrappers at home, and sends what they let through."""

    def __init__(self, role: str, kit: WorkerSetup, line: _CoordinatorChannel) -> None:
        super().__init__(kit.outlines[role])
        self._role, self._cores, self._line = role, kit.cores, line

    def complete(self, request: Request) -> Reply:
        with self._line.conversation() as number:
            word = self._line.ask("request", number, (self._role, clockless(request)))
            while isinstance(word, ModelCall):
                result: Reply | BaseException
                try:
                    sent = replace(word.request, _clock=request._clock)
                    result = self._cores[word.core].complete(sent)
                except BaseException as error:
                    result = sendable_error(error)
                word = self._line.ask("result", number, result)
        if isinstance(word, Halted):
            self._line.crew.halt(KeyboardInterrupt())
        if isinstance(word, BaseException):
            raise word
        assert isinstance(word, Reply)
        return word


def run_chunk(job: ChunkTask) -> bytes:
    """A packed `ChunkResult`, or an error. Nothing is raised, so that Dask logs nothing of it."""
    line = _CoordinatorChannel(job.home)
    try:
        return packed(_done(*_fetched(job, line), line))
    except Halted:
        return packed(line.crew.stop or KeyboardInterrupt())
    except BaseException as error:
        return packed(sendable_error(error))
    finally:
        line.close()


def _fetched(job: ChunkTask, line: _CoordinatorChannel) -> tuple[WorkerSetup, Chunk]:
    is_new = getattr(_thread, "digest", None) != job.kit
    worker = get_worker()
    with line.conversation() as number:
        kit, chunk = line.ask("hello", number, (worker.address, worker.id, is_new, job.chunk))
    if line.crew.stop:
        raise Halted
    if is_new:
        try:
            _thread.kit, _thread.digest = unpacked(kit), job.kit
        except Exception as error:
            raise InputError(
                f"A worker cannot load the workflow or its models ({type(error).__name__}: "
                f"{error}). Give the workers the same Python and packages as this process."
            ) from None
    return _thread.kit, unpacked(chunk)


def _done(kit: WorkerSetup, chunk: Chunk, line: _CoordinatorChannel) -> ChunkResult:
    start, crew, shelf, walked = perf_counter(), line.crew, TraceStore(), list[FinishedTicket]()
    # Home pays for the calls that pass through it, so those are only noted here.
    crew.workers, meter, notes = kit.concurrency, Meter(None), Meter(None)
    notes.calls, meter.has_replies = meter.calls, chunk.has_replies
    models = {role: Metered(m, role, meter, chunk.draws[role]) for role, m in kit.models.items()}
    for role in kit.outlines:
        models[role] = Metered(_ViaCoordinator(role, kit, line), role, notes, chunk.draws[role])
    outage = OutageWatch(chunk.rows, chunk.total, meter, whole=False)

    def book(ticket: FinishedTicket) -> None:
        meter.has_replies |= notes.has_replies
        walked.append(ticket)
        if ticket.spans:
            outage.unread[ticket.row] = ticket.signs

    cases = cases_of(chunk.tickets, kit.columns, kit.case_setup, chunk.rows)
    stage = RunConfig(kit.flow, models, crew, kit.case_setup.inspect)
    walk = TicketRunner(stage, unpacked(chunk.lines), crew, meter, shelf, book, _can_travel)
    walk.run(((case, chunk.pasts.get(case.row)) for case in cases), outage.look)
    pages = [
        page._replace(objects={at: [*map(sendable, found)] for at, found in page.objects.items()})
        for page in shelf.sealed()
    ]
    if crew.stop:
        sendable_error(crew.stop)
    return ChunkResult(
        walked, pages, meter.bill(), crew.stop, outage.victims(), perf_counter() - start
    )


def _can_travel(result: object) -> bool:
    return isinstance(result, Reply | str | BaseException) or sendable(result) is result
