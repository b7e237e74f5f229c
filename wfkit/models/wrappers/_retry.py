"""The one retry layer."""

from dataclasses import replace
from functools import partial

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
)

from wfkit._errors import ModelError, check_number
from wfkit.models._clock import Clock
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

_LONGEST_WAIT = 300.0
_backoff = wait_exponential(multiplier=0.5, max=8)


def _worth_retrying(error: BaseException) -> bool:
    """A server that wants a longer wait than we will sit out is not asked again too early."""
    return (
        isinstance(error, ModelError)
        and error.transient
        and (error.retry_after or 0) <= _LONGEST_WAIT
    )


def _wait(clock: Clock, state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, ModelError) and error.retry_after is not None:
        return error.retry_after
    return clock.jitter() * _backoff(state)


def retrying(retries: int, clock: Clock) -> Retrying:
    return Retrying(
        retry=retry_if_exception(_worth_retrying),
        stop=stop_after_attempt(retries + 1),
        wait=partial(_wait, clock),
        sleep=clock.sleep,
        reraise=True,
    )


class Retried(BaseWrapper):
    """Asks again after a transient error: when the server says to, else with jittered backoff."""

    def __init__(self, inner: Model, retries: int) -> None:
        check_number("retries", retries, whole=True, zero=True)
        super().__init__(inner, retries=True)
        self._retries = retries

    def complete(self, request: Request) -> Reply:
        attempts = retrying(self._retries, request._clock)
        try:
            reply = attempts(self.inner.complete, request)
        except ModelError as error:
            error._sent = attempts.statistics["attempt_number"]
            raise
        return replace(reply, _sent=reply._sent + attempts.statistics["attempt_number"] - 1)
