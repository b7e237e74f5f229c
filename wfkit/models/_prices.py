"""What a reply costs: by the user's price, by the genai-prices table, or unknown."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from math import inf

from wfkit._errors import InputError
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request, Served


class Price(ABC):
    """From tokens to money."""

    note = ""
    """What a reader of costs should know about it."""

    @abstractmethod
    def __call__(
        self, input_tokens: int, output_tokens: int, cached: int, served: Served | None = None
    ) -> float:
        """`cached` is the part of the input tokens that was read from the prompt cache."""


def _cache_writes(served: Served | None, uncached: int) -> int:
    return min(served["cache_write_tokens"], uncached) if served else 0


@dataclass(frozen=True)
class _PerMillion(Price):
    """A `Price` from the rates per million tokens."""

    input: float
    output: float
    cached: float
    written: float = field(repr=False)  # The repr is in a mock's cache keys.

    def __call__(
        self, input_tokens: int, output_tokens: int, cached: int, served: Served | None = None
    ) -> float:
        written = _cache_writes(served, input_tokens - cached)
        fresh = (input_tokens - cached - written) * self.input + written * self.written
        return (fresh + cached * self.cached + output_tokens * self.output) / 1e6


def token_price(price: Sequence[float]) -> Price:
    """From rates per million tokens: input, output, and optionally cache reads and cache writes."""
    rates = list(price) if isinstance(price, list | tuple) else []
    if len(rates) not in (2, 3, 4) or not all(
        isinstance(rate, int | float) and 0 <= rate < inf for rate in rates
    ):
        raise InputError(
            f"A price is [input, output] per million tokens, such as [0.15, 0.6], not {price!r}."
        )
    read, written = (*rates[2:], rates[0], rates[0])[:2]
    return _PerMillion(rates[0], rates[1], read, written)


class _Listed(Price):
    """A `Price` from the table of genai-prices."""

    def __init__(self, name: str, url: str | None) -> None:
        self._name, self._url, self._built_at = name, url, time.time()
        if url is None:
            self.note = (
                f"The cost of {name} is the list price of a hosted model of that name, which this "
                "server may not charge. Give its own with price=(input, output) or --price IN,OUT: "
                "0,0 for a local server."
            )

    def __call__(
        self, input_tokens: int, output_tokens: int, cached: int, served: Served | None = None
    ) -> float:
        minute = int(served["time"] if served else self._built_at) // 60
        tier = served["service_tier"] if served else ""
        written = _cache_writes(served, input_tokens - cached)
        return _looked_up(
            self._name, self._url, minute, tier, input_tokens, output_tokens, cached, written
        )


def listed_price(name: str, base_url: str) -> Price | None:
    """The price that genai-prices ships for this provider's model, else for its name alone."""
    for url in (base_url, None):
        price = _Listed(name, url)
        with suppress(LookupError):
            price(1, 1, 0)
            return price
    return None


@lru_cache(maxsize=2**16)
def _looked_up(
    name: str,
    url: str | None,
    minute: int,
    tier: str,
    inputs: int,
    outputs: int,
    cached: int,
    written: int,
) -> float:
    """A look-up takes longer than a whole run, and an estimate makes the same ones very often."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=inputs,
        output_tokens=outputs,
        cache_read_tokens=cached,
        cache_write_tokens=written,
    )
    found = calc_price(
        usage,
        name,
        provider_api_url=url,
        genai_request_timestamp=datetime.fromtimestamp(60 * minute, UTC),
        price_context={"service_tier": tier} if tier else None,
    )
    return float(found.total_price)


class Priced(BaseWrapper):
    """Puts a cost on each reply. It sits outside the cache, so a new price needs no new call."""

    def __init__(self, inner: Model, price: Price, currency: str | None) -> None:
        self._price = price
        super().__init__(inner, currency=currency, free=price(1, 1, 0) == 0)

    def _wrap(self, inner: Model) -> None:
        super()._wrap(inner)
        if self._price.note:
            self._notes = (*self._notes, self._price.note)

    def complete(self, request: Request) -> Reply:
        reply = self.inner.complete(request)
        return replace(reply, cost=self._bill_for(reply))

    def _bill_for(self, reply: Reply) -> float | None:
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        cached = min(reply.cached_tokens, reply.input_tokens)
        return self._price(reply.input_tokens, reply.output_tokens, cached, reply._served)

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price(input_tokens, output_tokens, min(cached_tokens, input_tokens))


def one_currency(models: Iterable[Model]) -> str | None:
    """The currency of these models' prices, if any names one. Their costs will be added up."""
    named = {model._traits.currency: model.name for model in models if model._traits.currency}
    if len(named) > 1:
        found = " and ".join(f"{name} in {currency}" for currency, name in named.items())
        raise InputError(f"Costs cannot be added: {found}. Give each a price in one currency.")
    return next(iter(named), None)
