"""Identical requests in flight go out once."""

from concurrent.futures import Future
from copy import copy
from dataclasses import replace

from wfkit._errors import ModelError
from wfkit.models._digest import digest
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request


class SingleFlight(BaseWrapper):
    """The first request is sent, and the others wait for its reply or its error."""

    def __init__(self, inner: Model, around_cache: bool) -> None:
        super().__init__(inner)
        self._around_cache = around_cache
        self._flights: dict[str, Future[Reply | ModelError | None]] = {}

    def complete(self, request: Request) -> Reply:
        if self._around_cache and (hit := self._free_reply(request)):
            return hit
        key = digest(self._fingerprint(request))
        mine: Future[Reply | ModelError | None] = Future()
        while (flight := self._flights.setdefault(key, mine)) is not mine:
            theirs = flight.result()
            if isinstance(theirs, Reply):
                return replace(theirs, cached=True, _sent=0)
            if theirs is not None:
                theirs = copy(theirs)
                theirs._sent = 0
                raise theirs
        # It stays None if this caller is interrupted. One of those waiting then takes over.
        result: Reply | ModelError | None = None
        try:
            result = self.inner.complete(request)
            return result
        except ModelError as error:
            result = error
            raise
        finally:
            del self._flights[key]
            mine.set_result(result)
