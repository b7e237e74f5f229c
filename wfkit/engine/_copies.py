"""Copying and comparing the values of a state, and keeping track of those that it holds twice."""

from collections import deque
from collections.abc import Iterable
from copy import copy
from dataclasses import fields
from operator import is_
from types import SimpleNamespace
from typing import Any

SCALARS = frozenset({str, int, float, bool, type(None)})

Place = tuple[Any, ...]
"""The keys, indices and attribute names that lead to a value in the state."""
Shared = tuple[tuple[Place, Place], ...]
"""Pairs of places that hold the same object: where it is first found, and where again."""


def _parts(value: Any) -> list[tuple[Any, Any]] | None:
    """What data holds, by key, index or attribute. None for any other object, such as a client."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list | tuple | deque):
        return list(enumerate(value))
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        names = [field.name for field in fields(value) if hasattr(value, field.name)]
        return [(name, getattr(value, name)) for name in names]
    if hasattr(kind, "model_construct") or kind is SimpleNamespace:
        return [*vars(value).items(), *(getattr(value, "model_extra", None) or {}).items()]
    return [] if isinstance(value, set | bytearray) else None


def _with_part(value: Any, key: Any, part: Any) -> Any:
    """The value with one part replaced: in place, unless it is a tuple."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (*value[:key], part, *value[key + 1 :]))
    if isinstance(value, dict | list | deque):
        value[key] = part
    elif key in (getattr(value, "model_extra", None) or ()):
        value.model_extra[key] = part
    else:
        object.__setattr__(value, key, part)  # It may be frozen.
    return value


def snapshot(value: Any, outer: tuple[tuple[Any, Any], ...] = ()) -> Any:
    """A copy of nested containers, dataclasses and pydantic models. Any other object is shared.

    `outer` has the objects around the value, each with its copy, since one may hold itself.
    """
    kind = type(value)
    if kind in SCALARS:
        return value
    if kind is dict:
        twin = value.copy()
        for key, item in value.items():
            if type(item) not in SCALARS:
                twin[key] = snapshot(item, outer)
        return twin
    if kind in (list, tuple):
        return kind([snapshot(item, outer) for item in value])
    if (parts := _parts(value)) is None:
        return value
    for original, twin in outer:
        if original is value:
            return twin
    twin = value if isinstance(value, tuple) else copy(value)
    outer += ((value, twin),)
    for key, part in parts:
        if (copied := snapshot(part, outer)) is not part:
            twin = _with_part(twin, key, copied)
    return twin


def identical(a: Any, b: Any, outer: tuple[int, ...] = ()) -> bool:
    """Whether no node could tell them apart. Unlike `==`, it minds types and the order of keys."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if type(a) in SCALARS or isinstance(a, set | bytearray):
        return bool(a == b)
    if type(a) is list and len(a) == len(b) and all(map(is_, a, b)):
        return True
    ours, theirs = _parts(a), _parts(b)
    if ours is None or theirs is None:
        return same(a, b)
    if id(a) in outer:
        return True
    outer += (id(a),)
    return len(ours) == len(theirs) and all(
        key == other_key and (part is other or identical(part, other, outer))
        for (key, part), (other_key, other) in zip(ours, theirs, strict=True)
    )


def same(a: Any, b: Any) -> bool:
    try:
        return a is b or (type(a) is type(b) and bool(a == b))
    except (ValueError, TypeError):  # Arrays have no single truth value.
        return False


def shared_in(state: dict[str, Any]) -> Shared:
    """Where the state holds one object twice, which a copy or a store would make two."""
    first: dict[int, Place] = {}
    shared = []

    def visit(parts: Iterable[tuple[Any, Any]], place: Place) -> None:
        for key, part in parts:
            if type(part) in SCALARS:
                continue
            if id(part) in first:
                shared.append((first[id(part)], (*place, key)))
            elif (inner := _parts(part)) is not None:
                if not isinstance(part, tuple):
                    first[id(part)] = (*place, key)
                visit(inner, (*place, key))

    visit(state.items(), ())
    return tuple(shared)


def share_again(state: dict[str, Any], shared: Shared) -> None:
    """Make a copy of a state hold those objects twice that the original did."""
    for first, again in shared:
        found = state
        for key in first:
            found = _part(found, key)
        _put(state, again, found)


def _part(value: Any, key: Any) -> Any:
    return value[key] if isinstance(value, dict | list | tuple | deque) else getattr(value, key)


def _put(value: Any, place: Place, part: Any) -> Any:
    key, rest = place[0], place[1:]
    return _with_part(value, key, _put(_part(value, key), rest, part) if rest else part)
