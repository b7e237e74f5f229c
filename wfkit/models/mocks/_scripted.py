"""Models whose replies you write yourself."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Self

from wfkit._errors import InputError
from wfkit.models._protocol import Model, Reply, Request, Traits, new_reply
from wfkit.models._tokens import prompt_text
from wfkit.models.wrappers._json_actions import as_json_actions

_Line = str | Mapping[str, object] | Reply | Exception


class FunctionLLM(Model):
    """A model from a function that takes a `Request` and returns the reply's text."""

    def __init__(self, fn: Callable[[Request], str], price_per_call: float | None = 0.0) -> None:
        self.name = f"function:{getattr(fn, '__name__', type(fn).__name__)}"
        self._fn = fn
        self._price = price_per_call
        self._traits = Traits(free=price_per_call == 0)

    def complete(self, request: Request) -> Reply:
        start = perf_counter()
        text = self._fn(as_json_actions(request))
        if not isinstance(text, str):
            raise InputError(
                f"{self.name} returned {type(text).__name__}, not text. Use json.dumps for JSON."
            )
        return new_reply(text, cost=self._price, seconds=perf_counter() - start)

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        return self._price


class ScriptedLLM(Model):
    """A mock for tests that gives its replies in order.

    A reply is text, a dict (sent as JSON), a `Reply`, or an exception to raise. A pair
    `(words, reply)` also demands those words in the prompt. `assert_done()`, or the end of a
    `with` block, complains about unexpected requests and unused replies.
    """

    name = "scripted"
    simulated = True

    def __init__(self, replies: Iterable[_Line | tuple[str, _Line]]) -> None:
        self._script = deque(line if isinstance(line, tuple) else ("", line) for line in replies)
        self._complaints: list[str] = []

    def complete(self, request: Request) -> Reply:
        prompt = prompt_text(request.messages)
        if not self._script or self._script[0][0] not in prompt:
            wanted = f"expected {self._script[0][0]!r}" if self._script else "no reply is left"
            self._complaints.append(f"Unexpected request ({wanted}): {prompt[-200:]!r}")
            raise AssertionError(self._complaints[-1])
        _, line = self._script.popleft()
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        return Reply(line if isinstance(line, str) else json.dumps(dict(line)), cost=0.0)

    def assert_done(self) -> None:
        """Raise AssertionError unless every request was expected and every reply used."""
        unused = [f"Unused reply: {line!r}" for _, line in self._script]
        if self._complaints or unused:
            raise AssertionError("\n".join(self._complaints + unused))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self.assert_done()
