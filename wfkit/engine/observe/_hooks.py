"""Hooks: the user's code around each run, node, model call and tool call."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import isgeneratorfunction
from time import perf_counter
from types import MappingProxyType
from typing import Any, TypeVar

from wfkit.engine._state import State
from wfkit.engine.runtime._record import RunRecord
from wfkit.engine.runtime._signals import DeadlinePassed, Waiting

_T = TypeVar("_T")
_log = logging.getLogger("wfkit")


@dataclass(eq=False)
class Span:
    """One piece of work, as a hook sees it. The last four fields are set when it ends."""

    kind: str
    """"run", "node", "llm", "tool", "undo", "agent" or "handoff"."""
    name: str
    """Of the workflow, the node, the model or the tool."""
    run_id: str
    node: str
    state: Mapping[str, Any] = field(repr=False)
    data: Mapping[str, Any] = field(repr=False)
    """A model call's `messages` and `role`; a tool call's `arguments` and idempotency `key`."""
    _runner: HookRunner = field(repr=False)
    status: str = "running"
    """Then "succeeded", "failed", "waiting" or "interrupted"; for a run, the run's status."""
    seconds: float = 0.0
    result: Any = field(default=None, repr=False)
    error: BaseException | None = None

    @property
    def nodes(self) -> dict[str, str]:
        """The state of each of the workflow's nodes at this moment."""
        return self._runner.node_states()

    def pause(self) -> None:
        """Pause the run before its next step."""
        self._runner.record.pause_wanted = True


Hook = Callable[[Span], object]
"""A generator function runs up to its `yield` before the work, and on after it. Any other is
called after the work."""


@dataclass
class HookRunner:
    """Calls the hooks of one run around each piece of its work."""

    hooks: Sequence[Hook]
    record: RunRecord
    node_states: Callable[[], dict[str, str]]

    def around(
        self, kind: str, name: str, state: State, work: Callable[[], _T], data: Mapping[str, Any]
    ) -> _T:
        view, run_id = MappingProxyType(state._values), self.record.setup.id
        span = Span(kind, name, run_id, state._trace.node, view, data, self)
        begun = [_begun(hook, span) for hook in self.hooks]
        start = perf_counter()
        try:
            result = span.result = work()
            span.status = span.result.status if kind == "run" else "succeeded"
            span.error = span.result.exception if kind == "run" else None
            return result
        except Waiting:
            span.status = "waiting"
            raise
        except BaseException as error:
            failed = isinstance(error, Exception | DeadlinePassed)
            span.status, span.error = "failed" if failed else "interrupted", error
            raise
        finally:
            span.seconds = perf_counter() - start
            for rest in reversed(begun):
                next(rest, None)


def _begun(hook: Hook, span: Span) -> Iterator[None]:
    def halves() -> Generator[None]:
        with _logged(hook):
            if isgeneratorfunction(hook):
                yield from hook(span)
            else:
                yield
                hook(span)

    rest = halves()
    next(rest, None)
    return rest


@contextmanager
def _logged(hook: Hook) -> Iterator[None]:
    """A fault in watching a run must not fail it, and so undo its work."""
    try:
        yield
    except Exception:
        _log.exception("The hook %s failed.", getattr(hook, "__name__", hook))
