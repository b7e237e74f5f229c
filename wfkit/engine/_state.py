"""A run's state and parameters: mappings that tell the trace how they are used."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from wfkit._errors import InputError, listing, suggestion
from wfkit.engine._copies import SCALARS, Shared, identical, share_again, shared_in, snapshot
from wfkit.engine._copies import same as same
from wfkit.engine._trace import Trace


class State(MutableMapping[str, Any]):
    """A dict that records each write with its node, old value and new value."""

    def __init__(self, recorded: dict[str, Any], trace: Trace, shared: Shared = ()) -> None:
        self._copied = False
        """Whether it may hold a container, which a node could change in place."""
        self._values = recorded.copy()
        for key, value in recorded.items():
            if type(value) not in SCALARS:
                self._values[key], self._copied = snapshot(value), True
        if shared:
            share_again(self._values, shared)
        self._recorded = recorded.copy()
        """Copies that no node can reach, so checkpoints and events may share them."""
        self._trace = trace
        self._writable: frozenset[str] | None = None
        self._dropped = 0
        """How many of the trace's events came before a node's writes were given up."""

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def __setitem__(self, key: str, value: Any) -> None:
        if self._writable is not None and key not in self._writable:
            allowed = listing(sorted(self._writable)) or "nothing"
            raise InputError(f'It wrote "{key}", but may write only {allowed}.')
        kept = value
        if type(value) not in SCALARS:
            kept, self._copied = snapshot(value), True
        self._trace.add("write", {"key": key, "old": self._recorded.get(key), "new": kept})
        self._recorded[key], self._values[key] = kept, value

    def update(self, other: Any = (), /, **values: Any) -> None:
        for key, value in dict(other, **values).items():
            self[key] = value

    def __delitem__(self, key: str) -> None:
        if key not in self._values:
            raise KeyError(key)
        self[key] = None
        del self._values[key], self._recorded[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def _record_changes_in_place(self) -> None:
        """Catch `state["notes"].append(...)` and the like, which bypass `__setitem__`."""
        for key, value in self._values.items() if self._copied else ():
            recorded = self._recorded[key]  # Only a container is recorded as a copy.
            if value is not recorded and not identical(value, recorded):
                self[key] = value

    def _become(self, wanted: Mapping[str, Any]) -> None:
        """Write whatever differs, so that the trace shows how the state got there."""
        self._writable = None
        for key in [key for key in self._values if key not in wanted]:
            del self[key]
        for key, value in wanted.items():
            if key not in self._values or not identical(self._values[key], value):
                self[key] = snapshot(value)

    def _revert(self, earlier: dict[str, Any], shared: Shared) -> None:
        self._become(earlier)
        self._continue_from(State(earlier, self._trace, shared))
        self._dropped = len(self._trace.events)

    def _continue_from(self, other: "State") -> None:
        """Take over all its values, in their order. The trace has the writes already."""
        self._values.clear()  # Hooks hold a view of this dict.
        self._values.update(other._values)
        self._recorded, self._copied = other._recorded.copy(), other._copied

    def _shared(self) -> Shared:
        return shared_in(self._values) if self._copied else ()

    def _written(self) -> dict[str, None]:
        """The keys that a branch has written."""
        events = self._trace.events[self._dropped :]
        return {event.data["key"]: None for event in events if event.kind == "write"}

    def _branch(self) -> "State":
        twin = State(self._recorded, self._trace.branch(), self._shared())
        twin._writable = self._writable
        return twin

    def _adopt(self, key: str, branch: "State") -> None:
        """Take over a branch's write, which its own trace has recorded."""
        self._copied |= branch._copied
        for mine, its in ((self._values, branch._values), (self._recorded, branch._recorded)):
            if key in its:
                mine[key] = its[key]
            else:
                mine.pop(key, None)


class Params(Mapping[str, Any]):
    """Read-only parameters. Each read is traced, which tells a sweep that the run depends on it."""

    def __init__(self, values: Mapping[str, Any], trace: Trace) -> None:
        self._values = values
        self._trace = trace

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            hint = suggestion(name, self._values)
            raise KeyError(f'The workflow has no parameter "{name}". {hint}')
        value = self._values[name]
        self._trace.add("param", {"name": name, "value": value})
        return snapshot(value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))
