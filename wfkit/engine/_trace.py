"""The append-only record of a run."""

from collections.abc import Iterable, Mapping
from time import perf_counter
from typing import Any, NamedTuple, NoReturn

from wfkit.engine._copies import snapshot

BY_HAND = "(edit)"
"""The node of the events with which a person edits a run's state."""


class Event(NamedTuple):
    """One thing that happened in a run, such as a model call or a write to the state."""

    kind: str
    """docs/reference/context.md lists the kinds, each with its data."""
    node: str
    time: float
    """Seconds since the run began, without the time that it lay waiting."""
    data: Mapping[str, Any]


class _ReadOnly(dict[str, Any]):
    """An event's data. It is a dict, so that it can still be written as JSON."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("An event cannot be changed. Work on dict(event.data).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def read_only(events: Iterable[Event]) -> tuple[Event, ...]:
    """Copies, so that no change to a value in them reaches the run's record."""
    return tuple(
        Event(kind, node, time, _ReadOnly(snapshot(dict(data))))
        for kind, node, time, data in events
    )


class Trace:
    """Adds events to a list, each with the current node and the time."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.node = ""
        self.start = perf_counter() - (events[-1].time if events else 0.0)

    def branch(self) -> "Trace":
        twin = Trace([])
        twin.node, twin.start = self.node, self.start
        return twin

    def add(self, kind: str, data: dict[str, Any]) -> None:
        self.events.append(Event(kind, self.node, perf_counter() - self.start, data))


def node_states(names: Iterable[str], events: Iterable[Event], ended: bool) -> dict[str, str]:
    """Each node as pending, running, succeeded, failed or skipped, by its latest execution."""
    states = dict.fromkeys(names, "skipped" if ended else "pending")
    for kind, node, _, _ in events:
        if kind == "enter":
            states[node] = "running"
        elif kind == "exit" and states.get(node) == "running":
            states[node] = "succeeded"
        elif kind in ("error", "skip") and node:
            states[node] = "failed" if kind == "error" else "skipped"
    # A branch that was waiting for a person when another failed will never finish.
    return {name: "skipped" if ended and s == "running" else s for name, s in states.items()}


def written(tool: str, arguments: Mapping[str, Any]) -> str:
    """A tool call as one would type it."""
    return f"{tool}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"


def describe(event: Event) -> str:
    """An event's data as text for a person."""
    data = event.data
    match event.kind:
        case "enter":
            return ""
        case "exit":
            return f"to {data['to'].strip('_')}"
        case "write":
            return f"{data['key']}: {data['old']!r} → {data['new']!r}"
        case "gate":
            if data["score"] is None:
                return f"no score to compare with {data['name']}"
            sign = "≥" if data["passed"] else "<"
            return f"{data['score']:g} {sign} {data['name']} {data['threshold']:g}"
        case "inner":
            return f"{data['kind']} {describe(event._replace(kind=data['kind']))}".strip()
        case "error" | "skip" | "retry":
            return str(data["message"])
        case "tool":
            outcome = f"failed: {data['error']}" if "error" in data else f"→ {data['result']!r}"
            stamp = " (stand-in)" if data["stand_in"] else ""
            return f"{written(data['tool'], data['arguments'])} {outcome}{stamp}"
        case "undo":
            return f"{data['call']}: {data['error'] or 'undone'}"
        case "decision":
            detail = "" if data["detail"] in (None, "") else f": {data['detail']!r}"
            return f"{data['question']} → {data['decision'] or 'waiting'}{detail}"
        case "llm":
            prompt = "\n".join(f"[{m['role']}] {m.get('content')}" for m in data["messages"])
            if "error" in data:
                return f"{data['model']}: {data['error']}\n{prompt}"
            cost = "unknown" if data["cost"] is None else f"{data['cost']:.2g}"
            tokens = f"{data['input_tokens']} + {data['output_tokens']} tokens, "
            bill = f"{tokens if data['input_tokens'] else ''}cost {cost}"
            who = f"fallback {data['fallback']}" if data["fallback"] else data["model"]
            return "\n".join(
                filter(None, [f"{who} ({bill}): {data['reply']}", data["note"], prompt])
            )
    return ", ".join(f"{key}={value!r}" for key, value in data.items() if value is not None)
