"""A circuit breaker: leave a dead endpoint alone, and probe it later."""

from __future__ import annotations

from threading import Lock
from typing import TYPE_CHECKING

from wfkit._errors import LimitReached, ModelError, ModelUnavailable, check_number
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

if TYPE_CHECKING:
    import pandas as pd


class Breaker(BaseWrapper):
    """Opens after `failures` requests in a row have failed, then lets one by every `seconds`."""

    def __init__(self, inner: Model, failures: int, seconds: float) -> None:
        check_number("breaker_failures", failures, whole=True)
        check_number("breaker_seconds", seconds)
        super().__init__(inner)
        self._failures, self._seconds = failures, seconds
        self._lock = Lock()
        self._streak = self._answers = 0
        self._probe_at, self._last_error = 0.0, ""

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        # Its state would make a ticket's result depend on the others. An evaluation watches for
        # an outage itself, and stops.
        return self.inner._for_tickets(tickets)

    def complete(self, request: Request) -> Reply:
        answers_before = self._admit(request._clock.now())
        try:
            reply = self.inner.complete(request)
        except LimitReached:
            raise
        except ModelError as error:
            if error.transient or isinstance(error, ModelUnavailable):
                self._failed(error, answers_before, request._clock.now())
            else:
                self._answered()
            raise
        self._answered()
        return reply

    def _admit(self, now: float) -> int:
        with self._lock:
            if self._streak >= self._failures:
                if now < self._probe_at:
                    error = ModelUnavailable(
                        f"{self.name} failed {self._streak} times in a row, and is tried again in "
                        f"{self._probe_at - now:.0f} s. {self._last_error}"
                    )
                    error._sent = 0
                    raise error
                self._probe_at = now + self._seconds
            return self._answers

    def _failed(self, error: ModelError, answers_before: int, now: float) -> None:
        with self._lock:
            # Failures are slow, so they end in bunches. One that an answer overtook is no outage.
            if self._answers == answers_before:
                self._streak += 1
                self._probe_at, self._last_error = now + self._seconds, str(error)

    def _answered(self) -> None:
        with self._lock:
            self._streak, self._answers = 0, self._answers + 1
