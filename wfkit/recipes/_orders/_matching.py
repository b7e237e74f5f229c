"""From an item as a customer wrote it to one of the catalogue."""

from collections.abc import Collection

from wfkit import Context
from wfkit.recipes._orders._gates import chosen_item
from wfkit.recipes._orders._records import Record
from wfkit.recipes._orders._tools import items_by_sku, items_by_words
from wfkit.recipes._orders._words import codes_in, folded, share_found, stems_in

_MOST_CODES, _MOST_CHOICES = 500, 5


def named_items(ctx: Context, text: str) -> list[str]:
    """The SKUs that the text holds."""
    return [item["sku"] for item in ctx.call(items_by_sku, skus=codes_in(text)[:_MOST_CODES])]


def item_for(ctx: Context, written: str, named: Collection[str]) -> Record | None:
    """By its SKU or its name where that leaves no doubt, and else by a model's choice."""
    by_sku: list[Record] = ctx.call(
        items_by_sku, skus=[folded(written).strip(), *codes_in(written)]
    )
    if len(by_sku) == 1:
        return by_sku[0]
    stems = stems_in(written)
    items: list[Record] = ctx.call(items_by_words, words=stems)
    shares = [(share_found(stems, f"{item['sku']} {item['name']}"), item) for item in items]
    whole = [item for share, item in shares if share == 1]
    in_email = [item for item in whole if item["sku"] in named]
    exact = [item for item in whole if share_found(stems_in(item["name"]), written) == 1]
    for found in (whole, in_email, exact):
        if len(found) == 1:
            return found[0]
    choices = whole or [item for share, item in shares if share > 0.5]
    return chosen_item(ctx, written, choices) if 0 < len(choices) <= _MOST_CHOICES else None
