"""What the coordinator, in the user's process, and a worker send each other."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

import pandas as pd

from wfkit.engine._workflow import Workflow
from wfkit.evaluation.runner._budget import MeterReading
from wfkit.evaluation.runner._ticket_runner import FinishedTicket, TicketHistory
from wfkit.evaluation.runner._ticket_runs import CaseSetup
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._trace_store import SealedPage
from wfkit.models._clock import CLOCK
from wfkit.models._protocol import Model, Request

HEARTBEAT_SECONDS, SILENCE_SECONDS = 5, 60
"""The coordinator sends a heartbeat so often. A worker gives up after so long a silence."""


class WorkerSetup(NamedTuple):
    """What is the same for every chunk. A worker's thread fetches it once."""

    flow: Workflow
    case_setup: CaseSetup
    columns: Sequence[str]
    concurrency: int
    models: Mapping[str, Model]
    """By role, those that are whole."""
    outlines: Mapping[str, dict[str, Any]]
    """By role, those whose wrappers stay with the coordinator."""
    cores: Sequence[Model]
    """The bare models that those wrappers call."""


class Chunk(NamedTuple):
    """Some tickets for a worker, with their earlier runs."""

    rows: list[int]
    tickets: pd.DataFrame
    histories: Mapping[int, TicketHistory]
    lines: bytes
    draws: Mapping[str, int]
    total: int
    has_replies: bool


@dataclass(frozen=True)
class ChunkTask:
    """A task's one argument. Dask keeps and logs those, so it only says what to fetch."""

    coordinator: str
    """The name of the queue that the coordinator reads."""
    setup: str
    """The digest of the `WorkerSetup`."""
    chunk: int


class ChunkResult(NamedTuple):
    """What a worker sends back for a chunk."""

    finished: list[FinishedTicket]
    pages: list[SealedPage]
    reading: MeterReading
    """Of the models that are whole."""
    stop: StopCause | None
    suspects: set[int]
    """The tickets that failed with no answer after them."""
    seconds: float
    unsound: str | None


class ModelCall(NamedTuple):
    """A request that has passed the cache, the limits and the budget, for the worker to send."""

    core: int
    request: Request


class Outbox:
    """Puts lists of messages on a Dask queue. Those that come during one put share the next."""

    def __init__(self, queue: Any) -> None:
        self.queue, self._lock = queue, Lock()
        self._due: deque[tuple[Any, ...]] = deque()

    def send(self, *message: object) -> None:
        self._due.append(message)
        while self._due and self._lock.acquire(blocking=False):
            try:
                self.queue.put([self._due.popleft() for _ in range(len(self._due))])
            finally:
                self._lock.release()


def clockless(request: Request) -> Request:
    return replace(request, _clock=CLOCK)
