"""Starting, resuming, forking and replaying a run, in memory or in a store."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any

from wfkit._errors import BadSetUp, InputError, listing, suggestion
from wfkit.engine._audit_plan import AuditPlan
from wfkit.engine._context import request_key
from wfkit.engine._copies import snapshot
from wfkit.engine._graph import END
from wfkit.engine._policy import first_requests
from wfkit.engine._run import FINAL, Run, run_of
from wfkit.engine._state import State
from wfkit.engine._trace import BY_HAND, Trace
from wfkit.engine.runtime._environment import Reviewer, RunEnvironment
from wfkit.engine.runtime._loop import RunLoop
from wfkit.engine.runtime._record import Checkpoint, ModelSummary, ReplayRecord, RunRecord, RunSetup
from wfkit.engine.runtime._retry import retry_point
from wfkit.engine.runtime._runnable import Runnable
from wfkit.engine.runtime._signals import Halt, RunBusy, changed
from wfkit.engine.tools._caller import CALLER
from wfkit.models._protocol import Identity, Model, Reply, Request, Traits

StorePath = str | os.PathLike[str] | None


class _JournalOnlyModel(Model):
    """Takes the place of a run's model when none is passed. It knows only old replies."""

    def __init__(self, role: str, summary: ModelSummary, replies: RunRecord) -> None:
        self.name, self.can_write, votes = summary
        self._traits, self._role, self._replies = Traits(votes=votes), role, replies

    def complete(self, request: Request) -> Reply:
        key = request_key(
            self._replies,
            self._role,
            request.messages,
            request.schema,
            request._choice,
            request.tools,
        )
        if isinstance(reply := self._replies.entries.get((key, request.repeat)), Reply):
            return reply
        raise Halt(f'Node "{request._origin.node}" needs a model. Pass one with llm= or --model.')

    def _identity(self) -> Identity:
        return Identity(self.name)


def absent_models(record: RunRecord) -> dict[str, Model]:
    models = record.models or {"default": ModelSummary("model", can_write=True, votes=1)}
    return {role: _JournalOnlyModel(role, summary, record) for role, summary in models.items()}


def is_live(flow: Runnable, acts_outside: bool) -> bool:
    """Whether a run that begins here has side effects.

    `acts_outside` says that it has models or stored runs of its own, which nothing would meter.
    """
    caller = CALLER.get()
    if caller and caller.evaluated and acts_outside:
        raise BadSetUp(
            f'A node ran workflow "{flow.name}" by itself, out of reach of the budget and the '
            "metrics. In a node, write ctx.run(flow, state)."
        )
    return caller.live if caller else True


def created(
    setup: RunSetup, store: StorePath, given: Iterable[str], audit: AuditPlan | None = None
) -> AbstractContextManager[RunRecord]:
    """A new record. `given` names the parameters that are not the workflow's defaults."""
    if store is None:
        return nullcontext(RunRecord(setup))
    from wfkit.engine.store._stored_record import create

    return create(store, setup, given, audit)


def first_run(store: str | os.PathLike[str], setup: RunSetup) -> Run:
    """The stored run that has the id of this new one."""
    from wfkit.engine.store._stored_record import as_it_stands

    run = as_it_stands(store, setup.id, wait=True)
    if run._record and (other := run._record.setup.workflow) != setup.workflow:
        raise InputError(f'Run "{setup.id}" belongs to workflow "{other}". Give another id.')
    return run


@contextmanager
def opened(flow: Runnable, run: Run | str, store: StorePath, *, claim: bool) -> Iterator[RunRecord]:
    """A run's record. With `claim`, nobody else can go on with it meanwhile."""
    held = run._record if isinstance(run, Run) else None
    store = store or (held.store if held else None)
    if store is not None:
        from wfkit.engine.store._stored_record import load

        with load(store, run.id if isinstance(run, Run) else str(run), claim) as stored:
            stored.complete_for(flow.params)
            yield stored
    elif held is None:
        raise InputError("Pass store= with a run's id, or pass the Run that flow.run returned.")
    elif not claim:
        yield held
    elif held.busy.acquire(blocking=False):
        try:
            yield held
        finally:
            held.busy.release()
    else:
        raise RunBusy(f'Run "{held.setup.id}" is being resumed by another thread.')


def start(
    flow: Runnable,
    record: RunRecord,
    first: Checkpoint,
    models: Mapping[str, Model],
    reviewer: Reviewer | None,
    steps: int | None,
) -> Run:
    """A new run. Its first checkpoint shares a commit with the names of its models."""
    env = _environment(flow, record, models, reviewer)
    record.add_models(models)
    record.add_checkpoint(first)
    run = RunLoop(flow, record, env).run(steps)
    _warn_of_changes(flow, run, env)
    return run


def go_on(
    flow: Runnable,
    record: RunRecord,
    models: Mapping[str, Model],
    reviewer: Reviewer | None,
    steps: int | None,
) -> Run:
    env, stop = _environment(flow, record, models, reviewer), record.stop
    if stop and (stop.status in FINAL or (stop.questions and not (reviewer or record.answers))):
        run = run_of(record, stop.status, snapshot(stop.state), stop.questions)
    else:
        record.add_models(models)
        before = len(record.entries), len(record.checkpoints), record.path[:], record.events[:]
        record.reopen()
        try:
            run = RunLoop(flow, record, env).run(steps)
        except Halt:
            if before[:2] == (len(record.entries), len(record.checkpoints)):
                # Nothing has happened, so its questions are still open.
                record.stop, record.path, record.events = stop, before[2], before[3]
                record.answers.clear()
            raise
    _warn_of_changes(flow, run, env)
    return run


def _environment(
    flow: Runnable, record: RunRecord, models: Mapping[str, Model], reviewer: Reviewer | None
) -> RunEnvironment:
    setup = record.setup
    return RunEnvironment(
        models, reviewer, record, setup.ticket, effects=setup.effects, hooks=flow.hooks
    )


def _warn_of_changes(flow: Runnable, run: Run, env: RunEnvironment) -> None:
    """Where the run departs from what its policy was tuned on."""
    if flow._policy:
        asked = first_requests(run.events, env.ticket.text)
        # A resumed run may have had other models before.
        asked = {node: a for node, a in asked.items() if a.role in env.models}
        models = {a.role: env.models[a.role]._identity() for a in asked.values()}
        for difference in flow._policy._differences(asked, models):
            warnings.warn(difference, stacklevel=4)


def announced(flow: Runnable, record: RunRecord, run: Run) -> Run:
    """Only once the run's claim is freed, since a reviewer may answer at once."""
    if run.questions and flow.notify and record.setup.effects:
        from wfkit.engine.human._notify import notify

        notify(flow.notify, record, run.questions)
    return run


def check_unchanged(flow: Runnable, record: RunRecord) -> None:
    """The path that the run has taken must still be a path through the graph."""
    graph, at = flow._graph, record.at
    if flow.name != record.setup.workflow:
        raise changed(f'workflow "{flow.name}"', f'"{record.setup.workflow}"')
    if (first := (record.path or at.todo or graph.start)[0]) not in graph.start:
        raise changed(f'the start "{graph.start[0]}"', f'"{first}"')
    links = graph.links()
    for kind, node, _, data in record.events[: at.events]:
        if kind == "exit" and data["to"] not in links.get(node, ()):
            allowed = _shown(links.get(node, ())) or "nothing"
            raise changed(f'{allowed} after "{node}"', _shown([data["to"]]))
    _check_nodes(flow, at)


def _check_nodes(flow: Runnable, point: Checkpoint) -> None:
    for name in point.todo:
        if name not in flow._graph.nodes:
            raise changed(f"one of the nodes {_shown(flow._graph.nodes)}", f'"{name}"')


def _shown(names: Iterable[str]) -> str:
    return listing(names).replace(f'"{END}"', "the end")


def step_in(record: RunRecord, edit: Mapping[str, Any] | None, again: bool) -> None:
    """Change the state between two steps, or go back to before the last one."""
    stop, name = record.stop, f'Run "{record.setup.id}"'
    at = record.at
    if at.ending or (stop and stop.status == "completed" and not again):
        raise InputError(f"{name} has ended. Use retry=True if it failed, or else flow.fork.")
    if at.undo or any(call.place[0] == len(record.checkpoints) for call in record.calls.values()):
        raise InputError(f"{name} is inside a node. Resume it with steps=1 first, or fork it.")
    new = at
    if again:
        earlier = [point for point in record.checkpoints if point.steps < at.steps]
        if not earlier:
            raise InputError(f"{name} has no step to run again.")
        undo = at.effects[len(earlier[-1].effects) :]
        for effect in undo:
            if not effect.undoable:
                raise InputError(f"{effect.name} has no undo, so running again would repeat it.")
        new = replace(earlier[-1], steps=at.steps, elapsed=at.elapsed, used=at.used, undo=undo)
    record.reopen()
    record.add_checkpoint(_edited(record, new, at.state, edit))


def take_on_again(record: RunRecord, edit: Mapping[str, Any] | None) -> None:
    """Put a failed run back to where it can go on."""
    point, shown = retry_point(record), record.at.state
    record.reopen()
    record.add_checkpoint(_edited(record, point, shown, edit))


def _edited(
    record: RunRecord, point: Checkpoint, shown: dict[str, Any], edit: Mapping[str, Any] | None
) -> Checkpoint:
    """The checkpoint with the edit, after events that lead to its state from the one last shown."""
    edited = State(point.state, Trace([]), point.shared)
    edited.update(snapshot(dict(edit or {})))
    state = State(shown, Trace(record.events))
    state._trace.node = BY_HAND
    state._become(edited._recorded)
    events, shared = len(record.events), edited._shared()
    return replace(point, state=edited._recorded, events=events, imposed=True, shared=shared)


def fork_point(flow: Runnable, record: RunRecord, step: int | str) -> Checkpoint:
    """The checkpoint before a step, which is a position in the path or a node's first visit."""
    steps = [*record.path[: record.at.steps], *record.at.todo]
    if isinstance(step, str) and step not in steps:
        raise InputError(
            f'The run did not come to "{step}". {suggestion(step, dict.fromkeys(steps))}'
        )
    index = steps.index(step) if isinstance(step, str) else step
    if index < 0:
        index += len(steps)
    before = [point for point in record.checkpoints if point.todo and point.steps <= index]
    if not before or index >= len(steps):
        first = record.checkpoints[0].steps
        raise InputError(f"The run has steps {first} to {len(steps) - 1}, and no step {step}.")
    _check_nodes(flow, before[-1])
    return before[-1]


def begin_fork(
    record: RunRecord, parent: RunRecord, point: Checkpoint, edit: Mapping[str, Any] | None
) -> None:
    """A fork never undoes its parent's effects."""
    record.path += parent.path[: point.steps]
    record.events += parent.events[: point.events]
    record.add_checkpoint(
        _edited(record, replace(point, effects=(), undo=(), lasting=()), point.state, edit)
    )


def replay(flow: Runnable, record: RunRecord) -> Run:
    """Each step again on the journal alone. What people and the deadline did is taken as it was."""
    rerun, setup = ReplayRecord(record, 1), record.setup
    env = RunEnvironment(absent_models(record), None, rerun, setup.ticket, effects=setup.effects)
    for before, recorded in pairwise(record.checkpoints):
        rerun.reopen()
        if recorded.imposed:
            rerun.path += record.path[before.steps : recorded.steps]
            rerun.events += record.events[before.events : recorded.events]
            rerun.add_checkpoint(replace(recorded, events=len(rerun.events)))
            continue
        RunLoop(flow, rerun, env).run(None)
        now = rerun.at
        if (now.todo, bool(now.ending)) != (recorded.todo, bool(recorded.ending)):
            raise changed(f"{_next(now)} after {_shown(before.todo)}", _next(recorded))
    rerun.reopen()
    if record.stop and record.stop.questions:
        return RunLoop(flow, rerun, env).run(None)
    status = record.stop.status if record.stop else "interrupted"
    return run_of(rerun, status, snapshot(rerun.at.state), keep=False)


def _next(point: Checkpoint) -> str:
    return f"a failure ({point.ending.error})" if point.ending else _shown(point.todo or [END])
