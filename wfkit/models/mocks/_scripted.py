"""Models whose replies you write yourself."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from inspect import getclosurevars, iscode, isfunction
from time import perf_counter
from types import CodeType, FunctionType
from typing import Self
from uuid import uuid4

from wfkit._errors import InputError
from wfkit.models._digest import digest
from wfkit.models._protocol import Model, Reply, Request, Traits
from wfkit.models._tokens import prompt_text
from wfkit.models.wrappers._json_actions import as_json_actions

_Line = str | Mapping[str, object] | Reply | Exception


class FunctionLLM(Model):
    """A model from a function that takes a `Request` and returns the reply's text.

    A lambda, a closure or a method needs a `name` for its cached replies to outlive it.
    """

    def __init__(
        self,
        fn: Callable[[Request], str],
        price_per_call: float | None = 0.0,
        *,
        name: str | None = None,
    ) -> None:
        self._default_name = f"function:{getattr(fn, '__name__', type(fn).__name__)}"
        self.name = name or self._default_name
        self._fn = fn
        self._price = price_per_call
        self._traits = Traits(free=price_per_call == 0)

    def _cache_scope(self) -> str | None:
        fn = self._fn
        if self.name != self._default_name:
            return None
        if not isfunction(fn):
            return uuid4().hex
        # One inner `def` makes many functions, which differ in the values that they hold.
        holds_values = fn.__closure__ or fn.__defaults__ or fn.__kwdefaults__
        if fn.__name__ == "<lambda>" or (holds_values and "<locals>" in fn.__qualname__):
            return _scope_of(fn)
        return None

    def complete(self, request: Request) -> Reply:
        start = perf_counter()
        text = self._fn(as_json_actions(request))
        if not isinstance(text, str):
            raise InputError(
                f"{self.name} returned {type(text).__name__}, not text. Use json.dumps for JSON."
            )
        return Reply(text, cost=self._price, seconds=perf_counter() - start)

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        return self._price


def _scope_of(fn: FunctionType) -> str:
    """Within a process, the same code on equal plain values is the same model."""
    try:
        used = getclosurevars(fn)
        values = [used.nonlocals, used.globals, fn.__defaults__, fn.__kwdefaults__]
        json.dumps(values)
    except (TypeError, ValueError):
        return uuid4().hex
    # What a nested function uses is not among those values.
    has_nested = any(map(iscode, fn.__code__.co_consts))
    return uuid4().hex if has_nested else _scope_for(fn.__code__, digest(repr(values)))


@lru_cache
def _scope_for(code: CodeType, values: str) -> str:
    return uuid4().hex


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

    def _cache_scope(self) -> str | None:
        return uuid4().hex if self.name == ScriptedLLM.name else None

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
