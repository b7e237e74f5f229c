"""Working through tickets on threads, until they are done or something stops the work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event
from typing import TypeVar

from wfkit._errors import ModelUnavailable
from wfkit.models._clock import Clock

_T = TypeVar("_T")
StopCause = ModelUnavailable | KeyboardInterrupt
_AHEAD = 500
"""How many items each thread may get ahead of one that is slow."""


class Halted(BaseException):
    """Leaves a run once the work has stopped. No Exception, so that nodes do not catch it."""


class WorkerPool(Clock):
    """Threads that stop together. It is the runs' clock too, so that a stop ends every wait."""

    def __init__(self, workers: int) -> None:
        self.workers, self._halted = workers, Event()
        self.stop: StopCause | None = None
        """What stopped the work first."""

    def sleep(self, seconds: float) -> None:
        if self._halted.wait(seconds) if seconds > 0 else self._halted.is_set():
            raise Halted

    def halt(self, why: StopCause) -> None:
        self.stop = self.stop or why
        self._halted.set()

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        try:
            yield
        except Halted:
            pass
        except (ModelUnavailable, KeyboardInterrupt) as why:
            self.halt(why)

    def run(
        self, work: Callable[[_T], None], items: Iterable[_T], watch: Callable[[], None]
    ) -> None:
        """Do the work on each item. `watch` is called in this thread as they end, in order."""

        def attempt(item: _T) -> None:
            with self.stoppable():
                if self.stop is None:
                    work(item)

        executor = ThreadPoolExecutor(self.workers, "wfkit")

        def on_threads() -> Iterator[None]:
            begun: deque[Future[None]] = deque()
            for item in items:
                begun.append(executor.submit(attempt, item))
                while begun and (begun[0].done() or len(begun) > _AHEAD * self.workers):
                    yield begun.popleft().result()
            for future in begun:
                yield future.result()

        try:
            with self.stoppable():
                for _ in map(attempt, items) if self.workers == 1 else on_threads():
                    if self.stop:
                        break
                    watch()
        except BaseException:
            self._halted.set()
            raise
        finally:
            # Calls in flight finish, so what was paid for reaches the cache. Ctrl-C ends the wait.
            with suppress(KeyboardInterrupt):
                executor.shutdown(cancel_futures=True)
