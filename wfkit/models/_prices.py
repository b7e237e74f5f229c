"""What a reply costs: by the user's price, by the genai-prices table, or unknown."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from math import inf

from wfkit._errors import InputError
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

Price = Callable[[int, int, int], float]
"""From input, output and cached input tokens to money."""


@dataclass(frozen=True)
class _PerMillion:
    """A `Price` from the rates per million tokens."""

    input: float
    output: float
    cached: float

    def __call__(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        fresh = (input_tokens - cached_tokens) * self.input
        return (fresh + cached_tokens * self.cached + output_tokens * self.output) / 1e6


def token_price(price: Sequence[float]) -> Price:
    """A price from `(input, output)` or `(input, output, cached input)` per million tokens."""
    rates = list(price) if isinstance(price, list | tuple) else []
    if len(rates) not in (2, 3) or not all(
        isinstance(rate, int | float) and 0 <= rate < inf for rate in rates
    ):
        raise InputError(
            f"A price is [input, output] per million tokens, such as [0.15, 0.6], not {price!r}."
        )
    return _PerMillion(rates[0], rates[1], rates[2] if len(rates) == 3 else rates[0])


def listed_price(name: str, base_url: str) -> Price | None:
    """The price that genai-prices ships for this provider's model, else for its name alone."""
    # Some prices change with the hour. One moment for all replies keeps tickets comparable.
    moment = datetime.now(UTC)
    for url in (base_url, None):
        price = partial(_listed, name, url, moment)
        with suppress(LookupError):
            price(1, 1, 0)
            return price
    return None


@lru_cache(maxsize=2**16)
def _listed(
    name: str, url: str | None, moment: datetime, inputs: int, outputs: int, cached: int
) -> float:
    """A look-up takes longer than a whole run, and an estimate makes the same ones very often."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=inputs, output_tokens=outputs, cache_read_tokens=cached)
    found = calc_price(usage, name, provider_api_url=url, genai_request_timestamp=moment)
    return float(found.total_price)


class Priced(BaseWrapper):
    """Puts a cost on each reply. It sits outside the cache, so a new price needs no new call."""

    def __init__(self, inner: Model, price: Price, currency: str | None) -> None:
        super().__init__(inner, currency=currency, free=price(1, 1, 0) == 0)
        self._price = price

    def complete(self, request: Request) -> Reply:
        reply = self.inner.complete(request)
        if reply.input_tokens is None or reply.output_tokens is None:
            return replace(reply, cost=None)
        cost = self._cost_of(reply.input_tokens, reply.output_tokens, reply.cached_tokens)
        return replace(reply, cost=cost)

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price(input_tokens, output_tokens, min(cached_tokens, input_tokens))


def one_currency(models: Iterable[Model]) -> str | None:
    """The currency of these models' prices, if any names one. Their costs will be added up."""
    named = {model._traits.currency: model.name for model in models if model._traits.currency}
    if len(named) > 1:
        found = " and ".join(f"{name} in {currency}" for currency, name in named.items())
        raise InputError(f"Costs cannot be added: {found}. Give each a price in one currency.")
    return next(iter(named), None)
