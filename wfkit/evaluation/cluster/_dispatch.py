"""Sending chunks of tickets to a cluster, and booking what comes back."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from hashlib import sha256
from math import ceil, inf
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, Any

from distributed import KilledWorker

from wfkit._errors import InputError, ModelUnavailable
from wfkit.evaluation.cluster._coordinator import Coordinator, RemoteModel, lost
from wfkit.evaluation.cluster._messages import (
    PULSE_SECONDS,
    Chunk,
    ChunkResult,
    ChunkTask,
    WorkerSetup,
)
from wfkit.evaluation.cluster._serialise import packed, unpacked
from wfkit.evaluation.cluster._split_model import is_shared, outline, with_cores
from wfkit.evaluation.cluster._worker import run_chunk
from wfkit.evaluation.runner._budget import Metered
from wfkit.evaluation.runner._coverage import CoveragePass
from wfkit.evaluation.runner._ticket_runner import FinishedTicket
from wfkit.evaluation.runner._ticket_runs import UNDIRECTED
from wfkit.evaluation.runner._worker_pool import WorkerPool
from wfkit.models._protocol import Model

if TYPE_CHECKING:
    from wfkit.evaluation.runner._evaluation_runner import EvaluationRunner

_CHUNK_SECONDS, _MOST_IN_A_CHUNK = 2.0, 2000
_CHUNKS_A_THREAD = 2
"""One at work and one waiting. No more go out, which bounds the memory of the whole cluster."""
_ROUNDS_IN_A_CHUNK = 8
_LOOK_SECONDS, _ROLL_CALL_SECONDS = 0.1, 1.0


class Dispatch:
    def __init__(
        self, client: Any, runner: "EvaluationRunner", tour: CoveragePass, crew: WorkerPool
    ) -> None:
        self._client, self._runner, self._tour, self._crew = client, runner, tour, crew
        self._at_home: dict[str, Model] = {}
        self._kit, self._lines = _sent(self._split()), _sent(tour.lines)
        self._digest = sha256(self._kit).hexdigest()
        self._out: dict[Any, int] = {}
        """Each chunk under way, with how many tickets had been sent before it."""
        self._back: SimpleQueue[Any] = SimpleQueue()
        self._given_up = Event()
        self._sent = self._threads = 0
        self._size = self._least = _ROUNDS_IN_A_CHUNK * crew.workers
        self._called = self._pulsed = -inf

    def _split(self) -> WorkerSetup:
        runner, cores = self._runner, list[Model]()

        def afar(core: Model) -> Model:
            cores.append(core)
            return RemoteModel(core, len(cores) - 1)

        whole, outlines = {}, {}
        for role, metered in runner.models.items():
            model = metered.inner
            if model._traits.defers:
                raise InputError("A batch is run by the provider. Leave out the cluster or batch.")
            if is_shared(model) or runner.meter.guards(model):
                outlines[role] = outline(model)
                self._at_home[role] = Metered(with_cores(model, afar), role, runner.meter)
            else:
                whole[role] = model
        flow = copy(runner.flow)
        flow.hooks, flow.notify = [], None  # They are for live runs.
        return WorkerSetup(
            flow, runner.case_setup, runner._columns, runner._workers, whole, outlines, cores
        )

    def run(self, watch: Callable[[], None]) -> None:
        """On a thread of its own, so that Ctrl-C cannot land in the middle of a chunk's booking."""
        with ThreadPoolExecutor(1, "wfkit") as pool:
            try:
                work: Future[None] = pool.submit(self._work, watch)
                with self._crew.stoppable():
                    work.result()
                # Calls in flight finish, so that their replies reach the cache. Ctrl-C ends that.
                with self._crew.stoppable():
                    work.result()
            finally:
                self._given_up.set()

    def _work(self, watch: Callable[[], None]) -> None:
        crew, told = self._crew, False
        home = Coordinator(self._client, self._kit, self._at_home, self._runner.meter, crew)
        try:
            while not self._given_up.is_set() and self._call_the_roll(home):
                if not crew.stop:
                    self._send(home)
                elif not told:
                    told = True
                    home.tell_all("stop")
                if not self._out or (crew.stop and not self._threads):
                    break
                try:
                    future = self._back.get(timeout=_LOOK_SECONDS)
                except Empty:
                    continue
                del home.chunks[start := self._out.pop(future)]
                with crew.stoppable():
                    self._take(future, start)
                    if not crew.stop:
                        watch()
        except BaseException:
            crew.halt(KeyboardInterrupt())
            raise
        finally:
            home.close()
            for future in self._out:
                future.release()

    def _call_the_roll(self, home: Coordinator) -> bool:
        """Whether the scheduler is there. Dask itself runs a dead worker's chunks again."""
        if (now := monotonic()) - self._called < _ROLL_CALL_SECONDS:
            return True
        lines = home.lines()
        try:
            workers = self._client.nthreads()
        except Exception as error:
            self._crew.halt(lost(error))
            return False
        home.drop([name for name, worker in lines.items() if worker not in workers])
        if not workers and (self._threads or self._called == -inf):
            logging.getLogger("wfkit").warning("The cluster has no worker. Waiting for one.")
        self._called, self._threads = now, sum(workers.values())
        if now - self._pulsed >= PULSE_SECONDS:
            self._pulsed = now
            home.tell_all("pulse")
        return True

    def _send(self, home: Coordinator) -> None:
        runner, due = self._runner, self._tour.due
        room = _CHUNKS_A_THREAD * max(self._threads, 1)
        while self._sent < len(due) and len(self._out) < room:
            # Chunks shrink towards the end, so that the workers finish together.
            size = min(self._size, max(ceil((len(due) - self._sent) / room), self._least))
            rows = due[self._sent : self._sent + size].tolist()
            tickets = runner.tickets.take(rows)
            chunk = Chunk(
                rows,
                tickets[[*runner._columns, "label"]]
                if runner.case_setup == UNDIRECTED
                else tickets,
                runner.pasts_of(rows),
                self._lines,
                {role: model._draw for role, model in runner.models.items()},
                self._tour.total,
                runner.meter.has_replies,
            )
            home.chunks[self._sent] = _sent(chunk)
            job = ChunkTask(home.name, self._digest, self._sent)
            key = f"wfkit-{home.name.removeprefix('queue-')}-{self._sent}"
            future = self._client.submit(run_chunk, job, key=key)
            self._out[future] = self._sent
            future.add_done_callback(self._back.put)
            self._sent += len(rows)

    def _take(self, future: Any, start: int) -> None:
        done = self._result(future)
        if isinstance(done, BaseException):
            raise done
        self._runner.meter.add(done.bill)
        shift = self._runner.outcomes.shelf.adopt(done.pages)
        for walked in done.walked:
            self._tour.book(self._with_own_scorers(walked), shift)
        suspects = self._tour.outage.suspects
        if len(done.suspects) < len(done.walked) and not done.stop:
            # It had answers, which clear the failures that were back before it was sent.
            for cleared in [sent for sent in suspects if sent <= start]:
                del suspects[cleared]
        suspects.setdefault(self._sent, set()).update(done.suspects)
        if done.stop:
            raise done.stop
        paced = int(_CHUNK_SECONDS * len(done.walked) / done.seconds)
        self._size = max(min(paced, _MOST_IN_A_CHUNK, 16 * len(done.walked)), self._least)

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

    def _with_own_scorers(self, walked: FinishedTicket) -> FinishedTicket:
        """The worker ran copies of those that look at the world."""
        if own := self._runner.case_setup.inspectors:
            for place, outcome in enumerate(walked.outcomes):
                scores = (outcome.inspected or {}).items()
                inspected = {name: (own[name], score) for name, (_, score) in scores}
                walked.outcomes[place] = outcome._replace(inspected=inspected)
        return walked


def _sent(value: object) -> bytes:
    try:
        return packed(value)
    except Exception as error:
        raise InputError(
            f"The workflow or its models cannot be sent to the workers: {error}. Open a connection "
            "or a file inside the function that uses it, or leave out the cluster."
        ) from None
