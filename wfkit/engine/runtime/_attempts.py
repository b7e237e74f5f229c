"""Trying a function within a time-out, and again after a transient error."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from itertools import count, islice
from random import Random
from threading import Thread
from typing import Any, TypeVar

from wfkit.models._clock import Clock

_T = TypeVar("_T")
_Errors = type[Exception] | tuple[type[Exception], ...]
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0
_MOST_CAUSES = 10


class TimedOut(TimeoutError):
    """We stopped waiting. The function itself may still be running."""


def awaited(returned: Any) -> Any:
    """What a function gave, whether it is sync or async."""
    if not isinstance(returned, Awaitable):
        return returned
    from wfkit.engine.runtime._async import wait_for

    return wait_for(returned)


class Background:
    """Work on a thread of its own, which holds up no exit."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        self._thread = Thread(
            target=copy_context().run, args=(self._do, work), name="wfkit-tool", daemon=True
        )
        self._thread.start()

    def _do(self, work: Callable[[], Any]) -> None:
        try:
            self.result = work()
        except BaseException as error:
            self.error = error

    def ends_within(self, seconds: float | None) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()


def within(
    seconds: float | None, name: str, work: Callable[[], _T], left: list[Background] | None = None
) -> _T:
    """Python cannot stop a thread, so one that overruns is left behind, and added to `left`."""
    if seconds is None:
        return work()
    attempt = Background(work)
    if not attempt.ends_within(seconds):
        if left is not None:
            left.append(attempt)
        raise TimedOut(f"{name} took more than {seconds:g} s.")
    if attempt.error:
        raise attempt.error
    result: _T = attempt.result
    return result


def causes(error: BaseException, outer: BaseException | None = None) -> Iterator[BaseException]:
    """The error and those that led to it, up to `outer`, which was being handled beforehand."""
    pending = [error]
    for link in islice(pending, _MOST_CAUSES):
        yield link
        if isinstance(link, BaseExceptionGroup):
            pending += link.exceptions
        if (cause := link.__cause__ or link.__context__) and cause is not outer:
            pending.append(cause)


def is_transient(
    error: Exception, transient: _Errors = (), outer: BaseException | None = None
) -> bool:
    """HTTP clients raise errors of their own for a time-out or a broken connection."""
    network = any(isinstance(link, TimeoutError | ConnectionError) for link in causes(error, outer))
    return bool(getattr(error, "transient", network or isinstance(error, transient)))


def pause_after(attempt: int, seed: str) -> float:
    """The jitter comes from `seed`, so that runs spread out and a simulation can be repeated."""
    longest: float = min(_FIRST_WAIT * 2 ** min(attempt, 10), _LONGEST_WAIT)
    return longest * Random(f"{seed}{attempt}").uniform(0.5, 1)


def with_retries(
    work: Callable[[], _T],
    retries: int,
    clock: Clock,
    seed: str,
    transient: _Errors = (),
) -> _T:
    outer = sys.exception()
    for attempt in count():
        try:
            return work()
        except Exception as error:
            if attempt == retries or not is_transient(error, transient, outer):
                raise
        clock.sleep(pause_after(attempt, seed))
    raise AssertionError
