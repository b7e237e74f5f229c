"""One thread of a run. Parallel branches each get their own, and are joined in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from wfkit._errors import InputError
from wfkit.engine._state import State
from wfkit.engine._trace import Event, Trace
from wfkit.engine.observe._hooks import HookRunner
from wfkit.engine.runtime._environment import RunEnvironment
from wfkit.engine.runtime._journal import Journal, JournalCall, Slot, key_of
from wfkit.engine.runtime._record import Effect, RunRecord
from wfkit.engine.runtime._signals import DeadlinePassed, Waiting
from wfkit.engine.runtime._time_limit import OutOfTime, TimeLimit
from wfkit.models._protocol import Reply

_T = TypeVar("_T")
_counting = Lock()


class BranchState:
    """The state, trace and effects of one thread of a run. All its calls pass through `recall`."""

    limits: tuple[TimeLimit, ...] = ()
    """The time-outs of the nodes that it is inside."""
    failed: frozenset[Slot] = frozenset()
    """The calls that ended earlier attempts at its node, and are made anew."""
    _outer: BranchState | None = None
    has_own_world = False
    """Whether it is in a sub-workflow whose `world` is not the run's."""

    def __init__(
        self, record: RunRecord, env: RunEnvironment, deadline: float | None, world: Any
    ) -> None:
        """At the record's last checkpoint."""
        at = record.at
        self.record, self.env, self.deadline = record, env, deadline
        self.params = record.setup.params
        self.history = record.events
        """The events of its workflow, which may be a sub-workflow."""
        self.world = self.declared_world = world
        """What tools get as their `world`."""
        self.sandbox: Journal | None = None
        """If that is a throwaway, the journal of the calls on it, which no other run may share."""
        self.hooks: HookRunner | None = None
        self.guarded: set[str] = set()
        """The roles that the run has asked `can_write` about."""
        self.reported: set[Slot] = set()
        """The effects that a person has been told of, after an agent gave up."""
        self.trace = Trace(record.events)
        self.state = State(at.state, self.trace, at.shared)
        self.used = dict(at.used)
        self.effects = at.effects
        self.abandoned: tuple[Effect, ...] = ()
        """The effects of nodes that failed while the run goes on."""
        self.spent = at.elapsed
        self.excused = 0.0 if env.recorded_time else env.clock.now()
        """Seconds that count although the clock did not see them, and the other way round."""
        self._branches: Sequence[BranchState] = ()
        self._parent: tuple[BranchState, int, int] | None = None
        """The branch that it came from, its index among that one's branches, and their number."""
        self._position: tuple[int, ...] = ()
        self._forked = 0, 0
        """The step in which it last branched, and how often it did in that step."""

    def position(self) -> tuple[int, ...]:
        """The step, then the indices that lead to this branch."""
        return self._position or (len(self.record.checkpoints),)

    def call(self, label: str, key: Any) -> JournalCall:
        """The next call with this key."""
        if self._branches:
            raise InputError("A parallel branch must use the ctx that it is given.")
        with _counting:
            turn = self.used.get(key, 0)
            self.used[key] = turn + 1
        slot = key, self._repeat(key, turn)
        if self.failed and slot in self.failed:
            return self.call(label, key)
        return JournalCall(slot, self.position(), label)

    def add_effects(self, effects: Iterable[Effect]) -> None:
        """One that a second attempt at a node has replayed counts once."""
        with _counting:
            for effect in effects:
                if all(effect.call.slot != known.call.slot for known in self.effects):
                    self.effects += (effect,)
                    for limit in self.limits:
                        limit.effects.append(effect)

    def has_made(self, effect: Effect) -> bool:
        """Whether this branch, or one that it came from, counts the effect as its own."""
        known = any(effect.call.slot == other.call.slot for other in self.effects)
        return known or (self._outer is not None and self._outer.has_made(effect))

    def slots_of(self, errors: Sequence[BaseException]) -> frozenset[Slot]:
        """The calls that raised any of these errors."""
        entries = self.env.journal.entries | (self.sandbox.entries if self.sandbox else {})
        return frozenset(s for s, result in entries.items() if any(result is e for e in errors))

    def inner(self, state: State) -> BranchState:
        """A branch that goes on from this one with another state, until `take_over`."""
        branch = copy(self)
        branch.state, branch.trace = state, state._trace
        branch.effects, branch.abandoned, branch._outer = (), (), self
        return branch

    def take_over(self, inner: BranchState) -> None:
        """Count the calls, effects and time of an inner branch as this one's."""
        self.add_effects(inner.effects)
        with _counting:
            self.abandoned += tuple(e for e in inner.abandoned if e not in self.abandoned)
            for key, turns in list(inner.used.items()):
                self.used[key] = max(turns, self.used.get(key, 0))
        self.spent, self.excused = max(self.spent, inner.spent), max(self.excused, inner.excused)
        self._forked = inner._forked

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
        env, slot = self.env, call.slot
        journal = journal or env.journal
        known = slot in journal.entries
        if self.limits and not known and any(limit.expired for limit in self.limits):
            raise OutOfTime
        journal.expect(call)
        if not known:
            start, excused = env.clock.now(), self.excused
            try:
                outcome: object = perform()
            except Exception as error:
                outcome = error
            if self.limits and any(limit.has_cut_off for limit in self.limits):
                raise OutOfTime
            seconds = env.clock.now() - start - (self.excused - excused)
            if env.recorded_time and isinstance(outcome, Reply):
                seconds = outcome.seconds
            journal.finish(call, outcome, max(0.0, seconds))
        if known or env.recorded_time:
            self.spent += journal.seconds.get(slot, 0.0)
        result: _T = journal.entries[slot]
        if isinstance(result, Exception):
            raise result
        return result

    def read(self, what: str, reading: Callable[[], _T]) -> _T:
        return self.recall(self.call(what, key_of(what)), reading)

    def with_hooks(self, kind: str, name: str, work: Callable[[], _T], **data: Any) -> _T:
        return self.hooks.around(kind, name, self.state, work, data) if self.hooks else work()

    def elapsed(self) -> float:
        if self.env.recorded_time:
            return self.spent
        return self.env.clock.now() - self.excused + self.spent

    def keep_deadline(self, call: JournalCall | None = None) -> None:
        """A call made before a crash is picked up in any case, since it may need undoing."""
        deadline, env = self.deadline, self.env
        late = deadline is not None and self.elapsed() >= deadline
        if late and (call is None or env.recorded_time or not env.journal.has_begun(call.slot)):
            raise DeadlinePassed

    def events(self) -> list[Event]:
        """Its events so far, with those of the branches under way."""
        return [*self.trace.events, *(e for branch in self._branches for e in branch.events())]

    def in_parallel(self, jobs: Mapping[str, Callable[[BranchState], _T]]) -> list[_T]:
        """Do the jobs at once, each on its own copy of the state. All end before any is judged."""
        self.state._record_changes_in_place()
        step, (last, forks) = self.position()[0], self._forked
        self._forked = step, forks + 1 if step == last else 1
        branches = [self._new_branch(index, len(jobs)) for index in range(len(jobs))]
        results: list[Any] = [None] * len(jobs)
        raised: dict[int, BaseException] = {}

        def attempt(index: int, job: Callable[[BranchState], _T]) -> None:
            try:
                results[index] = job(branches[index])
            except BaseException as error:
                raised[index] = error

        self._branches = branches
        try:
            self.env.side_by_side([partial(attempt, *j) for j in enumerate(jobs.values())])
        finally:
            self._branches = ()
        conflict = self._join(dict(zip(jobs, branches, strict=True)))
        if errors := [raised[index] for index in sorted(raised)] + conflict:
            raise _foremost(errors)
        return results

    def _new_branch(self, index: int, width: int) -> BranchState:
        branch = self.inner(self.state._branch())
        branch._parent, branch._forked = (self, index, width), (0, 0)
        branch.used, branch._branches = {}, ()
        branch._position = *self.position(), self._forked[1], index
        return branch

    def _join(self, branches: Mapping[str, BranchState]) -> list[InputError]:
        before, writers, conflicts = self.used, dict[str, str](), []
        self.used = used = dict(before)
        for index, (name, branch) in enumerate(branches.items()):
            self.trace.events += branch.trace.events
            self.effects += branch.effects
            self.abandoned += branch.abandoned
            self.spent = max(self.spent, branch.spent)
            self.excused = max(self.excused, branch.excused)
            for key, turns in branch.used.items():
                reached = before.get(key, 0) + index + len(branches) * (turns - 1) + 1
                used[key] = max(used.get(key, 0), reached)
            for key in branch.state._written():
                if (first := writers.setdefault(key, name)) != name:
                    conflicts.append(
                        InputError(
                            f'{first} and {name} ran in parallel and both wrote "{key}". Give '
                            "each its own key, and combine them afterwards."
                        )
                    )
                self.state._adopt(key, branch.state)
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
