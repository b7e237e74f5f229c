"""A second model for the requests that the first one fails."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

from wfkit._errors import LimitReached, ModelError, ModelUnavailable
from wfkit.models._prices import one_currency
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

if TYPE_CHECKING:
    import pandas as pd


class WithFallback(BaseWrapper):
    """Asks a second model when the first one fails.

    It sits outside the cache, so the fallback's answer is never kept as the model's own.
    """

    def __init__(self, inner: Model, fallback: Model) -> None:
        self._fallback = fallback
        super().__init__(inner)

    def _wrap(self, inner: Model) -> None:
        super()._wrap(inner)
        other = self._fallback
        self.simulated = inner.simulated or other.simulated
        self._traits = self._traits._replace(
            falls_back=True,
            cross_fitted=inner._traits.cross_fitted or other._traits.cross_fitted,
            free=inner._traits.free and other._traits.free,
            currency=one_currency([inner, other]),
        )

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        return WithFallback(self.inner._for_tickets(tickets), self._fallback._for_tickets(tickets))

    def _cache_scope(self) -> str | None:
        scopes = self.inner._cache_scope(), self._fallback._cache_scope()
        return repr(scopes) if any(scopes) else None

    def complete(self, request: Request) -> Reply:
        try:
            return self.inner.complete(request)
        except LimitReached:
            raise
        except ModelError as error:
            failure = copy(error)
        other = self._fallback
        # Keyword rules may label a ticket. They may not check a reply or propose a refund.
        if not other.can_write and (request._choice is None or request._origin.needs_writer):
            failure._to_person = True
            raise failure
        try:
            reply = other.complete(request)
        except ModelError as second:
            raise _both(failure, second) from None
        sent = failure._sent + reply._sent
        return replace(reply, fallback=other.name, _sent=sent, _failure=failure)


def _both(first: ModelError, second: ModelError) -> ModelError:
    """One error for the two, of the graver kind."""
    error = copy(second if isinstance(second, ModelUnavailable) else first)
    error.args = (f"{first} The fallback failed too. {second}",)
    error._sent = first._sent + second._sent
    return error
