"""A daily cap on each node's calls, past which its tickets go to a person."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from wfkit._errors import LimitReached, check_number
from wfkit.models._clock import Clock
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.cache._usage import Usage


class DailyCapped(BaseWrapper):
    """Caps each node's calls a day. It counts on disk, over restarts and for all processes."""

    def __init__(self, inner: Model, cap: int | Mapping[str, int], folder: Path) -> None:
        for calls in cap.values() if isinstance(cap, Mapping) else [cap]:
            check_number("daily_cap", calls, whole=True, zero=True)
        super().__init__(inner)
        self._cap, self._folder = cap, folder

    @cached_property
    def _usage(self) -> Usage:
        return Usage(self._folder)

    def _take_call(self, node: str, clock: Clock, cap: int) -> bool:
        if clock.calls is None:
            return self._usage.take_call(self.name, node, clock.today(), cap)
        key = self.name, node, clock.today()
        clock.calls[key] += 1
        return clock.calls[key] <= cap

    def complete(self, request: Request) -> Reply:
        node = request._origin.node
        cap = self._cap.get(node) if isinstance(self._cap, Mapping) else self._cap
        if cap is None or self._take_call(node, request._clock, cap):
            return self.inner.complete(request)
        error = LimitReached(
            f'Node "{node}" has used its daily_cap of {cap:,} on {self.name}, until midnight UTC.'
        )
        error._sent, error._to_person = 0, True
        raise error
