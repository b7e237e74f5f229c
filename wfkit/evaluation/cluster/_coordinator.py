"""The user's process in a cluster: it hands out chunks, and runs the models' wrappers."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from distributed import Queue

from wfkit._errors import ModelUnavailable
from wfkit.evaluation.cluster._messages import ModelCall, Outbox, clockless
from wfkit.evaluation.cluster._serialise import packed, sendable_error, unpacked
from wfkit.evaluation.runner._budget import Meter
from wfkit.evaluation.runner._worker_pool import Halted, WorkerPool
from wfkit.models._clock import Clock
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

_MOST_CALLS = 4096
"""In flight on all workers together. Each has a thread here, which mostly waits."""


class _WorkerChannel:
    """The coordinator's connection with one chunk on one worker."""

    def __init__(self, queue: Any, worker: str) -> None:
        self.outbox, self.worker, self.is_cut = Outbox(queue), worker, False
        self.results: dict[int, SimpleQueue[bytes | None]] = {}

    def send(self, kind: str, number: int = 0, content: bytes = b"") -> None:
        try:
            if not self.is_cut:
                self.outbox.send(kind, number, content)
        except Exception:  # The scheduler is gone, which the dispatch reports.
            self.cut()

    def cut(self) -> None:
        """Requests that wait for this worker end, so that others may take them over."""
        self.is_cut = True
        for waiting in list(self.results.values()):
            waiting.put(None)


class _RemoteRequest(Clock):
    """One request of a worker. As that request's clock it reaches the innermost wrapper."""

    def __init__(self, channel: _WorkerChannel, number: int, pool: WorkerPool) -> None:
        self._channel, self._number, self._pool = channel, number, pool
        self._results = channel.results[number] = SimpleQueue()

    def sleep(self, seconds: float) -> None:
        self._pool.sleep(seconds)

    def send(self, message: object) -> None:
        self._channel.send("answer", self._number, packed(message))

    def run(self, call: ModelCall) -> Reply:
        self.send(call)
        if self._channel.is_cut or (content := self._results.get()) is None:
            raise Halted
        result: Reply | BaseException = unpacked(content)
        if isinstance(result, BaseException):
            raise result
        return result


class RemoteModel(BaseWrapper):
    """Takes a bare model's place in the coordinator, and has the worker that asked call it."""

    def __init__(self, core: Model, number: int) -> None:
        super().__init__(core)
        self._number = number

    def complete(self, request: Request) -> Reply:
        assert isinstance(request._clock, _RemoteRequest)
        return request._clock.run(ModelCall(self._number, clockless(request)))


class Coordinator:
    """Answers the workers' messages, so that there is one cache, rate limit and budget."""

    def __init__(
        self, client: Any, setup: bytes, models: Mapping[str, Model], meter: Meter, pool: WorkerPool
    ) -> None:
        self._client, self._setup, self._models = client, setup, models
        self._meter, self._pool = meter, pool
        self._inbox, self._lock = Queue(client=client), Lock()
        self.name: str = self._inbox.name
        self._channels: dict[str, _WorkerChannel] = {}
        self.chunks: dict[int, bytes] = {}
        """Those that are under way, and that a worker may have to begin again."""
        self._ids: dict[str, str] = {}
        self._executor = ThreadPoolExecutor(_MOST_CALLS, "wfkit")
        self._listener = Thread(target=self._listen, name="wfkit-coordinator", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        try:
            while True:
                for messages in self._inbox.get(batch=True) or [self._inbox.get()]:
                    if messages is None:
                        return
                    for message in messages:
                        self._take(*message)
        except Exception as error:
            self._pool.halt(lost(error))

    def _take(self, name: str, kind: str, number: int, content: bytes) -> None:
        if kind == "hello":
            worker, id_, wants_setup, chunk = unpacked(content)
            if self._ids.setdefault(worker, id_) != id_:  # It was restarted on the same port.
                self._ids[worker] = id_
                self.drop([old for old, its in self.channels().items() if its == worker])
            new = _WorkerChannel(Queue(name, self._client), worker)
            with self._lock:
                self._channels[name] = new
            if self._pool.stop:
                new.send("stop")
            setup = self._setup if wants_setup else b""
            new.send("answer", number, packed((setup, self.chunks.get(chunk))))
        elif kind == "bye":
            self._close_channel(name)
        elif channel := self._channels.get(name):
            if kind == "request":
                self._executor.submit(self._answer, channel, number, content)
            else:
                channel.results[number].put(content)

    def _answer(self, channel: _WorkerChannel, number: int, content: bytes) -> None:
        conversation, row = _RemoteRequest(channel, number, self._pool), None
        message: Reply | BaseException
        try:
            role, request = unpacked(content)
            row = request._ticket.row
            message = self._models[role].complete(replace(request, _clock=conversation))
            if message._failure:
                sendable_error(message._failure)
        except BaseException as error:
            message = sendable_error(error.with_traceback(None))
        self._meter.calls.pop(row, None)  # The worker keeps the ticket's calls.
        del channel.results[number]
        conversation.send(message)

    def _close_channel(self, name: str) -> None:
        with self._lock:
            channel = self._channels.pop(name, None)
        if channel:
            channel.cut()
            channel.outbox.queue.close()

    def channels(self) -> dict[str, str]:
        """Each open channel's worker."""
        with self._lock:
            return {name: channel.worker for name, channel in self._channels.items()}

    def drop(self, names: Collection[str]) -> None:
        """Close the channels of chunks whose worker has died, or that nobody waits for."""
        for name in names:
            if channel := self._channels.get(name):
                channel.send("end")
            self._close_channel(name)

    def tell_all(self, kind: str) -> None:
        with self._lock:
            channels = list(self._channels.values())
        for channel in channels:
            channel.send(kind)

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            self._inbox.put(None)
            self._listener.join()
            self._inbox.close()
        self.drop(self.channels())
        self._executor.shutdown(wait=False, cancel_futures=True)


def lost(error: BaseException) -> ModelUnavailable:
    return ModelUnavailable(
        f"The cluster was lost ({type(error).__name__}). Check its scheduler, and run this again."
    )
