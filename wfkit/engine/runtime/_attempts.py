"""Trying a function within a time-out, and again after a transient error."""

import sys
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from itertools import count
from random import Random
from threading import Thread
from typing import Any, TypeVar

from wfkit.models._clock import Clock

_T = TypeVar("_T")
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


def within(seconds: float | None, name: str, work: Callable[[], _T]) -> _T:
    """Python cannot stop a thread, so one that overruns is left behind, and holds up no exit."""
    if seconds is None:
        return work()
    results: list[_T] = []
    errors: list[BaseException] = []

    def attempt() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = Thread(target=copy_context().run, args=(attempt,), name="wfkit-tool", daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        raise errors[0]
    if not results:
        raise TimedOut(f"{name} took more than {seconds:g} s.")
    return results[0]


def _is_from_the_network(error: BaseException | None, outer: BaseException | None) -> bool:
    """HTTP clients raise errors of their own for a time-out or a broken connection."""
    for _ in range(_MOST_CAUSES):
        if error is None or error is outer:
            break
        if isinstance(error, TimeoutError | ConnectionError):
            return True
        error = error.__cause__ or error.__context__
    return False


def with_retries(
    work: Callable[[], _T],
    retries: int,
    clock: Clock,
    seed: str,
    transient: type[Exception] | tuple[type[Exception], ...] = (),
) -> _T:
    """The jitter comes from `seed`, so that runs spread out and a simulation can be repeated."""
    outer = sys.exception()
    for attempt in count():
        try:
            return work()
        except Exception as error:
            passing = isinstance(error, transient) or _is_from_the_network(error, outer)
            if attempt == retries or not getattr(error, "transient", passing):
                raise
        longest = min(_FIRST_WAIT * 2 ** min(attempt, 10), _LONGEST_WAIT)
        clock.sleep(longest * Random(f"{seed}{attempt}").uniform(0.5, 1))
    raise AssertionError
