"""What the entries of a store's log hold, as JSON values, and the way back."""

import json
from collections.abc import Iterable
from typing import Any

from wfkit.engine._copies import SCALARS
from wfkit.engine._trace import Event
from wfkit.engine.runtime._journal import JournalCall
from wfkit.engine.runtime._record import Checkpoint, Effect, Ending
from wfkit.engine.store._values import AS_THEY_ARE, Unstorable, by_type, encode

_ENCODER = json.JSONEncoder(check_circular=False, separators=(",", ":"))

Body = dict[str, Any]
ADVICE = "which cannot be stored. Use JSON values, dates, dataclasses or pydantic models."


def dump(body: object) -> str:
    return _ENCODER.encode(body)


def trace_body(events: list[Event]) -> list[tuple[Any, ...]]:
    """The names in an event's data need no encoding, and nor do most of its values."""
    rows = []
    for kind, node, time, data in events:
        encoded = {k: v if type(v) in AS_THEY_ARE else encode(v, by_type) for k, v in data.items()}
        rows.append((kind, node, time, encoded))
    return rows


def checkpoint_body(at: Checkpoint, last: Checkpoint, path: list[str], trace: list[Event]) -> Body:
    """What has happened since the checkpoint `last`. A field left out has its default."""
    name, changes = "changes", _changes(last.state, at.state)
    if changes is None:
        name, changes = "state", at.state
    body = {
        "path": path[last.steps :],
        "trace": trace_body(trace[last.events :]),
        "todo": at.todo,
        "steps": at.steps,
        "events": at.events,
        "elapsed": at.elapsed,
        "used": at.used,
        # A failed run is kept whatever its state holds, since it may have effects to undo.
        name: encode(changes, by_type) if at.ending else strictly(changes, 'State key "{}" holds'),
    }
    if at.arrived or at.ending or at.imposed:
        ending = [at.ending.status, at.ending.error] if at.ending else None
        body |= {"arrived": at.arrived, "ending": ending, "imposed": at.imposed}
    if at.effects or at.undo:
        body |= {"effects": _effects(at.effects), "undo": _effects(at.undo)}
    if at.shared:
        body["shared"] = encode([[[*first], [*again]] for first, again in at.shared])
    if at.lasting:
        body["lasting"] = _effects(at.lasting)
    return body


def _changes(earlier: dict[str, Any], state: dict[str, Any]) -> dict[str, Any] | None:
    """What `earlier` must be updated with, or None if a key has gone or moved."""
    changes, keys = state.copy(), iter(state)
    for key in earlier:
        if key != next(keys, keys):
            return None
        # Only a scalar is known to be unchanged, since any other value may hold a shared object.
        if (value := state[key]) is earlier[key] and type(value) in SCALARS:
            del changes[key]
    return changes


def read_checkpoint(body: Body, earlier: dict[str, Any]) -> Checkpoint:
    return Checkpoint(
        todo=tuple(body.get("todo", ())),
        state=earlier | body["changes"] if "changes" in body else body["state"],
        steps=body.get("steps", 0),
        events=body.get("events", 0),
        elapsed=body.get("elapsed", 0.0),
        used=body.get("used", {}),
        arrived=tuple(map(tuple, body.get("arrived", ()))),
        effects=tuple(map(_read_effect, body.get("effects", ()))),
        undo=tuple(map(_read_effect, body.get("undo", ()))),
        ending=Ending(*body["ending"]) if body.get("ending") else None,
        imposed=body.get("imposed", False),
        shared=tuple((tuple(first), tuple(again)) for first, again in body.get("shared", ())),
        lasting=tuple(map(_read_effect, body.get("lasting", ()))),
    )


def _read_effect(body: Body) -> Effect:
    fields: Body = body | {"call": read_call(body["call"])}
    return Effect(**fields)


def call_body(call: JournalCall) -> tuple[Any, ...]:
    (key, repeat), place, label = call
    return key, repeat, place, label


def read_call(fields: list[Any]) -> JournalCall:
    key, repeat, place, label = fields
    return JournalCall((key, repeat), tuple(place), label)


def _effects(effects: Iterable[Effect]) -> list[Body]:
    return [
        {name: getattr(effect, name) for name in ("name", "node", "undoable", "home")}
        | {
            "call": call_body(effect.call),
            "result": encode(effect.result, by_type),
            "known": effect.known and can_store(effect.result),
        }
        | ({"stray": True} if effect.stray else {})
        for effect in effects
    ]


def strictly(values: dict[str, Any], place: str) -> Any:
    """The values encoded, or an error that names the key of one that cannot be."""
    try:
        return encode(values)
    except Unstorable:
        for key, value in values.items():
            try:
                encode({key: value})
            except Unstorable as error:
                named = Unstorable(f"{place.format(key)} {error}, {ADVICE}")
                named.key = key
                raise named from None
        raise


def can_store(value: object) -> bool:
    try:
        encode(value)
    except Unstorable:
        return False
    return True
