"""Which run the executing code belongs to, also on the threads that a node starts."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Thread, current_thread, main_thread
from typing import Any, NamedTuple

from wfkit.engine._trace import Trace


class Caller(NamedTuple):
    """The code of a run that is executing, and which tools it may call without `ctx.call`."""

    trace: Trace
    live: bool
    """A workflow that a node runs is live only if the node's own run is."""
    evaluated: bool = False
    """Whether the run is measured, as in an evaluation, an estimate or a simulation."""
    may_act: bool = False
    may_risk: bool = False


CALLER: ContextVar[Caller | None] = ContextVar("wfkit_caller", default=None)
EVALUATED: set[object] = set()
"""The evaluated runs that are under way in this process."""


def may_serve_an_evaluation() -> bool:
    """For a thread of no known run, such as an older worker that takes its jobs from a queue."""
    return bool(EVALUATED) and current_thread() is not main_thread()


@cache
def follow_threads() -> None:
    """From now on, a thread or a pool's job that a run starts belongs to that run.

    Python hands no context on to a thread, and records no parent. So the two ways to start one
    are wrapped, as tracing libraries do. Outside a run they work as before.
    """
    from concurrent.futures import ThreadPoolExecutor

    plain_start, plain_submit = Thread.start, ThreadPoolExecutor.submit

    def start(thread: Thread) -> None:
        if caller := CALLER.get():
            vars(thread)["run"] = _on_behalf_of(caller, thread.run)
        plain_start(thread)

    def submit(pool: ThreadPoolExecutor, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (caller := CALLER.get()) is None:
            return plain_submit(pool, fn, *args, **kwargs)
        # The job belongs to the run. A worker that is started for it will serve others too.
        outside = copy_context()
        outside.run(CALLER.set, None)
        return outside.run(plain_submit, pool, _on_behalf_of(caller, fn), *args, **kwargs)

    Thread.start = start  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]


def _on_behalf_of(caller: Caller, fn: Callable[..., Any]) -> Callable[..., Any]:
    """A live run's threads may call any tool, as they can before threads are followed."""
    handed_on = caller._replace(may_act=True, may_risk=True) if caller.live else caller

    def run(*args: Any, **kwargs: Any) -> Any:
        token = CALLER.set(handed_on)
        try:
            return fn(*args, **kwargs)
        finally:
            CALLER.reset(token)

    return run
