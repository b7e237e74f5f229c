"""Python values as JSON that reads back as the same values. Reading imports only wfkit."""

import dataclasses
import json
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from math import isfinite
from pathlib import Path
from typing import Any, NoReturn
from uuid import UUID

from wfkit._errors import InputError
from wfkit.engine.store._names import FIELDS, LATER_FIELDS, find, first_name, stored_name

_TAG = "$"
AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_Otherwise = Callable[[Any], Any]
_SIMPLE: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: ("float", repr, float),
    bytes: ("bytes", lambda data: b64encode(data).decode(), b64decode),
    Decimal: ("decimal", str, Decimal),
    UUID: ("uuid", str, UUID),
    type(Path()): ("path", str, Path),
    datetime: ("datetime", datetime.isoformat, datetime.fromisoformat),
    date: ("date", date.isoformat, date.fromisoformat),
    time: ("time", time.isoformat, time.fromisoformat),
    timedelta: ("timedelta", timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
}
_READERS: dict[str, Callable[[Any], Any]] = {tag: read for tag, _, read in _SIMPLE.values()} | {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "OrderedDict": OrderedDict,
    "Counter": lambda pairs: Counter(dict(pairs)),
}


class Unstorable(InputError):
    """A value that would not read back from a store as it was."""

    key: str | None = None
    """The key of the state that holds the value."""
    value: Any
    """A tool's result. It is set only in the process that got it."""


def _refuse(value: object) -> NoReturn:
    kind = type(value)
    local = " defined inside a function" if "<locals>" in kind.__qualname__ else ""
    raise Unstorable(f"a value of type {kind.__name__}{local}")


def by_type(value: object) -> str:
    """Stands for what cannot be stored. A repr might show a client's key."""
    return f"<{type(value).__name__}>"


def encode(value: Any, otherwise: _Otherwise = _refuse, inside: tuple[int, ...] = ()) -> Any:
    """JSON values. Any part that would not read back is replaced by `otherwise(part)`."""
    kind = type(value)
    if kind in AS_THEY_ARE or (kind is float and isfinite(value)):
        return value
    if kind is list:
        return [x if type(x) in AS_THEY_ARE else encode(x, otherwise, inside) for x in value]
    if kind is dict and _TAG not in value:
        plain = value.copy()
        for key, item in value.items():
            if type(key) is not str:
                break
            if type(item) not in AS_THEY_ARE:
                plain[key] = encode(item, otherwise, inside)
        else:
            return plain
    if kind in (dict, OrderedDict, Counter):
        pairs = encode([[*pair] for pair in value.items()], otherwise, inside)
        return {_TAG: kind.__name__, "value": pairs}
    if kind in (tuple, set, frozenset):
        items = encode([*value], otherwise, inside)
        return {_TAG: kind.__name__, "value": items if kind is tuple else sorted(items, key=repr)}
    if kind in _SIMPLE:
        tag, write, _ = _SIMPLE[kind]
        return {_TAG: tag, "value": write(value)}
    if (
        kind.__module__ == "numpy"
        and hasattr(value, "item")
        and not value.shape
        and type(value.item()) is not kind
    ):
        return encode(value.item(), otherwise)
    if id(value) in inside:  # It holds itself.
        return otherwise(value)
    inside += (id(value),)
    if isinstance(value, Exception):
        return _encode_error(value, inside)
    fields = fields_of(value)
    if fields is None or find(home := stored_name(kind)) is not kind:
        return otherwise(value)
    if home in FIELDS:
        later = {name: fields[name] for name in LATER_FIELDS.get(home, ())}
        fields = {stored: fields[attribute] for stored, attribute in FIELDS[home].items()} | later
    for name, default in LATER_FIELDS.get(home, {}).items():
        if fields[name] == default:
            del fields[name]
    return {_TAG: "object", "type": home, "value": encode(fields, otherwise, inside)}


def fields_of(value: Any) -> dict[str, Any] | None:
    """The content of an enum member, a named tuple, a dataclass or a pydantic model."""
    if isinstance(value, Enum):
        return {"value": value.value}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if hasattr(type(value), "model_construct") else None


def with_first_names(encoded: Any) -> Any:
    """An encoded value with wfkit's types named as they first were, which keys of calls hash."""
    if isinstance(encoded, list):
        return [with_first_names(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    node = {key: with_first_names(item) for key, item in encoded.items()}
    if node.get(_TAG) == "object":
        node["type"] = first_name(node["type"])
    elif node.get(_TAG) == "error":
        node["types"] = [first_name(name) for name in node["types"]]
    return node


def decode(text: str, missing: Callable[[str], None]) -> Any:
    """An object whose class is not loaded comes back as a dict, and `missing` gets its path."""

    def revive(node: dict[str, Any]) -> Any:
        tag = node.get(_TAG)
        if tag is None:
            return node
        if tag == "error":
            return _decode_error(node)
        if tag != "object":
            return _READERS[tag](node["value"])
        kind = find(node["type"])
        attributes = FIELDS.get(stored_name(kind), {})
        fields = {attributes.get(name, name): value for name, value in node["value"].items()}
        if (built := _build(kind, fields)) is None:
            missing(node["type"])
        return _Fields(node["value"]) if built is None else built

    return json.loads(text, object_hook=revive)


class _Fields(dict[str, Any]):
    """The fields of an object whose class is missing. It may be a key or a member of a set."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def _build(kind: Any, fields: dict[str, Any]) -> Any:
    if not isinstance(kind, type):
        return None
    with suppress(TypeError, ValueError, KeyError):
        if issubclass(kind, Enum):
            return kind(fields["value"])
        if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
            return kind(**fields)
        if hasattr(kind, "model_construct"):
            return kind.model_construct(**fields)
        if dataclasses.is_dataclass(kind):
            built = object.__new__(kind)
            for field in dataclasses.fields(kind):
                if field.name in fields or field.default is dataclasses.MISSING:
                    object.__setattr__(built, field.name, fields[field.name])
                else:
                    object.__setattr__(built, field.name, field.default)
            return built
    return None


def _encode_error(error: Exception, inside: tuple[int, ...]) -> dict[str, Any]:
    fields = {}
    for name, value in vars(error).items():
        with suppress(Unstorable):
            fields[name] = encode(value, inside=inside)
    return {
        _TAG: "error",
        "types": [stored_name(kind) for kind in type(error).__mro__ if issubclass(kind, Exception)],
        "message": str(error),
        "arguments": encode(list(error.args), by_type, inside),
        "value": fields,
    }


def _decode_error(node: dict[str, Any]) -> Exception:
    """Of the same type and wording, since a node may catch it by one and prompt with the other."""
    message, name = node["message"], node["types"][0].rpartition(":")[2].rpartition(".")[2]
    for home in node["types"]:
        for kind in _error_types(home):
            with suppress(TypeError):
                error = kind.__new__(kind, *node["arguments"])
                error.args = tuple(node["arguments"])
                vars(error).update(node["value"])
                with suppress(Exception):
                    if (kind.__name__, str(error)) == (name, message):
                        return error
                alike: Any = type(name, (kind,), {"__str__": lambda _: message, "_alike": True})
                twin: Exception = alike.__new__(alike, *error.args)
                twin.args, twin.__dict__ = error.args, error.__dict__
                return twin
    return Exception(message)


def _error_types(home: str) -> Iterator[type[Exception]]:
    if isinstance(kind := find(home), type) and issubclass(kind, Exception):
        yield kind
        return
    pending: list[type[Exception]] = [Exception]
    while pending:  # It was defined in a function, or in a script that is now a module.
        kind = pending.pop()
        pending += [sub for sub in kind.__subclasses__() if "_alike" not in vars(sub)]
        if kind.__qualname__ == home.partition(":")[2]:
            yield kind


def readable(value: Any) -> Any:
    """Plain JSON values for people and other programs. They do not read back."""
    if type(value) in AS_THEY_ARE or (isinstance(value, float) and isfinite(value)):
        return value
    if isinstance(value, Enum):
        return readable(value.value)
    fields = dict(value) if hasattr(value, "keys") and hasattr(value, "items") else fields_of(value)
    if fields is not None:
        return {str(key): readable(item) for key, item in fields.items()}
    if isinstance(value, list | tuple):
        return [readable(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(readable, value), key=repr)
    if type(value) in _SIMPLE or isinstance(value, Exception):
        return str(value)
    return encode(value, by_type)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(readable(value), ensure_ascii=False)
