"""The tools of the orders recipe. Their names, arguments and docstrings are part of its prompts.

Declare new tools last. In an evaluation an order's id, which the agents read, depends on how many
tools were declared before `open_order`, and so do the keys of users' recordings.
"""

import sqlite3
from collections.abc import Callable
from itertools import islice

from wfkit import InputError, Tool, tool
from wfkit.recipes._mail import storable
from wfkit.recipes._orders._records import Record, items_with, record_of, records_of
from wfkit.recipes._orders._system import OrderSystem

_LOCKED = sqlite3.OperationalError
_reads = tool(transient=_LOCKED)


def _changes(undo: Callable[..., None] | None, risky: bool = False) -> Callable[..., Tool]:
    return tool(effects=True, idempotent=True, transient=_LOCKED, undo=undo, risky=risky)


def _best(world: OrderSystem, words: list[str], most: int) -> list[Record]:
    def hits(item: Record) -> int:
        text = f"{item['sku']} {item['name']}".casefold()
        return sum(word in text for word in words)

    ranked = sorted(items_with(world, words).values(), key=hits, reverse=True)
    return [_listed(item) for item in ranked[:most] if hits(item)]


def _listed(item: Record) -> Record:
    return {name: item[name] for name in ("sku", "name", "price")}


@_reads
def search_catalogue(words: str, *, world: OrderSystem) -> list[Record]:
    """Find the items whose SKU or name has the most of these words."""
    return _best(world, words.casefold().split()[:20], most=5)


@_reads
def prices(skus: list[str], *, world: OrderSystem) -> dict[str, int]:
    """In cents, for those that the catalogue has."""
    items = items_with(world, skus)
    return {sku: round(items[sku]["price"] * 100) for sku in skus if sku in items}


@_reads
def read_order(order: str, *, world: OrderSystem) -> Record:
    """The order as it stands."""
    return record_of(world, order)


@_reads
def past_orders(customer: str, order: str, *, world: OrderSystem) -> list[Record]:
    """This customer's ten latest other orders."""
    return list(islice((past for past in records_of(world, customer) if past["id"] != order), 10))


def _discard(order: str | None, *, world: OrderSystem) -> None:
    if order is not None:
        world.delete_order(order)


@_changes(_discard)
def open_order(
    customer: str,
    reference: str | None,
    lines: dict[str, int],
    idempotency_key: str,
    *,
    world: OrderSystem,
) -> str | None:
    """The id of a new draft at the catalogue's prices. None if the order is already on file."""
    order = world.create_order(customer, reference, lines, idempotency_key)
    return None if order is None else str(order)


@_reads
def check_stock(order: str, *, world: OrderSystem) -> list[Record]:
    """For each line of the order, how many are wanted, on hand and reserved."""
    lines = record_of(world, order)["lines"]
    items = items_with(world, [line["sku"] for line in lines])
    return [
        {
            "sku": line["sku"],
            "name": item["name"],
            "quantity": line["quantity"],
            "on_hand": item["on_hand"],
            "reserved": line["reserved"],
        }
        for line in lines
        if (item := items.get(line["sku"]))
    ]


def _line(world: OrderSystem, order: str, sku: str) -> Record:
    lines: list[Record] = record_of(world, order)["lines"]
    for line in lines:
        if line["sku"] == sku:
            return line
    raise InputError(f"The order has no line for {sku!r:.40}.")


def _put_back(reservation: Record, *, world: OrderSystem) -> None:
    world.release(reservation["order"], reservation["sku"])


@_changes(_put_back)
def reserve_stock(order: str, sku: str, *, world: OrderSystem) -> Record:
    """Set aside one line of the order, or as much of it as is on hand."""
    if _line(world, order, sku)["reserved"] is None:
        world.reserve(order, sku)
    line = _line(world, order, sku)
    reserved = line["reserved"] or 0
    return {"order": order, "sku": sku, "reserved": reserved, "short": line["quantity"] - reserved}


def _set_status(world: OrderSystem, record: Record, status: str, note: str) -> Record:
    """Nothing is read afterwards, since a call that failed there would not be undone."""
    note = storable(note)
    world.set_status(record["id"], status, note)
    return record | {"status": status, "note": note}


def _place(world: OrderSystem, order: str, note: str, most: float, refusal: str) -> Record:
    record = record_of(world, order)
    # At list prices, so that no discount brings an order under the limit.
    if not record["total"] <= most:
        raise InputError(f"The order is for {record['total']:,.2f}. {refusal}")
    is_short = any(line["reserved"] != line["quantity"] for line in record["lines"])
    return _set_status(world, record, "backordered" if is_short else "placed", note)


def _withdraw(record: Record, *, world: OrderSystem) -> None:
    world.set_status(record["id"], "draft", None)


@_changes(_withdraw)
def place_order(order: str, limit: float, note: str, *, world: OrderSystem) -> Record:
    """Place an order that is within the limit, with a note of one sentence for the record."""
    return _place(world, order, note, limit, "That is over the limit: use place_large_order.")


@_changes(_withdraw, risky=True)
def place_large_order(
    customer: str, total: float, note: str, order: str, *, world: OrderSystem
) -> Record:
    """Ask a person to approve the order, and place it if they do. The note is your advice."""
    return _place(world, order, note, total, "That is more than was approved.")


@_changes(None)
def reject_order(order: str, reason: str, *, world: OrderSystem) -> Record:
    """Release the stock, and keep the order on file as rejected."""
    for line in record_of(world, order)["lines"]:
        world.release(order, line["sku"])
    return _set_status(world, record_of(world, order), "rejected", reason)


# A second copy of this notice does no harm, so unlike other mail it is retried.
@tool(effects=True, idempotent=True, timeout=120)
def notify_purchasing(to: str, record: Record, idempotency_key: str, *, world: OrderSystem) -> None:
    """Tell purchasing what an order is short of."""
    short = [
        f"{line['quantity'] - (line['reserved'] or 0)} x {line['sku']}"
        for line in record["lines"]
        if line["reserved"] != line["quantity"]
    ]
    body = "\n".join([f"Order {record['id']} of {record['customer']} is short of:", "", *short])
    world.send(to, f"Short stock for order {record['id']}", body, idempotency_key)


@_reads
def items_by_words(words: list[str], *, world: OrderSystem) -> list[Record]:
    """The 20 items that hold the most of these casefolded words."""
    return _best(world, words[:20], most=20)


@_reads
def items_by_sku(skus: list[str], *, world: OrderSystem) -> list[Record]:
    """The items with these SKUs, in any case."""
    wanted = {sku.casefold() for sku in skus}
    items = items_with(world, skus)
    return [_listed(item) for sku, item in items.items() if sku.casefold() in wanted]
