"""Awaiting from synchronous code, also in a notebook, whose own loop is left alone."""

import asyncio
import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

_T = TypeVar("_T")
_local = threading.local()


async def on_a_thread(work: Callable[[], _T]) -> _T:
    """Not on the loop's own pool, whose few threads would limit the runs and hold up its DNS."""
    pool = ThreadPoolExecutor(1, "wfkit-run")
    try:
        return await asyncio.wrap_future(pool.submit(copy_context().run, work))
    finally:
        pool.shutdown(wait=False)


def wait_for(awaitable: Awaitable[_T]) -> _T:
    """Run on this thread's private loop.

    One loop for all threads would make concurrent tickets queue behind each other's `ctx.llm`.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        if not hasattr(_local, "worker"):
            _local.worker = ThreadPoolExecutor(1, "wfkit-async")
        worker: ThreadPoolExecutor = _local.worker
        return worker.submit(copy_context().run, lambda: wait_for(awaitable)).result()
    if not hasattr(_local, "loop"):
        _local.loop = asyncio.new_event_loop()
        weakref.finalize(threading.current_thread(), _local.loop.close)
    loop: asyncio.AbstractEventLoop = _local.loop
    try:
        return loop.run_until_complete(awaitable)
    except BaseExceptionGroup as group:
        # A task group wraps the signals with which `ctx` leaves a node, such as for a person.
        signal: BaseException | None = group.split(Exception)[1]
        while isinstance(signal, BaseExceptionGroup):
            signal = signal.exceptions[0]
        raise signal or group from None
