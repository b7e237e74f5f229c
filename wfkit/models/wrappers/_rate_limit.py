"""Requests and tokens per minute."""

from math import inf
from threading import Lock

from wfkit._errors import check_number
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models._tokens import prompt_text, rough_tokens


class _Schedule:
    """When the next request may go. All copies of a model share it."""

    def __init__(self) -> None:
        self._next, self._lock = -inf, Lock()

    def take(self, now: float, seconds: float) -> float:
        """Book the next `seconds`, and return how long to wait for them."""
        with self._lock:
            start = max(now, self._next)
            self._next = start + seconds
        return start - now

    def extend(self, seconds: float) -> None:
        with self._lock:
            self._next += seconds


class RateLimited(BaseWrapper):
    """Spaces requests evenly, since providers enforce a minute's limit over seconds too."""

    def __init__(self, inner: Model, requests: float | None, tokens: float | None) -> None:
        for name, limit in (("requests_per_minute", requests), ("tokens_per_minute", tokens)):
            if limit is not None:
                check_number(name, limit)
        super().__init__(inner)
        self._per_request, self._per_token = 60 / (requests or inf), 60 / (tokens or inf)
        self._schedule = _Schedule()

    def complete(self, request: Request) -> Reply:
        clock = request._clock
        tokens = rough_tokens(prompt_text(request.messages)) + (self._traits.longest_reply or 0)
        booked = max(self._per_request, tokens * self._per_token)
        clock.sleep(self._schedule.take(clock.now(), booked))
        reply = self.inner.complete(request)
        used = (reply.input_tokens or 0) + (reply.output_tokens or 0)
        self._schedule.extend(max(used * self._per_token - booked, 0))
        return reply
