"""Ordinary blocking code on simpy's clock.

Each run, and each parallel branch, has a thread, but only one thread goes at a time: one that
sleeps hands control back to simpy, which wakes it when its virtual time has come. So the order of
events is seeded.
"""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from datetime import date, timedelta
from queue import SimpleQueue
from random import Random
from threading import Lock
from typing import Self, TypeVar

import simpy

from wfkit.models._clock import Clock

_T = TypeVar("_T")
_Wait = Callable[[], simpy.Event]
_FIRST_DAY = date(2001, 1, 1)


class _Abandoned(BaseException):
    """Leaves a run whose simulation has stopped. No Exception, so that nodes do not catch it."""


class _ThreadBridge:
    """The connection between one thread and its simpy process."""

    def __init__(self) -> None:
        self.waits: SimpleQueue[_Wait | None] = SimpleQueue()
        self.wake_ups: SimpleQueue[bool] = SimpleQueue()
        # A node may start threads of its own, whose waits then come one after the other.
        self._turn = Lock()

    def wait_for(self, wait: _Wait) -> None:
        with self._turn:
            self.waits.put(wait)
            if not self.wake_ups.get():
                self.wake_ups.put(False)
                raise _Abandoned


_BRIDGE: ContextVar[_ThreadBridge] = ContextVar("wfkit_bridge")


class VirtualTime:
    """A simpy clock, in seconds, for threads. The end of its `with` block releases them all."""

    def __init__(self) -> None:
        self.env = simpy.Environment()
        self.calls: Counter[tuple[str, str, date]] = Counter()
        self._pool = ThreadPoolExecutor(sys.maxsize, "wfkit-virtual")
        self._running: set[_ThreadBridge] = set()

    def perform(self, work: Callable[[], _T], context: Context) -> Generator[simpy.Event, None, _T]:
        """A simpy process that does the work."""
        bridge = _ThreadBridge()
        self._running.add(bridge)
        context.run(_BRIDGE.set, bridge)
        done = self._pool.submit(context.run, work)
        done.add_done_callback(lambda _: bridge.waits.put(None))
        while (wait := bridge.waits.get()) is not None:
            yield wait()
            bridge.wake_ups.put(True)
        self._running.remove(bridge)
        return done.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for bridge in self._running:
            bridge.wake_ups.put(False)
        self._pool.shutdown(cancel_futures=True)


class RunClock(Clock):
    """One run's view of virtual time, with its own random numbers. Make it on the run's thread."""

    def __init__(self, time: VirtualTime, seed: str) -> None:
        self._time, self._rng, self.calls = time, Random(seed), time.calls
        self._main_bridge = _BRIDGE.get()

    def now(self) -> float:
        return float(self._time.env.now)

    def today(self) -> date:
        return _FIRST_DAY + timedelta(seconds=self.now())

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            _BRIDGE.get(self._main_bridge).wait_for(lambda: self._time.env.timeout(seconds))

    def jitter(self) -> float:
        return self._rng.random()

    def side_by_side(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Do the jobs in the same stretch of virtual time."""
        env, branches = self._time.env, [self._time.perform(job, copy_context()) for job in jobs]
        _BRIDGE.get(self._main_bridge).wait_for(lambda: env.all_of(map(env.process, branches)))
