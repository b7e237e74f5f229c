"""One thread of a run. Parallel branches each get a lane, and are joined in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from wfkit._errors import InputError
from wfkit.engine._state import State
from wfkit.engine._trace import Entry, Trace, new
from wfkit.engine.runtime._environment import RunEnvironment
from wfkit.engine.runtime._journal import Journal, JournalCall, key_of
from wfkit.engine.runtime._record import Checkpoint, Effect, RunRecord
from wfkit.engine.runtime._signals import DeadlinePassed, Waiting
from wfkit.models._protocol import Reply

if TYPE_CHECKING:
    from wfkit.engine.observe._hooks import HookRunner

_T = TypeVar("_T")
_counting = Lock()
_USED = Checkpoint._fields.index("used")


class BranchState:
    sandbox: Journal | None = None
    """If `place` is a throwaway, the journal of the calls on it, which no other run may share."""
    watch: HookRunner | None = None
    _parent: tuple[BranchState, int, int] | None
    _way: tuple[int, ...] = ()
    _forked = 0, 0
    """The step in which it last branched, and how often it did in that step."""

    def __init__(
        self, record: RunRecord, world: RunEnvironment, deadline: float | None, place: Any
    ) -> None:
        """At the record's last checkpoint."""
        self.record, self.world, self.deadline = record, world, deadline
        self.place = place
        """What tools get as `world`."""
        self.guarded: set[str] = set()
        """The roles that the run has asked `can_write` about."""
        _, state, _, _, spent, used, _, effects, _, _, _ = record.marks[-1]
        self.trace = Trace(record.events)
        self.state = State(state, self.trace)
        self.used: dict[str, int] = used
        """A checkpoint shares it, so it is copied before a step's first change."""
        self.effects: tuple[Effect, ...] = effects
        self.abandoned: tuple[Effect, ...] = ()
        """The effects of nodes that failed while the run goes on."""
        self._now = now = None if world.recorded_time else world.clock.now
        self.spent: float = spent
        self.excused = now() if now else 0.0
        """Seconds that count although the clock did not see them, and the other way round."""
        self._branches: Sequence[BranchState] = ()
        self._parent = None

    def position(self) -> tuple[int, ...]:
        """The step, then the way to this branch."""
        return self._way or (len(self.record.marks),)

    def call(self, label: str, key: Any) -> JournalCall:
        """The next call with this key."""
        if self._branches:
            raise InputError("A parallel branch must use the ctx that it is given.")
        with _counting:
            if (used := self.used) is self.record.marks[-1][_USED]:
                used = self.used = used.copy()
            turn = used.get(key, 0)
            used[key] = turn + 1
        repeat = turn if self._parent is None else self._repeat(key, turn)
        return new(JournalCall, ((key, repeat), self.position(), label))

    def add_effect(self, effect: Effect) -> None:
        with _counting:
            self.effects += (effect,)

    def _repeat(self, key: str, turn: int) -> int:
        """Branches are dealt numbers in turn, so that none depends on which thread came first."""
        if self._parent is None:
            return turn
        parent, index, width = self._parent
        return parent._repeat(key, parent.used.get(key, 0) + index + width * turn)

    def recall(
        self, call: JournalCall, perform: Callable[[], _T], journal: Journal | None = None
    ) -> _T:
        """The recorded result, or else that of `perform`. A recorded error is raised again."""
        world, slot = self.world, call.slot
        journal = journal or world.journal
        journal.expect(call)
        known = slot in journal.entries
        if not known:
            start, excused = world.clock.now(), self.excused
            try:
                outcome: object = perform()
            except Exception as error:
                outcome = error
            seconds = world.clock.now() - start - (self.excused - excused)
            if world.recorded_time and isinstance(outcome, Reply):
                seconds = outcome.seconds
            journal.finish(call, outcome, seconds if seconds > 0.0 else 0.0)
        if known or world.recorded_time:
            self.spent += journal.seconds.get(slot, 0.0)
        result: _T = journal.entries[slot]
        if isinstance(result, Exception):
            raise result
        return result

    def read(self, what: str, reading: Callable[[], _T]) -> _T:
        return self.recall(self.call(what, key_of(what)), reading)

    def watched(self, kind: str, name: str, work: Callable[[], _T], **data: Any) -> _T:
        watch = self.watch
        return watch.around(kind, name, self.state, work, data) if watch else work()

    def elapsed(self) -> float:
        now = self._now
        return self.spent if now is None else now() - self.excused + self.spent

    def keep_deadline(self, call: JournalCall | None = None) -> None:
        """A call made before a crash is picked up in any case, since it may need undoing."""
        deadline, world = self.deadline, self.world
        late = deadline is not None and self.elapsed() >= deadline
        if late and (call is None or world.recorded_time or not world.journal.has_begun(call.slot)):
            raise DeadlinePassed

    def events(self) -> list[Entry]:
        """Its events so far, with those of the branches under way."""
        return [*self.trace.events, *(e for branch in self._branches for e in branch.events())]

    def branch(self, jobs: Mapping[str, Callable[[BranchState], _T]]) -> list[_T]:
        """Do the jobs at once, each on its own copy of the state. All end before any is judged."""
        self.state._record_changes_in_place()
        step, (last, forks) = self.position()[0], self._forked
        self._forked = step, forks + 1 if step == last else 1
        lanes = [self._new_branch(index, len(jobs)) for index in range(len(jobs))]
        results: list[Any] = [None] * len(jobs)
        raised: dict[int, BaseException] = {}

        def attempt(index: int, job: Callable[[BranchState], _T]) -> None:
            try:
                results[index] = job(lanes[index])
            except BaseException as error:
                raised[index] = error

        self._branches = lanes
        try:
            self.world.side_by_side([partial(attempt, *j) for j in enumerate(jobs.values())])
        finally:
            self._branches = ()
        conflict = self._join(dict(zip(jobs, lanes, strict=True)))
        if errors := [raised[index] for index in sorted(raised)] + conflict:
            raise _foremost(errors)
        return results

    def _new_branch(self, index: int, width: int) -> BranchState:
        lane = copy(self)
        lane.state = self.state._branch()
        lane.trace, lane._parent, lane._forked = lane.state._trace, (self, index, width), (0, 0)
        lane.used, lane.effects, lane.abandoned, lane._branches = {}, (), (), ()
        lane._way = *self.position(), self._forked[1], index
        return lane

    def _join(self, lanes: Mapping[str, BranchState]) -> list[InputError]:
        before, writers, conflicts = self.used, dict[str, str](), []
        self.used = used = dict(before)
        for index, (name, lane) in enumerate(lanes.items()):
            self.trace.events += lane.trace.events
            self.effects += lane.effects
            self.abandoned += lane.abandoned
            self.spent, self.excused = max(self.spent, lane.spent), max(self.excused, lane.excused)
            for key, turns in lane.used.items():
                reached = before.get(key, 0) + index + len(lanes) * (turns - 1) + 1
                used[key] = max(used.get(key, 0), reached)
            for key in lane.state._written():
                if (first := writers.setdefault(key, name)) != name:
                    conflicts.append(
                        InputError(
                            f'{first} and {name} ran in parallel and both wrote "{key}". Give '
                            "each its own key, and combine them afterwards."
                        )
                    )
                self.state._adopt(key, lane.state)
        return conflicts


def _foremost(errors: list[BaseException]) -> BaseException:
    """Nobody is asked about a run that has failed, unless an effect is in doubt."""
    for error in errors:
        if not isinstance(error, Exception | Waiting | DeadlinePassed):
            return error
    questions = [q for error in errors if isinstance(error, Waiting) for q in error.questions]
    failures = [error for error in errors if not isinstance(error, Waiting)]
    if not failures:
        return Waiting(*questions)
    doubts = [question for question in questions if question.kind == "doubt"]
    return Waiting(*doubts) if doubts else failures[0]
