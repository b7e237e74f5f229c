"""What a run leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from wfkit._errors import printable
from wfkit.engine._trace import Entry, Event, describe, new, node_states
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._record import RunRecord

Status = Literal["completed", "waiting", "failed", "max_steps", "paused", "running", "interrupted"]
FINAL = ("completed", "failed", "max_steps")


class _Attributes:
    """Holds the real `__dict__`, which `Run` completes before it shows it."""


@dataclass(repr=False, eq=False)
class Run(_Attributes):
    """One input's way through a workflow. In a notebook it shows its path and trace."""

    id: str
    status: Status
    path: list[str]
    state: Mapping[str, Any]
    events: tuple[Event, ...]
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
    def _entries(self) -> Sequence[Entry]:
        """The events, whether or not they have been named."""
        own = super().__dict__
        unread: Any = own.get("_unread")  # First, since another thread may be dropping it.
        entries: Sequence[Entry] = own.get("events", unread)
        return entries

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """`vars(run)` has the fields and nothing else, whether or not `events` has been read."""
        own = super().__dict__
        if "_unread" in own:
            own["events"] = self.events
            own.pop("_unread", None)
        return own

    @property
    def nodes(self) -> dict[str, str]:
        """Each node as "pending", "running", "succeeded", "failed" or "skipped"."""
        states = node_states(self._names, self._entries, self.status in FINAL)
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


class _Events:
    """Stands in for `Run.events` until its first reading, since many traces are never read."""

    def __get__(self, run: Run | None, owner: object) -> Any:
        if run is None:
            return self
        run.events = tuple(map(partial(new, Event), run._entries))
        return run.events


Run.events = _Events()  # type: ignore[assignment]


def unread(run: Any) -> Run:
    """For a run that was given plain tuples as its events."""
    run._unread = run.events
    del run.events
    return run  # type: ignore[no-any-return]


def run_of(
    record: RunRecord,
    status: Status,
    state: Mapping[str, Any],
    questions: tuple[Question, ...] = (),
    cause: Exception | None = None,
    keep: bool = True,
) -> Run:
    """With `keep`, the run can be resumed, forked and replayed."""
    todo, _, _, _, _, _, _, _, _, ending, _ = record.marks[-1]
    setting = record.setting
    run: Any = object.__new__(Run)  # It gets `_unread` in place of `events`.
    run.id, run.status, run.path, run.state = setting.id, status, record.path.copy(), state
    run._unread, run.error, run.exception = record.events.copy(), ending and ending[1], cause
    run.questions, run.next, run._names = questions, todo, setting.nodes
    run._record = record if keep else None
    return run  # type: ignore[no-any-return]
