"""The steps of `prompts="guided"`, in which a model reads the email and code does the rest."""

from collections import defaultdict
from typing import Annotated

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from wfkit import Context, Rejected
from wfkit.recipes._orders import _tools as tools
from wfkit.recipes._orders._evidence import bare_reference, possible_quantities, stated_totals
from wfkit.recipes._orders._gates import MAY_BE_NO_ORDER, doubt_about, is_order
from wfkit.recipes._orders._matching import item_for, named_items
from wfkit.recipes._orders._steps import (
    NO_ORDER,
    after_placing,
    open_draft,
    other_total,
    read_total,
    to_person,
)
from wfkit.recipes._orders._words import folded

_READ = """\
Copy the purchase order from this email. "reference" is the customer's number for the order. \
"lines" has each line that is ordered, from the first to the last: "item" is its code, or its name \
if it has no code. "total" is the total before tax and shipping. Give null for what the email does \
not state.

Example: Our ref. 7730/B
TX-40 Hinge 15 at 2.10
GL-2 Glue 1 at 6.00
Total 37.50
{"reference": "7730/B", "lines": [{"item": "TX-40", "quantity": 15}, \
{"item": "GL-2", "quantity": 1}], "total": 37.5}

Example: Please send three door mats.
{"reference": null, "lines": [{"item": "door mats", "quantity": 3}], "total": null}"""


class _WrittenLine(BaseModel):
    """A line as the customer wrote it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    item: str = Field(validation_alias=AliasChoices("item", "sku"))
    quantity: int = Field(gt=0, le=1_000_000)


class _WrittenOrder(BaseModel):
    """An order as the customer wrote it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    reference: str | None
    lines: Annotated[list[_WrittenLine], Field(max_length=50)]
    total: float | None = Field(allow_inf_nan=False)


def parse(ctx: Context) -> str:
    text = ctx.state["text"]
    if not is_order(ctx):
        return to_person(ctx, MAY_BE_NO_ORDER)

    def has_reference(order: _WrittenOrder) -> str | None:
        is_copied = folded(bare_reference(order.reference) or "") in folded(text)
        return None if is_copied else "Copy the reference exactly from the email, or give null."

    # Other faults go to a person, since asking again would press the model to hide them.
    read = ctx.extract(
        text, _WrittenOrder, instructions=_READ, role="parser", rules=[has_reference]
    )
    if not (read and read.value.lines):
        return to_person(ctx, f"It could not be read. {read.problem}" if read.problem else NO_ORDER)
    order: _WrittenOrder = read.value
    named, prices = named_items(ctx, text), dict[str, float]()
    counts = defaultdict[str, list[int]](list)
    for line in order.lines:
        if (item := item_for(ctx, line.item, named)) is None:
            return to_person(ctx, f"No one item of the catalogue is clearly {line.item!r:.60}.")
        counts[item["sku"]].append(line.quantity)
        prices[item["sku"]] = item["price"]
    lines = {
        sku: _quantity(counts[sku], possible_quantities(text, sku, prices[sku])) for sku in counts
    }
    if left_out := [sku for sku in named if sku not in lines]:
        return to_person(ctx, f"It also names {left_out[0]}, which was not read as ordered.")
    stated = stated_totals(text, order.total, [*lines.values(), *prices.values()])
    total = sum(prices[sku] * quantity for sku, quantity in lines.items())
    if problem := other_total(stated, total) if stated else doubt_about(ctx, lines):
        return to_person(ctx, problem)
    return open_draft(ctx, bare_reference(order.reference), lines)


def _quantity(counts: list[int], possible: set[float]) -> int:
    """The sum of an item's lines. One that the model repeated counts once, if the email agrees."""
    once = sum(set(counts))
    return once if possible == {once} else sum(counts)


def reserve(ctx: Context) -> None:
    order = ctx.state["order"]
    for line in ctx.call(tools.read_order, order=order)["lines"]:
        ctx.call(tools.reserve_stock, order=order, sku=line["sku"])


def approve(ctx: Context) -> str:
    state, total = ctx.state, read_total(ctx)
    order, limit = state["order"], state["limit"]
    if total <= limit:
        note = "Within the limit."
        state["record"] = ctx.call(tools.place_order, order=order, limit=limit, note=note)
        return after_placing(ctx)
    lines = ctx.call(tools.read_order, order=order)["lines"]
    listed = ", ".join(f"{line['quantity']} x {line['sku']}" for line in lines)
    note = f"Over the limit of {limit:,.2f}: {listed}."
    try:
        state["record"] = ctx.call(
            tools.place_large_order, customer=state["customer"], total=total, note=note, order=order
        )
    except Rejected as error:
        state["reason"] = f"A person said no. {error.reason}".strip()
        return "reject"
    return after_placing(ctx)
