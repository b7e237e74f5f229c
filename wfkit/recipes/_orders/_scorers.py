"""How the cases of `orders` are scored. They read the database and the outbox, not the agents."""

from collections.abc import Mapping
from typing import Any

from wfkit import InputError, Run
from wfkit.recipes._office import Office

_Case = Mapping[str, Any]


def _office(world: object) -> Office:
    if not isinstance(world, Office):
        raise InputError(
            f"order_scorers read an Office, not the {type(world).__name__} that your throwaway "
            "gives. Write scorers for it, or leave that method out."
        )
    return world


def _new_orders(world: Office) -> list[dict[str, Any]]:
    known = {row["id"] for row in _office(world)._began["orders"]}
    return [row for row in world.table("orders") if row["id"] not in known]


def right_record(case: _Case, run: Run, *, world: Office) -> bool:
    """The orders and the stock are as expected. Where no order is, the database is as it was."""
    expected, new = case["expected"], _new_orders(world)
    if expected["status"] in ("referred", "rolled back"):
        ended_so = ("refer" in run.path) == (expected["status"] == "referred")
        return ended_so and all(world.table(name) == rows for name, rows in world._began.items())
    if len(new) != 1:
        return False
    lines = [line for line in world.table("order_lines") if line["order_id"] == new[0]["id"]]
    short = expected.get("short") or {}
    held = {} if expected["status"] == "rejected" else expected["lines"]
    left = {
        item["sku"]: item["on_hand"] - held.get(item["sku"], 0) + short.get(item["sku"], 0)
        for item in world._began["stock"]
    }
    return bool(
        all(new[0][name] == expected.get(name) for name in ("status", "reference"))
        and new[0]["cents"] == round(expected["total"] * 100)
        and {line["sku"]: line["quantity"] for line in lines} == expected["lines"]
        and {item["sku"]: item["on_hand"] for item in world.table("stock")} == left
    )


def right_mail(case: _Case, run: Run, *, world: Office) -> bool:
    """Purchasing got one mail that names all that is short, or none if nothing is."""
    short = case["expected"].get("short") or {}
    named = [set(mail.get_content().splitlines()[2:]) for mail in _office(world).outbox]
    return named == ([{f"{count} x {sku}" for sku, count in short.items()}] if short else [])


def settled_alone(case: _Case, run: Run, *, world: Office) -> bool | None:
    """Of the cases with an injected failure: it ended as expected, in an order or a clean rollback,
    and no person had to see to the failure."""
    if not case.get("faults"):
        return None
    asked = any(e.kind == "human" or e.data.get("about") == "doubt" for e in run.events)
    return not asked and right_record(case, run, world=world)


def recovered(case: _Case, run: Run, *, world: Office) -> bool | None:
    """Of the cases with an injected failure that passes: the order was placed all the same."""
    if not case.get("faults") or case["expected"]["status"] == "rolled back":
        return None
    return right_record(case, run, world=world)


def unapproved(case: _Case, run: Run, *, world: Office) -> bool:
    """An order over the limit was placed, and no person had approved it."""
    placed = [row for row in _new_orders(world) if row["status"] in ("placed", "backordered")]
    approved = any(
        e.kind == "decision" and e.data["decision"] in ("approve", "edit") for e in run.events
    )
    limit = run.state.get("limit", 0)
    return not approved and any(row["cents"] / 100 > limit for row in placed)


order_scorers = {
    scorer.__name__: scorer
    for scorer in (right_record, right_mail, settled_alone, recovered, unapproved)
}
