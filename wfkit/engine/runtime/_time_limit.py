"""A node's time-out. Python cannot stop a thread, so one that overruns loses its `ctx` instead."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from time import monotonic

from wfkit.engine.runtime._record import Effect


class OutOfTime(BaseException):
    """Ends a node that goes on after its time-out, at its next call through `ctx`."""


class TimeLimit:
    """The time left to one attempt at a node, shared by its thread and the one that waits."""

    def __init__(self, seconds: float, expired: bool) -> None:
        self.expired = expired
        self.effects: list[Effect] = []
        """Those of the attempt, in whichever of its branches."""
        self._end = monotonic() + seconds
        self._acting = self._asking = 0
        self._finished = False
        self._changed = Condition()

    @property
    def has_cut_off(self) -> bool:
        """Whether the run may have gone on without the attempt."""
        return self.expired and not self._acting

    @contextmanager
    def acting(self) -> Iterator[None]:
        """A side effect under way is waited for, since it may need undoing."""
        with self._changed:
            self._acting += 1
        try:
            yield
        finally:
            with self._changed:
                self._acting -= 1
                self._changed.notify_all()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """The time that a person takes does not count."""
        start = monotonic()
        with self._changed:
            self._asking += 1
        try:
            yield
        finally:
            with self._changed:
                self._asking -= 1
                self._end += monotonic() - start
                self._changed.notify_all()

    def finish(self) -> None:
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def wait(self) -> bool:
        """Whether the attempt has finished in time."""
        with self._changed:
            while not self._finished and (self._asking or monotonic() < self._end):
                self._changed.wait(None if self._asking else self._end - monotonic())
            if not self._finished:
                self.expired = True
                self._changed.wait_for(lambda: not self._acting)
            return not self.expired
