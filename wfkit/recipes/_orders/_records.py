"""Reading from an order system. What it returns is checked, and made plain values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wfkit import InputError
from wfkit.recipes._mail import storable
from wfkit.recipes._orders._system import OrderSystem

Record = dict[str, Any]


class _SystemRecord(BaseModel):
    """Ids may be numbers, and prices decimals. A total of NaN would be over no limit."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _CatalogueItem(_SystemRecord):
    """An item of the catalogue."""

    sku: str
    name: str
    price: float = Field(ge=0)
    on_hand: int


class _OrderLine(_SystemRecord):
    """A line of an order."""

    sku: str
    quantity: int
    reserved: int | None


class _OrderRecord(_SystemRecord):
    """An order. Agents read its fields in this sequence, which is thus part of their prompts."""

    id: str
    customer: str
    reference: str | None
    status: str
    note: str | None = None
    total: float = Field(ge=0)
    discount: float = 0.0
    lines: list[_OrderLine]


def items_with(system: OrderSystem, words: Sequence[str]) -> dict[str, Record]:
    """By SKU, and sorted by it. It may hold items that have none of the words."""
    words = [storable(word) for word in words if word]
    items = _checked(_CatalogueItem, system.items(words) if words else (), system, "items")
    return {item["sku"]: item for item in sorted(items, key=lambda item: item["sku"])}


def record_of(system: OrderSystem, order: str) -> Record:
    return next(_checked(_OrderRecord, [system.order(order)], system, "order"))


def records_of(system: OrderSystem, customer: str) -> Iterator[Record]:
    return _checked(_OrderRecord, system.orders_of(customer), system, "orders_of")


def _checked(
    shape: type[BaseModel], rows: Iterable[Mapping[str, Any]], system: OrderSystem, method: str
) -> Iterator[Record]:
    for row in rows:
        try:
            yield shape.model_validate(row).model_dump()
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "it"
            raise InputError(
                f"{type(system).__name__}.{method} gave {row!r:.100}, but {place} is wrong: "
                f"{fault['msg']}."
            ) from None
