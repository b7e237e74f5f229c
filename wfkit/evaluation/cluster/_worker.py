"""A worker's side: one chunk of tickets through the same runner as in a single process."""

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
from wfkit.evaluation.runner._ticket_runs import RunConfig, ticket_runs_of
from wfkit.evaluation.runner._worker_pool import Halted, WorkerPool
from wfkit.evaluation.storage._trace_store import TraceStore
from wfkit.models._protocol import Reply, Request

_thread = local()
"""Holds a thread's latest setup. Threads share none, since a model need not be thread-safe."""


class _CoordinatorChannel:
    """One chunk's connection with the coordinator, through two of the scheduler's queues."""

    def __init__(self, coordinator: str) -> None:
        client = get_client()
        self._out, self._in = Outbox(Queue(coordinator, client)), Queue(client=client)
        self._waiting: dict[int, SimpleQueue[Any]] = {}
        self._numbers, self._lost = count(), False
        self.pool = WorkerPool(1)
        self._listener = Thread(target=self._listen, name="wfkit-channel", daemon=True)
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
        with suppress(Exception):  # The coordinator is silent, or the scheduler is gone.
            messages = chain.from_iterable(self._in.get(SILENCE_SECONDS) for _ in count())
            for kind, number, content in messages:
                if kind == "end":
                    break
                if kind == "stop":
                    self.pool.halt(KeyboardInterrupt())
                elif kind == "answer" and number in self._waiting:
                    self._waiting[number].put(content)
        self._lost = True
        self.pool.halt(ModelUnavailable("A worker lost touch with the evaluation."))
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
    """Puts each request to the coordinator's wrappers, and sends what they let through."""

    def __init__(self, role: str, setup: WorkerSetup, channel: _CoordinatorChannel) -> None:
        super().__init__(setup.outlines[role])
        self._role, self._cores, self._channel = role, setup.cores, channel

    def complete(self, request: Request) -> Reply:
        with self._channel.conversation() as number:
            message = self._channel.ask("request", number, (self._role, clockless(request)))
            while isinstance(message, ModelCall):
                result: Reply | BaseException
                try:
                    sent = replace(message.request, _clock=request._clock)
                    result = self._cores[message.core].complete(sent)
                except BaseException as error:
                    result = sendable_error(error)
                message = self._channel.ask("result", number, result)
        if isinstance(message, Halted):
            self._channel.pool.halt(KeyboardInterrupt())
        if isinstance(message, BaseException):
            raise message
        assert isinstance(message, Reply)
        return message


def run_chunk(job: ChunkTask) -> bytes:
    """A packed `ChunkResult`, or an error. Nothing is raised, so that Dask logs nothing of it."""
    channel = _CoordinatorChannel(job.coordinator)
    try:
        return packed(_done(*_fetched(job, channel), channel))
    except Halted:
        return packed(channel.pool.stop or KeyboardInterrupt())
    except BaseException as error:
        return packed(sendable_error(error))
    finally:
        channel.close()


def _fetched(job: ChunkTask, channel: _CoordinatorChannel) -> tuple[WorkerSetup, Chunk]:
    is_new = getattr(_thread, "digest", None) != job.setup
    worker = get_worker()
    with channel.conversation() as number:
        setup, chunk = channel.ask("hello", number, (worker.address, worker.id, is_new, job.chunk))
    if channel.pool.stop:
        raise Halted
    if is_new:
        try:
            _thread.setup, _thread.digest = unpacked(setup), job.setup
        except Exception as error:
            raise InputError(
                f"A worker cannot load the workflow or its models ({type(error).__name__}: "
                f"{error}). Give the workers the same Python and packages as this process."
            ) from None
    return _thread.setup, unpacked(chunk)


def _done(setup: WorkerSetup, chunk: Chunk, channel: _CoordinatorChannel) -> ChunkResult:
    start, pool, traces = perf_counter(), channel.pool, TraceStore()
    finished: list[FinishedTicket] = []
    # The coordinator pays for the calls that pass through it, so those are only noted here.
    pool.workers, meter, notes = setup.concurrency, Meter(None), Meter(None)
    notes.calls, meter.has_replies = meter.calls, chunk.has_replies
    models = {role: Metered(m, role, meter, chunk.draws[role]) for role, m in setup.models.items()}
    for role in setup.outlines:
        models[role] = Metered(
            _ViaCoordinator(role, setup, channel), role, notes, chunk.draws[role]
        )
    outage = OutageWatch(chunk.rows, chunk.total, meter, whole=False)

    def record(ticket: FinishedTicket) -> None:
        meter.has_replies |= notes.has_replies
        finished.append(ticket)
        if ticket.spans:
            outage.unread[ticket.row] = ticket.statuses

    all_runs = ticket_runs_of(chunk.tickets, setup.columns, setup.case_setup, chunk.rows)
    config = RunConfig(setup.flow, models, pool, setup.case_setup.inspect)
    runner = TicketRunner(config, unpacked(chunk.lines), pool, meter, traces, record, _can_travel)
    runner.run(((runs, chunk.histories.get(runs.row)) for runs in all_runs), outage.look)
    with pool.stoppable():
        runner.soundness.finish()
    pages = [
        page._replace(objects={at: [*map(sendable, found)] for at, found in page.objects.items()})
        for page in traces.sealed()
    ]
    if pool.stop:
        sendable_error(pool.stop)
    return ChunkResult(
        finished,
        pages,
        meter.reading(),
        pool.stop,
        outage.failed_by_outage(),
        perf_counter() - start,
        runner.soundness.problem,
    )


def _can_travel(result: object) -> bool:
    return isinstance(result, Reply | str | BaseException) or sendable(result) is result
