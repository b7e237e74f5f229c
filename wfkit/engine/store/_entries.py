"""What the entries of a store's log hold, as JSON values, and the way back."""

import json
from collections.abc import Iterable
from math import isfinite
from typing import Any

import orjson

from wfkit.engine._state import SCALARS
from wfkit.engine._trace import Entry
from wfkit.engine.runtime._journal import JournalCall
from wfkit.engine.runtime._record import Checkpoint, Effect, Mark
from wfkit.engine.store._values import AS_THEY_ARE, Unstorable, by_type, encode

Body = dict[str, Any]
ADVICE = "which cannot be stored. Use JSON values, dates, dataclasses or pydantic models."
_PLAIN = ("enter", "exit")


def dump(body: object) -> str:
    try:
        return orjson.dumps(body).decode()
    except orjson.JSONEncodeError:  # Such as a lone surrogate, or an integer past 64 bits.
        return json.dumps(body)


def trace_body(events: list[Entry]) -> list[Entry]:
    """The names of an event's data are plain already, and so are most of its values."""
    encoded = []
    for kind, node, time, data in events:
        plain = data
        for name, value in data.items() if kind not in _PLAIN else ():
            if not (type(value) in AS_THEY_ARE or (type(value) is float and isfinite(value))):
                plain = {**plain, name: encode(value, by_type)}
        encoded.append((kind, node, time, plain))
    return encoded


def checkpoint_body(mark: Mark, last: Mark, path: list[str], trace: list[Entry]) -> Body:
    """What has happened since the checkpoint `last`. A field left out has its default."""
    todo, state, steps, events, elapsed, used, arrived, effects, undo, ending, imposed = mark
    name, changes = "changes", _changes(last[1], state)
    if changes is None:
        name, changes = "state", state
    body = {
        "path": path[last[2] :],
        "trace": trace_body(trace[last[3] :]),
        "todo": todo,
        "steps": steps,
        "events": events,
        "elapsed": elapsed,
        "used": used,
        # A failed run is kept whatever its state holds, since it may have effects to undo.
        name: encode(changes, by_type) if ending else strictly(changes, 'State key "{}" holds'),
    }
    if arrived or ending or imposed:
        body |= {"arrived": arrived, "ending": ending, "imposed": imposed}
    if effects or undo:
        body |= {"effects": _effects(effects), "undo": _effects(undo)}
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
    if "changes" in body:
        body["state"] = earlier | body.pop("changes")
    for name in ("effects", "undo"):
        listed = body.get(name, ())
        body[name] = tuple(Effect(**e | {"call": read_call(e["call"])}) for e in listed)
    body["todo"] = tuple(body.get("todo", ()))
    body["arrived"] = tuple(map(tuple, body.get("arrived", ())))
    body["ending"] = tuple(body.get("ending") or ()) or None
    return Checkpoint(**body)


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
