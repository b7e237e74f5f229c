"""All that is needed to go on with a run: checkpoints between nodes, and the calls inside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Literal, NamedTuple

from wfkit.engine._copies import Shared
from wfkit.engine._trace import Event
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import Journal, JournalCall, Slot
from wfkit.engine.runtime._signals import changed
from wfkit.engine.tools._tool import Tool
from wfkit.models._protocol import Model, TicketRef

Status = Literal["completed", "waiting", "failed", "max_steps", "paused", "running", "interrupted"]


class Effect(NamedTuple):
    """A side effect that has happened."""

    call: JournalCall
    name: str
    node: str
    result: Any
    known: bool
    """False if its result was lost, so that only a person can undo it."""
    undoable: bool
    home: str
    """The tool's import path, by which another process finds its undo."""
    tool: Tool | None = None
    world: Any = None
    """That of a sub-workflow, if it has one of its own."""
    stray: bool = False
    """Whether it is an attempt that overran and was given up, and so may yet happen."""


class Ending(NamedTuple):
    """How a run has failed."""

    status: Status
    error: str


@dataclass(slots=True)
class Checkpoint:
    """A run between two steps. Nothing in it is ever changed."""

    todo: tuple[str, ...]
    """The nodes of the next step."""
    state: dict[str, Any]
    steps: int = 0
    events: int = 0
    """With `steps`, how much of the record's events and path came before."""
    elapsed: float = 0.0
    used: Mapping[str, int] = field(default_factory=dict)
    """How often each request has been made."""
    arrived: tuple[tuple[str, str], ...] = ()
    """Each node that waits for others, with one of them that has finished."""
    effects: tuple[Effect, ...] = ()
    undo: tuple[Effect, ...] = ()
    """To be undone before anything else."""
    ending: Ending | None = None
    imposed: bool = False
    """Whether a person or the deadline led here, and not the nodes."""
    shared: Shared = ()
    lasting: tuple[Effect, ...] = ()
    """What had no undo when the run failed. Its retry gets their results, and repeats none."""


@dataclass(slots=True)
class Stop:
    """Where a run came to rest, which may be inside a node."""

    status: Status
    state: dict[str, Any]
    questions: tuple[Question, ...] = ()


class RunSetup(NamedTuple):
    """What a run began with, besides its state."""

    id: str
    workflow: str
    nodes: tuple[str, ...]
    params: Mapping[str, Any]
    ticket: TicketRef
    effects: bool = True


class ModelSummary(NamedTuple):
    """What a run remembers of a model, so that it can be replayed without it."""

    name: str
    can_write: bool
    votes: int


class RunRecord(Journal):
    """A run's journal, checkpoints and trace, in memory. `StoredRecord` also writes a file."""

    store: str | None = None
    _told: frozenset[str] = frozenset()

    def __init__(self, setup: RunSetup) -> None:
        super().__init__()
        self.setup = setup
        self.checkpoints: list[Checkpoint] = []
        self.path: list[str] = []
        self.events: list[Event] = []
        self.calls: dict[Slot, JournalCall] = {}
        """Finished or not."""
        self.models: dict[str, ModelSummary] = {}
        self.stop: Stop | None = None
        self.pause_wanted = False
        self.owed: dict[Slot, JournalCall] = {}
        """The calls of the next step that are on record already."""
        self.busy = Lock()
        """Held while the run is resumed."""

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A `Run` that is pickled or copied deeply leaves its record behind, with its locks."""
        return type(None), ()

    @property
    def at(self) -> Checkpoint:
        """The last checkpoint."""
        return self.checkpoints[-1]

    def key_of_prompt(self, role: str, system: str, user: str) -> Any:
        """What never leaves memory needs no hash."""
        return role, system, user

    def reopen(self) -> None:
        """Go back to the last checkpoint. The calls made since must then be made again."""
        at, step = self.at, len(self.checkpoints)
        del self.path[at.steps :], self.events[at.events :]
        self.owed = {slot: call for slot, call in self.calls.items() if call.place[0] == step}
        self.stop = None

    def expect(self, call: JournalCall) -> None:
        if self.owed and self.owed.pop(call.slot, None) is None and call.slot not in self.calls:
            for owed in list(self.owed.values()):
                if owed.place[: len(call.place)] == call.place:
                    raise changed(call.label, owed.label)

    def went_on_without(self, call: JournalCall) -> bool:
        """Whether the record has later calls of this branch, but not this one."""
        places = (owed.place[: len(call.place)] for owed in list(self.owed.values()))
        return call.slot not in self.calls and call.place in places

    def expect_no_more(self, instead: str) -> None:
        for owed in self.owed.values():
            raise changed(instead, owed.label)

    def expect_overrun(self, call: JournalCall) -> None:
        """Take note that a node has passed its time-out, now or when it first ran."""
        self.owed.pop(call.slot, None)
        if call.slot not in self.entries:
            self.finish(call, None, 0.0)

    def has_begun(self, slot: Slot) -> bool:
        return slot in self.calls

    def begin(self, call: JournalCall, urgent: bool) -> None:
        self.calls[call.slot] = call

    def finish(self, call: JournalCall, result: Any, seconds: float) -> None:
        slot = call.slot
        self.entries[slot], self.seconds[slot], self.calls[slot] = result, seconds, call

    def give(self, question: str, answer: Any) -> None:
        self.answers[question] = answer

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.checkpoints.append(checkpoint)

    def add_models(self, models: Mapping[str, Model]) -> None:
        for role, model in models.items():
            self.models[role] = ModelSummary(model.name, model.can_write, model._traits.votes)

    def was_told(self, question: str) -> bool:
        """Whether reviewers have been notified of it."""
        return question in self._told

    def add_told(self, question: str) -> None:
        self._told |= {question}

    def add_stop(self, stop: Stop) -> None:
        self.stop = stop
        if stop.status == "paused":  # It has not yet come to the questions that were answered.
            self.pause_wanted = False
        else:
            self.answers.clear()


class ReplayRecord(RunRecord):
    """A copy of a record up to one of its checkpoints, in which no new call can be made."""

    def __init__(self, original: RunRecord, checkpoints: int) -> None:
        super().__init__(original.setup)
        self._original = original
        self.entries, self.seconds, self.calls = original.entries, original.seconds, original.calls
        self.checkpoints = original.checkpoints[:checkpoints]
        self.path, self.events = original.path[:], original.events[:]
        self.reopen()

    def key_of_prompt(self, role: str, system: str, user: str) -> Any:
        return self._original.key_of_prompt(role, system, user)

    def expect(self, call: JournalCall) -> None:
        super().expect(call)
        if call.slot not in self.calls:
            raise changed(call.label, "no such call")

    def went_on_without(self, call: JournalCall) -> bool:
        return call.slot not in self.calls

    def expect_overrun(self, call: JournalCall) -> None:
        self.expect(call)

    def begin(self, call: JournalCall, urgent: bool) -> None:
        if urgent:
            raise changed(call.label, "no result of it")
