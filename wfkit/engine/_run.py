"""What a run leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wfkit._errors import printable
from wfkit.engine._trace import Event, describe, node_states, read_only
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._record import RunRecord, Status

FINAL = ("completed", "failed", "max_steps")


class _Events:
    """`Run.events`. A live run's are made read-only when first read, which most never are."""

    def __set__(self, run: "Run", events: tuple[Event, ...]) -> None:
        vars(run)["events"] = events

    def __get__(self, run: "Run | None", owner: type) -> tuple[Event, ...]:
        if run is None:
            raise AttributeError("events")  # This tells `dataclass` that it has no default.
        if run._record is not None and not vars(run).get("_is_read_only"):
            vars(run).update(events=read_only(vars(run)["events"]), _is_read_only=True)
        events: tuple[Event, ...] = vars(run)["events"]
        return events


@dataclass(repr=False, eq=False)
class Run:
    """One input's way through a workflow. In a notebook it shows its path and trace."""

    id: str
    status: Status
    path: list[str]
    state: Mapping[str, Any]
    events: _Events = _Events()
    error: str | None = None
    """Why the run failed or hit the step limit."""
    exception: Exception | None = None
    """What a failed node raised, with its traceback."""
    questions: tuple[Question, ...] = ()
    """What a waiting run waits for. Parallel branches may each have one."""
    next: tuple[str, ...] = ()
    """The nodes that an unfinished run goes on with."""
    _names: tuple[str, ...] = ()
    _record: RunRecord | None = None

    @property
    def nodes(self) -> dict[str, str]:
        """Each node as "pending", "running", "succeeded", "failed" or "skipped"."""
        states = node_states(self._names, self.events, self.status in FINAL)
        return states | dict.fromkeys(self.next if self.status == "running" else (), "running")

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The edges taken, in order. With parallel branches the path alone does not give them."""
        return [(event.node, event.data["to"]) for event in self.events if event.kind == "exit"]

    @property
    def sizes(self) -> dict[str, int]:
        """The bytes that each key of the state takes as JSON, the largest first."""
        from wfkit.engine._state_size import sizes

        return sizes(self.state)

    def _headline(self) -> str:
        path = self.path if len(self.path) <= 24 else [*self.path[:12], "…", *self.path[-11:]]
        ahead = f" (next: {', '.join(self.next)})" if self.status == "paused" else ""
        return f"{self.status}: {' → '.join(path) or 'no step yet'}{ahead}"

    def _remarks(self) -> list[str]:
        return [*filter(None, [self.error]), *(question.text for question in self.questions)]

    def __repr__(self) -> str:
        remarks = "".join(f" ({remark:.300})" for remark in self._remarks()[:2])
        return printable(f"<Run {self._headline()}{remarks}>")

    def _repr_html_(self) -> str:
        from wfkit.display._html import trace_html

        rows = [(e.time, e.node, e.kind, describe(e)) for e in self.events if e.kind != "enter"]
        return trace_html(self._headline(), rows)


def run_of(
    record: RunRecord,
    status: Status,
    state: Mapping[str, Any],
    questions: tuple[Question, ...] = (),
    cause: Exception | None = None,
    keep: bool = True,
) -> Run:
    """With `keep`, the run can be resumed, forked and replayed."""
    at = record.at
    return Run(
        id=record.setup.id,
        status=status,
        path=record.path.copy(),
        state=state,
        events=tuple(record.events),
        error=at.ending.error if at.ending else None,
        exception=cause,
        questions=questions,
        next=at.todo,
        _names=record.setup.nodes,
        _record=record if keep else None,
    )
