"""Where the budget is enforced: `Metered` asks the `Meter` before each call, and pays after."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import inf
from statistics import fmean
from threading import Lock
from typing import NamedTuple

from wfkit._errors import BadSetUp, LimitReached, ModelUnavailable, check_number
from wfkit.models._clock import Clock
from wfkit.models._deferred import BATCH_SHARE, Deferred, Receipt, Send
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models._recording import RecordedCall
from wfkit.models._tokens import size_range

_REPEATS_IN_A_DRAW = 1_000_000


class MeterReading(NamedTuple):
    """What a meter has counted, as a worker sends it back."""

    requests_sent: int
    spent: float
    unpriced: str
    """The name of a model whose cost is unknown."""
    has_replies: bool


class Meter:
    """Counts requests and money, and says when the budget is spent. Threads may share it."""

    def __init__(self, budget: float | None) -> None:
        if budget is not None:
            check_number("budget", budget, zero=True)
        self._budget = inf if budget is None else budget
        self._lock = Lock()
        self._spent, self._unpriced = 0.0, ""
        self.requests_sent = 0
        self.calls: dict[int | None, list[RecordedCall]] = {}
        """By the ticket's row, until they go to the trace store."""
        self._batched: list[float] = []
        self.has_replies = False
        """Whether a request was ever answered, now or for the cache."""
        self.is_closed = False

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Meanwhile, a run that would send a request stops as at a spent budget."""
        self.is_closed = True
        try:
            yield
        finally:
            self.is_closed = False

    @contextmanager
    def spending_nothing(self) -> Iterator[None]:
        """Meanwhile the budget is 0, so only cached replies and free models answer."""
        budget, self._budget = self._budget, 0
        try:
            yield
        finally:
            self._budget = budget

    @property
    def spent(self) -> float | None:
        return None if self._unpriced else self._spent

    def guards(self, model: Model) -> bool:
        """Whether it may refuse one of this model's calls."""
        return self.is_closed or (self._budget < inf and not model._traits.free)

    def reading(self) -> MeterReading:
        return MeterReading(self.requests_sent, self._spent, self._unpriced, self.has_replies)

    def add(self, reading: MeterReading) -> None:
        """Take over what another meter has counted."""
        with self._lock:
            self.requests_sent += reading.requests_sent
            self._spent += reading.spent
            self._unpriced = self._unpriced or reading.unpriced
            self.has_replies |= reading.has_replies

    def refusal(self, pledged: float = 0.0) -> ModelUnavailable | None:
        """Why nothing more may be paid for, if that is so."""
        error: ModelUnavailable
        if self._unpriced and self._budget < inf:
            error = BadSetUp(
                f"The budget cannot be kept, because the cost of {self._unpriced} is unknown. Give "
                "it a price per million tokens with price=(input, output), or a --model its price "
                "with --price IN,OUT, or a wk.classifier its price_per_call."
            )
        # Rounded, so that ten calls at 0.1 do spend a budget of 1.
        elif round(self._spent + pledged, 12) >= self._budget:
            error = LimitReached("The budget is spent.")
        else:
            return None
        error._sent = 0
        return error

    def count(self, requests: int) -> None:
        with self._lock:
            self.requests_sent += requests

    def pay(self, model: str, cost: float | None) -> None:
        with self._lock:
            self._spent += cost or 0
            if cost is None:
                self._unpriced = model

    def send_wave(self, wave: Iterable[Deferred], clock: Clock) -> None:
        """Send as many of the requests as the budget is likely to buy, a batch for each model."""
        batches: dict[tuple[Send, Model], dict[str, Request]] = {}
        pledged, mean = 0.0, fmean(self._batched) if self._batched else None
        for item in wave:
            batch = batches.setdefault((item.send, item.asked), {})
            if item.key not in batch:
                cost = self._likely_cost(item, mean)
                if cost is None and self._budget < inf:
                    self.pay(item.asked.name, None)
                if cost != 0 and (refusal := self.refusal(pledged)):
                    if not any(batches.values()):
                        raise refusal
                    break
                batch[item.key] = item.request
                pledged += (cost or 0) * BATCH_SHARE
        for (send, model), batch in batches.items():
            if batch:
                send(batch, clock, Receipt(self.count, partial(self._pay_batched, model)))

    def _likely_cost(self, item: Deferred, mean: float | None) -> float | None:
        """At the high end, until a first batch has shown what requests really cost."""
        _, usual, high = size_range(item.request, item.asked._traits.longest_reply)
        cost = item.asked._cost_of(*(high if mean is None else usual), 0)
        return cost and max(cost, mean or 0)

    def _pay_batched(self, model: Model, reply: Reply) -> None:
        cost, self.has_replies = model._bill_for(reply), True
        self._batched.append(cost or 0)
        self.pay(model.name, cost and cost * BATCH_SHARE)


class Metered(BaseWrapper):
    """The outermost wrapper in an evaluation, which refuses paid calls once the budget is spent."""

    def __init__(self, inner: Model, role: str, meter: Meter, draw: int = 0) -> None:
        super().__init__(inner)
        self._role, self._meter, self._draw = role, meter, draw

    def redrawn(self, draw: int) -> "Metered":
        return Metered(self.inner, self._role, self._meter, draw)

    def complete(self, request: Request) -> Reply:
        if self._draw:
            request = replace(request, repeat=request.repeat + self._draw * _REPEATS_IN_A_DRAW)
        meter, traits = self._meter, self._traits
        request._clock.sleep(0)  # No call begins after a stop.
        if meter.is_closed and self._free_reply(request) is None:
            raise LimitReached("Nothing more may be sent.")
        calls = meter.calls.setdefault(request._ticket.row, [])
        try:
            refusal = None if traits.free else meter.refusal()
            if refusal and self._free_reply(request) is None:
                # With batches the wave ends the run, so that paid replies are all used first.
                raise Deferred("", request, _nothing) if traits.defers else refusal
            reply = self.inner.complete(request)
        except Deferred as deferred:
            deferred.asked, deferred.question = self, request
            raise
        except Exception as error:
            meter.count(getattr(error, "_sent", 1))
            calls.append(RecordedCall(self._role, request, error))
            raise
        if reply._sent:
            meter.count(reply._sent)
            meter.pay(reply.fallback or self.name, 0 if reply.cached else reply.cost)
        if is_own_reply(reply):
            meter.has_replies = True
        calls.append(RecordedCall(self._role, request, reply))
        return reply


def _nothing(*_: object) -> None:
    """Sends no batch."""


def is_own_reply(result: object) -> bool:
    """Whether the model itself answered a request. The local classifiers send none."""
    return (
        isinstance(result, Reply)
        and not result.fallback
        and bool(result.cached or result._sent or result.input_tokens)
    )
