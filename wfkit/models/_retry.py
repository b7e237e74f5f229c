"""The one retry layer."""

from dataclasses import replace

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from wfkit._errors import ModelError
from wfkit.models._protocol import Model, Reply, Request, Wrapper

_LONGEST_WAIT = 60.0
_backoff = wait_random_exponential(multiplier=0.5, max=8)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, ModelError) and error.retry_after is not None:
        return min(error.retry_after, _LONGEST_WAIT)
    return _backoff(state)


class Retried(Wrapper):
    """Asks again after a transient error: when the server says to, else with jittered backoff."""

    def __init__(self, inner: Model, retries: int) -> None:
        super().__init__(inner)
        self._retries = retries

    def complete(self, request: Request) -> Reply:
        retrying = Retrying(
            retry=retry_if_exception(lambda e: isinstance(e, ModelError) and e.transient),
            stop=stop_after_attempt(self._retries + 1),
            wait=_wait,
            reraise=True,
        )
        try:
            reply = retrying(self._inner.complete, request)
        except ModelError as error:
            error._sent = retrying.statistics["attempt_number"]
            raise
        return replace(reply, _sent=retrying.statistics["attempt_number"])
