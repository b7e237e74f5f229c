"""The wrappers around a model, and their order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from wfkit._errors import InputError
from wfkit._paths import cache_folder
from wfkit.models._extending import Wrapper
from wfkit.models._prices import Price, Priced, token_price
from wfkit.models._protocol import Model
from wfkit.models.cache._cached import Cached
from wfkit.models.cache._replies import ReplyCache
from wfkit.models.cache._usage import SavingsCounted
from wfkit.models.wrappers._breaker import Breaker
from wfkit.models.wrappers._daily_cap import DailyCapped
from wfkit.models.wrappers._fallback import WithFallback
from wfkit.models.wrappers._guided_actions import as_guided_actions
from wfkit.models.wrappers._json_actions import JsonActions, as_json_actions
from wfkit.models.wrappers._prompted import Prompted
from wfkit.models.wrappers._rate_limit import RateLimited
from wfkit.models.wrappers._retry import Retried
from wfkit.models.wrappers._server_notes import ServerNotes
from wfkit.models.wrappers._shorten import Shortened
from wfkit.models.wrappers._single_flight import SingleFlight
from wfkit.models.wrappers._voting import Voting


@dataclass
class WrapperOptions:
    """The options that any model takes.

    docs/guides/budget.md and docs/reference/faults.md describe them.
    """

    retries: int = 2
    breaker_failures: int = 10
    breaker_seconds: float = 30
    fallback: Model | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    daily_cap: int | Mapping[str, int] | None = None
    max_chars: int = 100_000
    price: Sequence[float] | None = None
    currency: str | None = None
    votes: int = 1
    actions: str = "native"
    reply: str = "full"
    embed: str | None = None
    """An embedding model, with which to find the nearest of `train`."""
    train: Any = None
    """Past tickets to show as examples. `wk.model` sets it for a language model."""

    def around(
        self,
        model: Model,
        cache: Path | None,
        *,
        remote: bool,
        listed_price: Callable[[], Price | None] = lambda: None,
        batched: Callable[[Model], Model] | None = None,
    ) -> Model:
        """From the inside out. A model that is not `remote` has no faults to guard against."""
        if cache and isinstance(model, Wrapper):
            # A user's wrapper may change requests and replies, so the cache goes inside it, with
            # the limits that a hit must not count against.
            limits: dict[str, Any] = {name: getattr(self, name) for name in _LIMITS}
            inside = WrapperOptions(price=self.price, currency=self.currency, **limits)
            model = model._around(inside.around(model.inner, cache, remote=False))
            outside = replace(
                self, requests_per_minute=None, tokens_per_minute=None, daily_cap=None
            )
            return outside.around(model, None, remote=remote)
        price, currency = self._price(listed_price)
        # Each retry takes its turn, but counts once against the cap and the breaker.
        if self.requests_per_minute is not None or self.tokens_per_minute is not None:
            model = RateLimited(model, self.requests_per_minute, self.tokens_per_minute)
        if remote:
            model = Retried(model, self.retries)
        if self.daily_cap is not None:
            model = DailyCapped(model, self.daily_cap, cache or cache_folder("replies"))
        if remote:
            model = Breaker(model, self.breaker_failures, self.breaker_seconds)
        # A hit is free, so it passes none of those.
        if cache:
            model = Cached(model, ReplyCache(cache))
        if remote or cache:
            model = SingleFlight(model, around_cache=bool(cache))
        if batched:
            model = batched(model)
        if price:
            model = Priced(model, price, currency)
        if cache:
            model = SavingsCounted(model, cache)
        if remote:
            model = Shortened(ServerNotes(model), self.max_chars)
        if self.actions == "json":
            model = JsonActions(model, as_json_actions)
        elif self.actions == "guided":
            model = JsonActions(model, as_guided_actions)
        elif self.actions != "native":
            raise InputError(f'actions is "native", "json" or "guided", not {self.actions!r:.40}.')
        model = self._prompted(model)
        if self.fallback:
            model = WithFallback(model, self.fallback)
        return model if self.votes == 1 else Voting(model, self.votes)

    def _prompted(self, model: Model) -> Model:
        if self.reply not in ("full", "label"):
            raise InputError(f'reply is "full" or "label", not {self.reply!r:.40}.')
        past = None
        if self.train is not None:
            from wfkit.models.classifiers._embeddings import Embeddings
            from wfkit.models.classifiers._past_tickets import in_label_order, index_tickets
            from wfkit.tickets._load import as_tickets

            embeddings = None if self.embed is None else Embeddings(self.embed)
            past, _ = index_tickets(in_label_order(as_tickets(self.train)), embeddings)
        elif self.embed is not None:
            raise InputError("embed finds a language model's examples among train. Give both.")
        label_only = self.reply == "label"
        return Prompted(model, past, label_only) if past or label_only else model

    def _price(self, listed: Callable[[], Price | None]) -> tuple[Price | None, str | None]:
        currency = self.currency
        if currency is not None:
            if not (isinstance(currency, str) and len(currency) == 3 and currency.isalpha()):
                raise InputError(
                    f'currency is a code such as "CNY" or "EUR", not {currency!r:.20}.'
                )
            currency = currency.upper()
        if self.price is not None:
            return token_price(self.price), currency
        if currency not in (None, "USD"):
            raise InputError(f"Listed prices are in USD. For {currency}, give a price as well.")
        return listed(), "USD"


OPTIONS = tuple(option.name for option in fields(WrapperOptions) if option.name != "train")
_LIMITS = ("requests_per_minute", "tokens_per_minute", "daily_cap")
REMOTE_OPTIONS = {"retries", "breaker_failures", "breaker_seconds", "max_chars"}
