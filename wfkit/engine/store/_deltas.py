"""Large entries of the log as differences from earlier ones, so that a store grows linearly.

Each value in an entry belongs to a series, such as the values of one key of the state. A delta
entry has, in the place of each value, a patch that turns the one before it in its series into it.
"""

import json
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from wfkit.engine._copies import identical
from wfkit.engine.store._entries import Body, dump

_SMALL = 2000
"""An entry of up to this many characters is stored whole, which is quicker."""
_START = '{"$":"delta",'
_NEW, _SAME, _TEXT, _LIST, _DICT = "new", "same", "text", "list", "dict"
_Patch = list[Any]
_Series = tuple[str, ...]


class Deltas:
    """The latest value of each series in one run's log, for writing and for reading."""

    def __init__(self) -> None:
        self._latest: dict[_Series, Any] = {}

    def shrunk(self, text: str) -> str:
        """The text to store for a checkpoint or a stop."""
        if len(text) <= _SMALL:
            return text
        return dump({"$": "delta", "value": _each_value(json.loads(text), self._to_patch)})

    def whole(self, text: str) -> str:
        """The entry as it was. Entries must be given in the order of the log."""
        if not text.startswith(_START):
            return text
        return dump(_each_value(json.loads(text)["value"], self._from_patch))

    def _to_patch(self, series: _Series, value: Any) -> _Patch:
        patch = _patch(self._latest.get(series), value)
        self._latest[series] = value
        return patch

    def _from_patch(self, series: _Series, patch: _Patch) -> Any:
        value = self._latest[series] = _patched(self._latest.get(series), patch)
        return value


def _each_value(body: Body, convert: Callable[[_Series, Any], Any]) -> Body:
    """The entry with each value converted, given its series."""
    converted: Body = {}
    for name, value in body.items():
        if name == "trace":
            converted[name] = [_event(row, convert) for row in value]
        elif name in ("state", "changes"):
            converted[name] = {key: convert(("state", key), item) for key, item in value.items()}
        else:
            converted[name] = convert((name,), value)
    return converted


def _event(row: list[Any], convert: Callable[[_Series, Any], Any]) -> list[Any]:
    kind, node, time, data = row
    if kind == "write":
        series = ("state", str(data["key"]))
        data = data | {name: convert(series, data[name]) for name in ("old", "new")}
    elif data:
        data = {name: convert((kind, node, name), value) for name, value in data.items()}
    return [kind, node, time, data]


def _patch(old: Any, new: Any) -> _Patch:
    if _unchanged(old, new):
        return [_SAME]
    if isinstance(old, str) and isinstance(new, str):
        start = _common_start(old, new)
        end = _common_start(old[start:][::-1], new[start:][::-1])
        return [_TEXT, start, end, new[start : len(new) - end]]
    if old and new and isinstance(old, list) and isinstance(new, list):
        return _list_patch(old, new)
    if isinstance(old, dict) and isinstance(new, dict):
        kept = [key for key in old if key in new]
        if kept and kept == list(new)[: len(kept)]:
            changed = [key for key in new if key not in old or not _unchanged(old[key], new[key])]
            gone = [key for key in old if key not in new]
            return [_DICT, gone, {key: _patch(old.get(key), new[key]) for key in changed}]
    return [_NEW, new]


def _common_start(a: str, b: str) -> int:
    """How many characters they begin with alike."""
    return bisect_left(range(min(len(a), len(b))), True, key=lambda i: a[: i + 1] != b[: i + 1])


def _unchanged(old: Any, new: Any) -> bool:
    """`==` is quick to say no, but takes True for 1 and ignores the order of keys."""
    return bool(old == new) and identical(old, new)


def _list_patch(old: list[Any], new: list[Any]) -> _Patch:
    """Items dropped from the front, items kept at the end, and what has changed between."""
    dropped = old.index(new[0]) if new[0] in old else 0
    old, end = old[dropped:], 0
    if not _unchanged(old[0], new[0]):
        while end < min(len(old), len(new)) and _unchanged(old[-1 - end], new[-1 - end]):
            end += 1
    both = min(len(old), len(new)) - end
    changed = [[i, _patch(old[i], new[i])] for i in range(both) if not _unchanged(old[i], new[i])]
    return [_LIST, dropped, both, changed, new[both : len(new) - end], end]


def _patched(old: Any, patch: _Patch) -> Any:
    kind, *details = patch
    if kind == _SAME:
        return old
    if kind == _TEXT:
        start, end, middle = details
        return old[:start] + middle + old[len(old) - end :]
    if kind == _LIST:
        dropped, both, changed, added, end = details
        items = old[dropped : dropped + both]
        for index, inner in changed:
            items[index] = _patched(items[index], inner)
        return items + added + old[len(old) - end :]
    if kind == _DICT:
        gone, changed = details
        kept = {key: value for key, value in old.items() if key not in gone}
        return kept | {key: _patched(old.get(key), inner) for key, inner in changed.items()}
    return details[0]
