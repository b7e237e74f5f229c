"""A user's function as a model. It may call a service, so it is treated as a paid request."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from functools import cache
from inspect import isawaitable
from math import isnan, nan
from numbers import Number
from threading import Lock, Thread
from time import perf_counter
from typing import Any
from uuid import uuid4

import numpy as np

from wfkit._errors import ModelError
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Prediction,
    Reply,
    Request,
    TicketRef,
    Traits,
)
from wfkit.tickets._columns import cell_text

_STARTING_LOOP = Lock()


class FunctionClassifier(BaseClassifier):
    """Calls a function with the text, or an object's `invoke` with `{"text": text}`."""

    def __init__(self, source: Any, name: str | None, price: float | None) -> None:
        self._source, self._is_named, self._price = source, name is not None, price
        self.name = name or str(getattr(source, "__name__", type(source).__name__))
        self._traits = Traits(free=price == 0, longest_reply=1)
        if price is None:
            self._notes = (
                f"{self.name} has no price. Give wk.classifier a price_per_call, which may be 0.",
            )

    def complete(self, request: Request) -> Reply:
        start = perf_counter()
        reply = super().complete(request)
        return replace(reply, cost=self._price, seconds=perf_counter() - start, _sent=1)

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        try:
            if hasattr(self._source, "invoke"):
                answer = self._source.invoke({"text": choice.text})
            else:
                answer = self._source(choice.text)
            if isawaitable(answer):
                answer = _awaited(answer)
        except ModelError:
            raise
        except Exception as error:
            message = f"{self.name} raised {type(error).__name__}: {error}"
            raise ModelError(message, transient=_is_transient(error)) from error
        if prediction := _prediction(answer):
            return prediction
        raise ModelError(
            f"{self.name} returned {answer!r:.80}. Return (label, confidence from 0 to 1), a "
            'label, a dict with "label" and "confidence", or None.'
        )

    def _free_reply(self, request: Request) -> None:
        """Even at no price, an estimate must not send a request for each ticket."""

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        return self._price

    def _as_sent(self, request: Request) -> Request:
        return replace(request, messages=request.messages[-1:], schema=None)

    def _fingerprint(self, request: Request) -> object:
        """It never sees the prompt."""
        return ["classifier", self.name, request._choice and request._choice.text, request.repeat]

    def _cache_scope(self) -> str | None:
        return None if self._is_named else uuid4().hex


def _prediction(answer: Any) -> Prediction | None:
    """None if the answer has no form that is known."""
    match answer:
        case Mapping() if "label" in answer:
            label, confidence = answer["label"], answer.get("confidence", answer.get("score"))
        case object(label=label):
            confidence = getattr(answer, "confidence", None)
        case [label, confidence]:
            pass
        case [only]:
            return _prediction(only)
        case _:
            label, confidence = answer, None
    label = getattr(label, "value", label)  # A member of an Enum.
    if isinstance(label, np.ndarray | np.generic) and label.size == 1:
        label = label.item()
    if not (label is None or isinstance(label, str | Number)):
        return None
    if not (text := cell_text(label).strip()):
        return Prediction(None, None, "No prediction.")
    try:
        score = nan if confidence is None else float(confidence)
    except (TypeError, ValueError):
        return None
    if isnan(score):
        return Prediction(text, None, "Predicted.")
    # Rounded, since a sum of probabilities may pass 1 in its last digit.
    if not 0 <= round(score, 6) <= 1:
        return None
    return Prediction(text, min(abs(score), 1.0), "Predicted.")


def _is_transient(error: BaseException | None) -> bool:
    """Whether it comes from a service's passing trouble, whichever HTTP client raised it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        response = getattr(error, "response", error)
        status = getattr(response, "status_code", getattr(response, "status", None))
        if isinstance(status, int):
            return status in (408, 409, 429) or status >= 500
        if isinstance(error, ConnectionError | TimeoutError):
            return True
        error = error.__cause__ or error.__context__
    return False


def _awaited(answer: Awaitable[Any]) -> Any:
    async def wait() -> Any:
        return await answer

    with _STARTING_LOOP:
        loop = _shared_loop()
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    """One loop for all threads, because an async HTTP client works only on its first loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="wfkit-classifier", daemon=True).start()
    return loop
