"""The system that one case of an evaluation acts on, in place of the user's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from wfkit import InputError
from wfkit.recipes._office import Office
from wfkit.recipes._orders._records import Record, items_with, records_of
from wfkit.recipes._orders._system import OrderSystem
from wfkit.recipes._samples import sample_email, sample_office


class _StandInOffice(Office):
    """Reads from another system, and keeps all changes to itself."""

    source: OrderSystem

    def items(self, words: Sequence[str]) -> list[Record]:
        """Each item is copied when it is first read, since the catalogue may be large."""
        known = {item["sku"] for item in self._began["stock"]}
        for sku, item in items_with(self.source, words).items():
            if sku not in known:
                on_hand = max(0, item["on_hand"])
                row = {"sku": sku, "name": item["name"], "cents": round(item["price"] * 100)}
                self._began["stock"].append(row | {"on_hand": on_hand})
        with self.transaction() as db:
            query = "INSERT OR IGNORE INTO stock VALUES (:sku, :name, :cents, :on_hand)"
            db.executemany(query, self._began["stock"])
        return super().items(words)

    def orders_of(self, customer: str) -> Iterable[Record]:
        yield from super().orders_of(customer)
        yield from records_of(self.source, customer)

    def create_order(
        self, customer: str, reference: str | None, lines: Mapping[str, int], key: str
    ) -> str | None:
        for past in records_of(self.source, customer) if reference else ():
            is_same = str(past["reference"]).casefold() == str(reference).casefold()
            if is_same and past["status"] != "rejected":
                return None
        return super().create_order(customer, reference, lines, key)


@contextmanager
def sandbox(system: OrderSystem | None, state: Mapping[str, Any]) -> Iterator[OrderSystem]:
    """Without a system, it is the sample office."""
    with ExitStack() as stack:
        if system is None:
            copy: OrderSystem | None = sample_office(stack.enter_context(Office._empty()))
        elif (copy := stack.enter_context(system.throwaway())) is None:
            copy = stack.enter_context(_StandInOffice._empty())
            copy.source = system
        if copy is system or not isinstance(copy, OrderSystem):
            raise InputError(
                f"{type(system).__name__}.throwaway must give another OrderSystem, which an "
                f"evaluation may change, not {copy!r:.60}."
            )
        if state.get("attachment") is not None:
            copy._delivered = sample_email(state)
        if isinstance(copy, Office):
            copy._began = {name: copy.table(name) for name in ("stock", "orders", "order_lines")}
        yield copy
