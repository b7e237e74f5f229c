"""What the orders recipe needs of a stock and order system."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any


class OrderSystem(ABC):
    """Subclass this to run `orders` on your own stock and orders. `Office` is one such system.

    `items`, `order` and `orders_of` must only read: an evaluation calls them too. Every other
    method must be safe to repeat, since it is tried again after a `ConnectionError`, a
    `TimeoutError` or a crash. Each call has a thread of its own, and 30 seconds.

    A run that fails takes back its changes, the latest first: it sets the status to "draft",
    releases each line and deletes the order.
    """

    _delivered: bytes | None = None
    """The email of the case that a throwaway system was made for."""

    @abstractmethod
    def items(self, words: Sequence[str]) -> Iterable[Mapping[str, Any]]:
        """The items whose SKU or name holds any of the words, in any case. More do no harm.

        Each has `sku`, `name`, `price` and `on_hand`, which leaves out what is reserved.
        """

    @abstractmethod
    def order(self, order: str) -> Mapping[str, Any]:
        """The order with this id, as it stands.

        It has `id`, `customer`, `reference`, `status`, `total` at list prices, and `lines`. A line
        has `sku`, `quantity` and `reserved`, which is None until `reserve` and after `release`.
        `note` and `discount` are optional.
        """

    def orders_of(self, customer: str) -> Iterable[Mapping[str, Any]]:
        """The customer's orders, as `order` gives them, the latest first. By default none."""
        return ()

    @abstractmethod
    def create_order(
        self, customer: str, reference: str | None, lines: Mapping[str, int], key: str
    ) -> str | None:
        """Open an order with the status "draft", and return its id. `lines` is by SKU.

        A repeat has the same `key`, and must return the same id. Otherwise return None if the
        customer has an order with this reference that was not rejected.
        """

    @abstractmethod
    def delete_order(self, order: str) -> None:
        """Remove or cancel a draft with what it holds, if it is there, and free its reference."""

    @abstractmethod
    def reserve(self, order: str, sku: str) -> None:
        """Set aside a line's quantity, or as much as is on hand, unless that has been done."""

    @abstractmethod
    def release(self, order: str, sku: str) -> None:
        """Put back what is reserved for a line, if anything is."""

    @abstractmethod
    def set_status(self, order: str, status: str, note: str | None) -> None:
        """Set it to "placed", "backordered" or "rejected", or back to "draft"."""

    @abstractmethod
    def send(self, to: str, subject: str, body: str, key: str | None = None) -> None:
        """Tell purchasing of short stock. A repeat has the same `key`."""

    def throwaway(self) -> AbstractContextManager["OrderSystem | None"]:
        """A copy that one case of an evaluation may change, if you have one.

        By default the case gets a temporary `Office`, which reads your items and orders.
        """
        return nullcontext()
