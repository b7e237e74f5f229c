"""Home's side of the lines: it hands out the work, and puts workers' requests to the wrappers."""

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
from wfkit.models._protocol import Model, Reply, Request, Wrapper

_MOST_CALLS = 4096
"""In flight on all workers together. Each has a thread here, which mostly waits."""


class _WorkerChannel:
    """To one chunk on one worker."""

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

    def __init__(self, line: _WorkerChannel, number: int, crew: WorkerPool) -> None:
        self._line, self._number, self._crew = line, number, crew
        self._results = line.results[number] = SimpleQueue()

    def sleep(self, seconds: float) -> None:
        self._crew.sleep(seconds)

    def say(self, word: object) -> None:
        self._line.send("answer", self._number, packed(word))

    def run(self, errand: ModelCall) -> Reply:
        self.say(errand)
        if self._line.is_cut or (content := self._results.get()) is None:
            raise Halted
        result: Reply | BaseException = unpacked(content)
        if isinstance(result, BaseException):
            raise result
        return result


class RemoteModel(Wrapper):
    """Takes a bare model's place at home, and has the worker that asked call it."""

    def __init__(self, core: Model, number: int) -> None:
        super().__init__(core)
        self._number = number

    def complete(self, request: Request) -> Reply:
        assert isinstance(request._clock, _RemoteRequest)
        return request._clock.run(ModelCall(self._number, clockless(request)))


class Coordinator:
    def __init__(
        self, client: Any, kit: bytes, models: Mapping[str, Model], meter: Meter, crew: WorkerPool
    ) -> None:
        self._client, self._kit, self._models = client, kit, models
        self._meter, self._crew = meter, crew
        self._inbox, self._lock = Queue(client=client), Lock()
        self.name: str = self._inbox.name
        self._lines: dict[str, _WorkerChannel] = {}
        self.chunks: dict[int, bytes] = {}
        """Those that are under way, and that a worker may have to begin again."""
        self._ids: dict[str, str] = {}
        self._pool = ThreadPoolExecutor(_MOST_CALLS, "wfkit")
        self._listener = Thread(target=self._listen, name="wfkit-home", daemon=True)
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
            self._crew.halt(lost(error))

    def _take(self, name: str, kind: str, number: int, content: bytes) -> None:
        if kind == "hello":
            worker, id_, wants_kit, chunk = unpacked(content)
            if self._ids.setdefault(worker, id_) != id_:  # It was restarted on the same port.
                self._ids[worker] = id_
                self.drop([old for old, its in self.lines().items() if its == worker])
            new = _WorkerChannel(Queue(name, self._client), worker)
            with self._lock:
                self._lines[name] = new
            if self._crew.stop:
                new.send("stop")
            new.send("answer", number, packed((self._kit * wants_kit, self.chunks.get(chunk))))
        elif kind == "bye":
            self._hang_up(name)
        elif line := self._lines.get(name):
            if kind == "request":
                self._pool.submit(self._answer, line, number, content)
            else:
                line.results[number].put(content)

    def _answer(self, line: _WorkerChannel, number: int, content: bytes) -> None:
        conversation, row = _RemoteRequest(line, number, self._crew), None
        word: Reply | BaseException
        try:
            role, request = unpacked(content)
            row = request._ticket.row
            word = self._models[role].complete(replace(request, _clock=conversation))
            if word._failure:
                sendable_error(word._failure)
        except BaseException as error:
            word = sendable_error(error.with_traceback(None))
        self._meter.calls.pop(row, None)  # The worker keeps the ticket's calls.
        del line.results[number]
        conversation.say(word)

    def _hang_up(self, name: str) -> None:
        with self._lock:
            line = self._lines.pop(name, None)
        if line:
            line.cut()
            line.outbox.queue.close()

    def lines(self) -> dict[str, str]:
        """Each open line's worker."""
        with self._lock:
            return {name: line.worker for name, line in self._lines.items()}

    def drop(self, names: Collection[str]) -> None:
        """Hang up on chunks whose worker has died, or that nobody waits for."""
        for name in names:
            if line := self._lines.get(name):
                line.send("end")
            self._hang_up(name)

    def tell_all(self, kind: str) -> None:
        with self._lock:
            lines = list(self._lines.values())
        for line in lines:
            line.send(kind)

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            self._inbox.put(None)
            self._listener.join()
            self._inbox.close()
        self.drop(self.lines())
        self._pool.shutdown(wait=False, cancel_futures=True)


def lost(error: BaseException) -> ModelUnavailable:
    return ModelUnavailable(
        f"The cluster was lost ({type(error).__name__}). Check its scheduler, and run this again."
    )
