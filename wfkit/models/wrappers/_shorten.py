"""Fitting a long ticket into a model's context."""

from collections.abc import Iterator
from dataclasses import replace

from wfkit._errors import ModelError, TooLong, check_number
from wfkit.models._protocol import SHORTENED, BaseWrapper, Model, Reply, Request

_SHORTEST = 500
_GAP = " […] "


class Shortened(BaseWrapper):
    """Cuts the middle out of a user's message: to `most` characters, then by half at each refusal.

    It sits outside the cache, so each length has its own entry, and a rerun finds the one that fit.
    """

    def __init__(self, inner: Model, most: int) -> None:
        check_number("max_chars", most, whole=True)
        super().__init__(inner)
        self._most = most

    def complete(self, request: Request) -> Reply:
        tries = list(self._tries(request))
        cached = (n for n, attempt in enumerate(tries) if self.inner._free_reply(attempt))
        start = next(cached, 0) if len(tries) > 1 else 0
        refused = 0
        for attempt in tries[start:]:
            try:
                reply = self.inner.complete(attempt)
            except ModelError as error:
                if isinstance(error, TooLong) and attempt is not tries[-1]:
                    refused += error._sent
                    continue
                error._sent += refused
                raise
            break
        if attempt is request:
            return reply
        return replace(reply, _sent=reply._sent + refused)._noted(SHORTENED)

    def _free_reply(self, request: Request) -> Reply | None:
        return next(filter(None, map(self.inner._free_reply, self._tries(request))), None)

    def _tries(self, request: Request) -> Iterator[Request]:
        longest = max(map(len, filter(None, map(_user_text, request.messages))), default=0)
        yield request if longest <= self._most else _cut(request, self._most)
        size = min(longest, self._most)
        while (size := size // 2) >= _SHORTEST:
            yield _cut(request, size)


def _user_text(message: dict[str, object]) -> str:
    content = message.get("content")
    return content if message.get("role") == "user" and isinstance(content, str) else ""


def _cut(request: Request, size: int) -> Request:
    """The first three quarters hold the request, and the last quarter a prompt's closing words."""
    messages = []
    for message in request.messages:
        if len(text := _user_text(message)) > size:
            room = max(size - len(_GAP), 0)
            message = message | {
                "content": text[: room - room // 4] + _GAP + text[len(text) - room // 4 :]
            }
        messages.append(message)
    return replace(request, messages=messages)
