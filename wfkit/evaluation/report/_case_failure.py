"""What a case expected beside what its run gave, and the step at which the run went wrong.

A scorer is any function, so what it compares is unknown. An expected value is held against what
the run wrote under the same name, and the rest of both sides is only set side by side.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wfkit.display._text import excerpt, shorten
from wfkit.engine._run import Run
from wfkit.engine._trace import written

_LONGEST_VALUE = 2000
_EMPTY = ("", "null", "[]", "{}")


class ExpectedValue(NamedTuple):
    """A value that a case expects, and what its run gave under that name."""

    name: str
    expected: str
    got: str
    differs: bool
    event: int
    """The number of the event that gave it."""


class FaultyStep(NamedTuple):
    """The event at which a run first went wrong."""

    event: int
    node: str
    problem: str


class CaseFailure(NamedTuple):
    """One run against its case."""

    compared: list[ExpectedValue]
    expected: list[tuple[str, str]]
    got: list[tuple[str, str]]
    """These two hold what has no counterpart of the same name."""
    step: FaultyStep | None
    suspect: str
    """Where to look first if no step is known to be at fault."""


def case_failure(case: Mapping[str, Any], run: Run, by_label: bool) -> CaseFailure:
    """`by_label` is whether the case's label is one that the workflow should give."""
    seen, wanted = _seen(run), case.get("expected")
    if not isinstance(wanted, Mapping):
        wanted = {} if wanted is None or wanted != wanted else {"expected": wanted}
    compared, unmatched = [*_chosen_label(case["label"], run, by_label)], []
    for name, value in _named_values(wanted, seen):
        if name in seen:
            got, event = seen[name]
            differs = _differs(value, got)
            compared.append(ExpectedValue(name, as_text(value), as_text(got), differs, event))
        else:
            unmatched.append((name, as_text(value)))
    names = {row.name.partition(".")[0] for row in compared}
    calls = [_call(event.data) for event in run.events if event.kind == "tool"]
    written_last = (e.data for e in reversed(run.events) if e.kind == "write")
    state: dict[str, Any] = {}
    for write in written_last:
        state.setdefault(write["key"], write["new"])
    got = [("the run", run.error or run.status), ("tool calls", "\n".join(calls) or "none")]
    texts = ((key, as_text(value)) for key, value in state.items() if key not in names)
    got += [(key, text) for key, text in texts if text not in _EMPTY]
    return CaseFailure(compared, unmatched, got, _faulty_step(run, compared), _suspect(run))


def as_text(value: object) -> str:
    if not isinstance(value, str):
        try:
            value = json.dumps(value, ensure_ascii=False, default=str)
        except (TypeError, ValueError):  # JSON has no form for its keys.
            value = repr(value)
    return excerpt(value, _LONGEST_VALUE)


def _call(data: Mapping[str, Any]) -> str:
    return shorten(written(data["tool"], data["arguments"]), 200) + (
        " failed" if "error" in data else ""
    )


def _seen(run: Run) -> dict[str, tuple[Any, int]]:
    """By name, the last value that was written and its event. "a.b" is a key of a mapping."""
    seen: dict[str, tuple[Any, int]] = {}
    tools = [(e.data["tool"], number) for number, e in enumerate(run.events) if e.kind == "tool"]
    seen["tools"] = [name for name, _ in tools], tools[0][1] if tools else -1
    for number, (kind, _, _, data) in enumerate(run.events):
        if kind == "write":
            key, value = data["key"], data["new"]
            seen[key] = value, number
            if isinstance(value, Mapping):
                seen |= {f"{key}.{inner}": (each, number) for inner, each in value.items()}
    return seen


def _named_values(wanted: Mapping[Any, Any], seen: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in wanted.items():
        inner = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {}
        yield from inner.items() if inner.keys() & seen.keys() else [(str(key), value)]


def _differs(expected: object, got: object) -> bool:
    """A list may have more than was expected. Values of other shapes are left to the reader."""
    if isinstance(expected, list) and isinstance(got, list | tuple):
        return any(item not in got for item in expected)
    plain = str | int | float | None
    return isinstance(expected, plain) and isinstance(got, plain) and expected != got


def _chosen_label(label: str, run: Run, by_label: bool) -> Iterator[ExpectedValue]:
    """The workflow's first label, or else a model's first choice among labels with the case's."""
    is_offered = False
    for number, (kind, _, _, data) in enumerate(run.events):
        if kind == "llm":
            is_offered = label in (data.get("labels") or ())
        is_choice = not by_label and is_offered and kind == "parse" and "label" in data
        if is_choice or (by_label and kind == "write" and data["key"] == "label"):
            got = data["label" if is_choice else "new"]
            yield ExpectedValue("label", label, as_text(got), str(got) != label, number)
            return


def _faulty_step(run: Run, compared: list[ExpectedValue]) -> FaultyStep | None:
    """The first wrong value or failed node. A tool's failure may be meant, so it comes last."""
    found = [
        (row.event, f"{row.name} is {row.got}, where {row.expected} was expected")
        for row in compared
        if row.differs and row.event >= 0
    ]
    events = list(enumerate(run.events))
    found += [(n, str(e.data["message"])) for n, e in events if e.kind == "error"]
    found = found or [
        (n, f"{e.data.get('tool', 'the model')} failed: {e.data['error']}")
        for n, e in events
        if e.kind in ("tool", "llm") and "error" in e.data
    ]
    if not found:
        return None
    number, problem = min(found)
    return FaultyStep(number, run.events[number].node, shorten(problem, 200))


def _suspect(run: Run) -> str:
    for kind, deed in (
        ("tool", "called a tool"),
        ("llm", "asked a model"),
        ("write", "set a value"),
    ):
        if nodes := [event.node for event in run.events if event.kind == kind]:
            return f"Look first at step {nodes[-1]}, the last that {deed}."
    return ""
