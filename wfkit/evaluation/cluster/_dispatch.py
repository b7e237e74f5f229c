"""Sending chunks of tickets to a cluster, and recording what comes back."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from hashlib import sha256
from math import ceil, inf
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic
from typing import Any, Protocol

import pandas as pd
from distributed import KilledWorker

from wfkit._errors import InputError, ModelUnavailable
from wfkit.engine._workflow import Workflow
from wfkit.evaluation.cluster._coordinator import Coordinator, RemoteModel, lost
from wfkit.evaluation.cluster._messages import (
    HEARTBEAT_SECONDS,
    Chunk,
    ChunkResult,
    ChunkTask,
    WorkerSetup,
)
from wfkit.evaluation.cluster._serialise import packed, unpacked
from wfkit.evaluation.cluster._split_model import is_shared, outline, with_cores
from wfkit.evaluation.cluster._worker import run_chunk
from wfkit.evaluation.runner._budget import Meter, Metered
from wfkit.evaluation.runner._coverage import CoveragePass
from wfkit.evaluation.runner._ticket_runner import FinishedTicket, TicketHistory
from wfkit.evaluation.runner._ticket_runs import NO_CASE_SETUP, CaseSetup
from wfkit.evaluation.runner._worker_pool import WorkerPool
from wfkit.evaluation.storage._outcome_table import OutcomeTable
from wfkit.models._protocol import Model

_CHUNK_SECONDS, _MOST_IN_A_CHUNK = 2.0, 2000
_CHUNKS_A_THREAD = 2
"""One at work and one waiting. No more go out, which bounds the memory of the whole cluster."""
_ROUNDS_IN_A_CHUNK = 8
_LOOK_SECONDS, _CHECK_SECONDS = 0.1, 1.0


class _Runner(Protocol):
    """What a dispatch needs of the `EvaluationRunner` that starts it."""

    flow: Workflow
    tickets: pd.DataFrame
    columns: list[str]
    case_setup: CaseSetup
    models: dict[str, Metered]
    meter: Meter
    outcomes: OutcomeTable
    unsound: str | None

    def histories_of(self, rows: list[int]) -> Mapping[int, TicketHistory]: ...


class Dispatch:
    """One coverage pass on a cluster."""

    def __init__(
        self, client: Any, runner: _Runner, coverage_pass: CoveragePass, pool: WorkerPool
    ) -> None:
        self._client, self._runner, self._pool = client, runner, pool
        self._coverage_pass = coverage_pass
        self._coordinated: dict[str, Model] = {}
        self._setup, self._lines = _sent(self._split()), _sent(coverage_pass.lines)
        self._digest = sha256(self._setup).hexdigest()
        self._out: dict[Any, int] = {}
        """Each chunk under way, with how many tickets had been sent before it."""
        self._back: SimpleQueue[Any] = SimpleQueue()
        self._given_up = Event()
        self._sent = self._threads = 0
        self._size = self._least = _ROUNDS_IN_A_CHUNK * pool.workers
        self._checked = self._last_heartbeat = -inf

    def _split(self) -> WorkerSetup:
        runner, cores = self._runner, list[Model]()

        def remote(core: Model) -> Model:
            cores.append(core)
            return RemoteModel(core, len(cores) - 1)

        whole, outlines = {}, {}
        for role, metered in runner.models.items():
            model = metered.inner
            if model._traits.defers:
                raise InputError("A batch is run by the provider. Leave out the cluster or batch.")
            if is_shared(model) or runner.meter.guards(model):
                outlines[role] = outline(model)
                self._coordinated[role] = Metered(with_cores(model, remote), role, runner.meter)
            else:
                whole[role] = model
        flow = copy(runner.flow)
        flow.hooks, flow.notify = [], None  # They are for live runs.
        return WorkerSetup(
            flow, runner.case_setup, runner.columns, self._pool.workers, whole, outlines, cores
        )

    def run(self, watch: Callable[[], None]) -> None:
        """On a thread of its own, so that Ctrl-C cannot land while a chunk is being recorded."""
        with ThreadPoolExecutor(1, "wfkit") as executor:
            try:
                work: Future[None] = executor.submit(self._work, watch)
                with self._pool.stoppable():
                    work.result()
                # Calls in flight finish, so that their replies reach the cache. Ctrl-C ends that.
                with self._pool.stoppable():
                    work.result()
            finally:
                self._given_up.set()

    def _work(self, watch: Callable[[], None]) -> None:
        pool, told = self._pool, False
        coordinator = Coordinator(
            self._client, self._setup, self._coordinated, self._runner.meter, pool
        )
        try:
            while not self._given_up.is_set() and self._check_workers(coordinator):
                if not pool.stop:
                    self._send(coordinator)
                elif not told:
                    told = True
                    coordinator.tell_all("stop")
                if not self._out or (pool.stop and not self._threads):
                    break
                try:
                    future = self._back.get(timeout=_LOOK_SECONDS)
                except Empty:
                    continue
                del coordinator.chunks[start := self._out.pop(future)]
                with pool.stoppable():
                    self._take(future, start)
                    if not pool.stop:
                        watch()
        except BaseException:
            pool.halt(KeyboardInterrupt())
            raise
        finally:
            coordinator.close()
            for future in self._out:
                future.release()

    def _check_workers(self, coordinator: Coordinator) -> bool:
        """Whether the scheduler is there. Dask itself runs a dead worker's chunks again."""
        if (now := monotonic()) - self._checked < _CHECK_SECONDS:
            return True
        channels = coordinator.channels()
        try:
            workers = self._client.nthreads()
        except Exception as error:
            self._pool.halt(lost(error))
            return False
        coordinator.drop([name for name, worker in channels.items() if worker not in workers])
        if not workers and (self._threads or self._checked == -inf):
            logging.getLogger("wfkit").warning("The cluster has no worker. Waiting for one.")
        self._checked, self._threads = now, sum(workers.values())
        if now - self._last_heartbeat >= HEARTBEAT_SECONDS:
            self._last_heartbeat = now
            coordinator.tell_all("heartbeat")
        return True

    def _send(self, coordinator: Coordinator) -> None:
        runner, due = self._runner, self._coverage_pass.due
        room = _CHUNKS_A_THREAD * max(self._threads, 1)
        while self._sent < len(due) and len(self._out) < room:
            # Chunks shrink towards the end, so that the workers finish together.
            size = min(self._size, max(ceil((len(due) - self._sent) / room), self._least))
            rows = due[self._sent : self._sent + size].tolist()
            tickets = runner.tickets.take(rows)
            if runner.case_setup == NO_CASE_SETUP:
                tickets = tickets[[*runner.columns, "label"]]
            chunk = Chunk(
                rows,
                tickets,
                runner.histories_of(rows),
                self._lines,
                {role: model._draw for role, model in runner.models.items()},
                self._coverage_pass.total,
                runner.meter.has_replies,
            )
            coordinator.chunks[self._sent] = _sent(chunk)
            job = ChunkTask(coordinator.name, self._digest, self._sent)
            key = f"wfkit-{coordinator.name.removeprefix('queue-')}-{self._sent}"
            future = self._client.submit(run_chunk, job, key=key)
            self._out[future] = self._sent
            future.add_done_callback(self._back.put)
            self._sent += len(rows)

    def _take(self, future: Any, start: int) -> None:
        done = self._result(future)
        if isinstance(done, BaseException):
            raise done
        self._runner.meter.add(done.reading)
        self._runner.unsound = self._runner.unsound or done.unsound
        shift = self._runner.outcomes.traces.adopt(done.pages)
        for finished in done.finished:
            self._coverage_pass.record(self._with_own_scorers(finished), shift)
        suspects = self._coverage_pass.outage.suspects
        if len(done.suspects) < len(done.finished) and not done.stop:
            # It had answers, which clear the failures that were back before it was sent.
            for cleared in [sent for sent in suspects if sent <= start]:
                del suspects[cleared]
        suspects.setdefault(self._sent, set()).update(done.suspects)
        if done.stop:
            raise done.stop
        paced = int(_CHUNK_SECONDS * len(done.finished) / done.seconds)
        self._size = max(min(paced, _MOST_IN_A_CHUNK, 16 * len(done.finished)), self._least)

    def _result(self, future: Any) -> ChunkResult | BaseException:
        try:
            content = future.result()
        except KilledWorker:
            return ModelUnavailable(
                "Several workers died on the same tickets. See their logs, and their memory limit."
            )
        except Exception as error:
            if future.status != "error":
                return lost(error)
            return InputError(
                f"The cluster cannot run wfkit ({type(error).__name__}: {error}). Give the "
                "scheduler and the workers the same Python and packages as this process."
            )
        finally:
            future.release()
        done: ChunkResult | BaseException = unpacked(content)
        return done

    def _with_own_scorers(self, finished: FinishedTicket) -> FinishedTicket:
        """The worker ran copies of those that look at the world."""
        if own := self._runner.case_setup.inspectors:
            for place, outcome in enumerate(finished.outcomes):
                scores = (outcome.inspected or {}).items()
                inspected = {name: (own[name], score) for name, (_, score) in scores}
                finished.outcomes[place] = outcome._replace(inspected=inspected)
        return finished


def _sent(value: object) -> bytes:
    try:
        return packed(value)
    except Exception as error:
        raise InputError(
            f"The workflow or its models cannot be sent to the workers: {error}. Open a connection "
            "or a file inside the function that uses it, or leave out the cluster."
        ) from None
