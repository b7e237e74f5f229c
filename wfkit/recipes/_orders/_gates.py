"""The decisions that code cannot check. Each needs the confidence of the parameter `threshold`."""

from collections.abc import Mapping, Sequence

from wfkit import Context
from wfkit.recipes._orders._evidence import possible_quantities
from wfkit.recipes._orders._records import Record
from wfkit.recipes._orders._tools import items_by_sku

MAY_BE_NO_ORDER = "It may not be an order."
_SORT = """\
We sell goods. Decide what this email from a customer is. Give a reason of two words.

Hi, see the file. PO 7730, TX-40 x 15
{"label": "order", "confidence": 0.95, "reason": "lists goods"}
What would 20 x TX-40 cost?
{"label": "question", "confidence": 0.9, "reason": "asks price"}
订购单 552，门垫 3 块
{"label": "order", "confidence": 0.9, "reason": "lists goods"}"""
# A small model takes a label such as "other" for any email that is a little unusual.
_KINDS = {
    "order": "it lists goods to buy",
    "question": "it asks for a price or for information",
    "cancellation": "it cancels or changes an earlier order",
    "complaint": "it reports a fault or returns goods",
}
_CHOOSE = "A customer orders this. Choose the item of our catalogue that they mean."
_NO_ITEM = {"none of these": "or it is unclear which"}
_COMPARE = "Compare the customer's email with the order that we entered for it."
_VERDICTS = {
    "same": "the items and the quantities are those of the email",
    "different": "an item or a quantity is wrong or missing",
}


def is_order(ctx: Context) -> bool:
    return _decided(ctx, ctx.state["text"], _KINDS, _SORT) == "order"


def chosen_item(ctx: Context, written: str, items: Sequence[Record]) -> Record | None:
    labels = {item["sku"]: item["name"] for item in items} | _NO_ITEM
    sku = _decided(ctx, written, labels, _CHOOSE)
    return next((item for item in items if item["sku"] == sku), None)


def doubt_about(ctx: Context, lines: Mapping[str, int]) -> str | None:
    """Why a person must see the lines of an email that states no total to check them by.

    The model is asked only if the rows with their SKUs leave the quantities open.
    """
    text, is_certain = ctx.state["text"], True
    items = [item for item in ctx.call(items_by_sku, skus=list(lines)) if item["sku"] in lines]
    for item in items:
        sku = item["sku"]
        possible = possible_quantities(text, sku, item["price"])
        if possible and lines[sku] not in possible:
            return f"The email does not seem to order {lines[sku]} x {sku}, as was read."
        is_certain = is_certain and len(possible) == 1
    if is_certain:
        return None
    entered = "; ".join(f"{lines[item['sku']]} x {item['name']} ({item['sku']})" for item in items)
    both = f"Email:\n{text}\n\nEntered: {entered}"
    is_same = _decided(ctx, both, _VERDICTS, _COMPARE) == "same"
    return None if is_same else f"It may have been misread, as {entered}."


def _decided(ctx: Context, text: str, labels: Mapping[str, str], instructions: str) -> str | None:
    """The label, if the model is sure enough of it."""
    guess = ctx.classify(text, labels, instructions=instructions, role="parser")
    return guess.label if ctx.passes(guess.confidence, label=guess.label) else None
