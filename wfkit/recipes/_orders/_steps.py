"""The steps of the orders recipe that need no model, whatever the prompts."""

from collections.abc import Mapping, Sequence

from wfkit import END, Context, InputError
from wfkit.recipes._mail import storable
from wfkit.recipes._orders import _tools as tools
from wfkit.recipes._orders._email import open_email, too_long

NO_ORDER = "It holds no order for items in the catalogue."


def receive(ctx: Context) -> str:
    state = ctx.state
    state["record"] = None
    mail = ctx.call(open_email, email=state.get("email")) or state
    if "text" not in mail and "problem" not in mail:
        raise InputError('The state needs "email", an .eml file, or else "text" and "sender".')
    text, sender = storable(str(mail.get("text") or "")), storable(str(mail.get("sender") or ""))
    if problem := (mail is not state and mail.get("problem")) or too_long(text):
        return to_person(ctx, problem)
    state.update(text=text, customer=sender.strip().lower())
    if "@" not in sender or not text.strip():
        return to_person(ctx, "The email has no sender, or no text.")
    return "parse"


def other_total(stated: Sequence[float], total: float) -> str | None:
    """Of the totals that an email states, such as with tax and without, one must be the lines'."""
    if any(abs(amount - round(total, 2)) < 0.005 for amount in stated):
        return None
    return f"It states {stated[0]:,.2f}, but its lines come to {total:,.2f}."


def open_draft(ctx: Context, reference: str | None, lines: Mapping[str, int]) -> str:
    ctx.state["order"] = ctx.call(
        tools.open_order, customer=ctx.state["customer"], reference=reference or None, lines=lines
    )
    return "reserve" if ctx.state["order"] else to_person(ctx, "This order is already on file.")


def read_total(ctx: Context) -> float:
    """It also puts the total and the limit in the state."""
    total: float = ctx.call(tools.read_order, order=ctx.state["order"])["total"]
    ctx.state.update(total=total, limit=ctx.params["limit"])
    return total


def after_placing(ctx: Context) -> str:
    return "notify" if ctx.state["record"]["status"] == "backordered" else END


def reject(ctx: Context) -> None:
    state = ctx.state
    state["record"] = ctx.call(tools.reject_order, order=state["order"], reason=state["reason"])


def refer(ctx: Context) -> None:
    ctx.ask_human(f"{ctx.state['reason']} Please take this email over.", ["done"])


def to_person(ctx: Context, reason: str) -> str:
    ctx.state["reason"] = reason
    return "refer"
