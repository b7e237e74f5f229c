"""The nodes of `intake.yaml`, which a copy of that file can name too."""

import json
import sqlite3
from collections.abc import Collection
from typing import Any

from wfkit import Context, InputError, tool
from wfkit.recipes._intake._corrections import corrected
from wfkit.recipes._intake._fields import extract_fields, fields_pass
from wfkit.recipes._intake._kinds import Kinds
from wfkit.recipes._intake._rules import folded
from wfkit.recipes._intake._sample_kinds import OTHER_KIND, SAMPLE_KINDS
from wfkit.recipes._mail import storable
from wfkit.recipes._office import Office

__all__ = [
    *("classify", "confirm", "extract", "file", "gated_classify", "gated_confirm"),
    *("office", "prioritise", "register", "sandbox", "send_back"),
]

_GUIDED = "Name the kind of the message."

office = Office()
sandbox = office.throwaway
_writes = tool(effects=True, idempotent=True, transient=sqlite3.OperationalError)


# It has no undo, so that a run that fails loses no message.
@_writes
def add_ticket(
    received: str, sender: str | None, text: str, idempotency_key: str, *, world: Office
) -> str:
    row = idempotency_key[:16], received, sender, text
    with world.transaction() as db:
        db.execute(
            "INSERT OR IGNORE INTO tickets VALUES (?, ?, ?, ?, 'registered', NULL, NULL, NULL)", row
        )
    return row[0]


@_writes
def update_ticket(
    ticket: str, status: str, kind: str, priority: str, fields: Any, *, world: Office
) -> None:
    stored = None if fields is None else storable(json.dumps(fields, ensure_ascii=False))
    with world.transaction() as db:
        db.execute(
            "UPDATE tickets SET status = ?, kind = ?, priority = ?, fields = ? WHERE id = ?",
            [status, kind, priority, stored, ticket],
        )


def register(ctx: Context) -> None:
    """Store the message before anything can go wrong."""
    text, sender = ctx.state.get("text"), ctx.state.get("sender")
    if not (isinstance(text, str) and text.strip()):
        raise InputError('The state needs the message as "text".')
    ticket = ctx.call(
        add_ticket,
        received=ctx.now().isoformat(timespec="seconds"),
        sender=None if sender is None else storable(str(sender)),
        text=storable(text),
    )
    ctx.state.update(ticket=ticket, returns=0, notes=[])


def _passes(ctx: Context) -> bool | None:
    """Whether the model is sure enough of the kind, or None if the workflow has no threshold."""
    # The gate is tried first, because reading the parameter would tie a sweep's run to one value.
    try:
        return ctx.passes(ctx.state["confidence"])
    except (InputError, KeyError):
        if ctx.params.get("threshold") is None:
            return None
        raise


def classify(ctx: Context, kinds: Kinds = SAMPLE_KINDS) -> None:
    """A model names the kind. If it names none, a person does."""
    if not _model_names_kind(ctx, kinds, guided=False):
        _person_names_kind(ctx, kinds)


def gated_classify(ctx: Context, kinds: Kinds = SAMPLE_KINDS, guided: bool = False) -> None:
    """As `classify`, but under the threshold a person names the kind too."""
    if not _model_names_kind(ctx, kinds, guided) or _passes(ctx) is False:
        _person_names_kind(ctx, kinds)


def _model_names_kind(ctx: Context, kinds: Kinds, guided: bool) -> bool:
    guess = ctx.classify(
        ctx.state["text"],
        {name: kind.description for name, kind in kinds.items()},
        instructions=_GUIDED if guided else None,
        role="classify",
        examples=kinds.examples() if guided else (),
    )
    ctx.state.update(label=guess.label, confidence=guess.confidence)
    return bool(guess.label)


def _person_names_kind(ctx: Context, kinds: Kinds) -> None:
    ctx.state["label"] = ctx.ask_human("What kind of message is this?", kinds)


def extract(ctx: Context, kinds: Kinds = SAMPLE_KINDS, guided: bool = False) -> None:
    """A model fills in the kind's fields, and code checks them against the message."""
    fields, problem = extract_fields(ctx, kinds[ctx.state["label"]], guided)
    ctx.state.update(fields=fields, problem=problem)


def prioritise(ctx: Context, kinds: Kinds = SAMPLE_KINDS) -> None:
    """Code sets the priority, from the fields."""
    kind = kinds.get(ctx.state["label"], OTHER_KIND)
    ctx.state["priority"] = kind.priority(ctx.state["fields"])


def confirm(ctx: Context) -> str:
    """A person confirms the ticket, or sends it back."""
    state = ctx.state
    found = json.dumps(state["fields"], ensure_ascii=False) if state["fields"] else None
    question = f"File this as a {state['label']}, {state['priority']}?"
    parts = question, found or "It has no fields.", state.get("problem")
    if ctx.ask_human(" ".join(filter(None, parts)), ["confirm", "send back"]) != "confirm":
        return "send_back"
    state["status"] = "confirmed"
    return "file"


def gated_confirm(ctx: Context, kinds: Kinds = SAMPLE_KINDS) -> str:
    """As `confirm`, but a ticket whose kind and fields pass their gates needs no person."""
    state = ctx.state
    if state["returns"] or state["problem"] or not _passes(ctx):
        return confirm(ctx)
    if not fields_pass(ctx, kinds.get(state["label"], OTHER_KIND)):
        state["problem"] = "The check is not sure that the fields are right."
        return confirm(ctx)
    state["status"] = "filed"
    return "file"


def send_back(ctx: Context, kinds: Kinds = SAMPLE_KINDS, guided: bool = False) -> str:
    """The person says what is wrong. Past `most_returns`, the ticket is left to them."""
    state = ctx.state
    if state["returns"] >= ctx.params["most_returns"]:
        state["status"] = "manual"
        return "file"
    state["returns"] += 1
    wanted = "the kind, the priority, FIELD: VALUE," if guided else "the kind, the priority,"
    answer = ctx.ask_human(f"What is wrong? Give {wanted} or a note.")
    kind = kinds.get(state["label"], OTHER_KIND)
    if priority := _named(answer, kinds.priorities):
        state["priority"] = priority
        return "confirm"
    if guided and (fields := corrected(kind, state["fields"], answer)):
        state.update(fields=fields, problem=None, priority=kind.priority(fields))
        return "confirm"
    if label := _named(answer, kinds):
        state["label"] = label
    else:
        state["notes"] = [*state["notes"], str(answer)]
    return "extract"


def _named(answer: object, names: Collection[str]) -> str | None:
    if str(answer) in names:
        return str(answer)
    word = folded(str(answer)).rstrip(".。")
    return next((name for name in names if folded(name) == word), None)


def file(ctx: Context) -> None:
    """Complete the ticket's row."""
    columns = {name: ctx.state[name] for name in ("ticket", "status", "priority", "fields")}
    ctx.call(update_ticket, kind=ctx.state["label"], **columns)
