"""The one run loop."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from wfkit.engine._context import Context
from wfkit.engine._copies import snapshot
from wfkit.engine._graph import Arrived
from wfkit.engine._run import Run, run_of
from wfkit.engine._trace import node_states
from wfkit.engine.observe._hooks import HookRunner
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question, RunEnvironment
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.runtime._nodes import NodeFailed, NodeRunner
from wfkit.engine.runtime._record import (
    Checkpoint,
    Effect,
    Ending,
    ReplayRecord,
    RunRecord,
    RunSetup,
    Status,
    Stop,
)
from wfkit.engine.runtime._runnable import Runnable
from wfkit.engine.runtime._signals import DeadlinePassed, Halt, Waiting
from wfkit.engine.store._names import find
from wfkit.engine.store._values import Unstorable
from wfkit.engine.tools._caller import CALLER, EVALUATED, Caller, follow_threads
from wfkit.engine.tools._tool import Tool
from wfkit.engine.tools._undo import undo_all


def execute(
    flow: Runnable,
    state: Mapping[str, Any],
    params: Mapping[str, Any],
    env: RunEnvironment,
    run_id: str,
    look: Callable[[Run, Any], object] | None = None,
) -> Run:
    """Run a checked workflow once, in an environment of the caller's making.

    `look` gets the run and its tools' `world`, before a throwaway one is cleared away.
    """
    graph = flow._graph
    record = RunRecord(RunSetup(run_id, flow.name, graph.names, params, env.ticket, env.effects))
    record.add_checkpoint(Checkpoint(graph.start, snapshot(dict(state))))
    make = None if env.effects else flow.sandbox
    with make(snapshot(dict(state))) if make else nullcontext(flow.world) as world:
        follow_threads()
        EVALUATED.add(record)
        try:
            run = RunLoop(flow, record, env, (world, Journal()) if make else None).run(None)
        finally:
            EVALUATED.discard(record)
        if look:
            look(run, world)
        return run


class RunLoop:
    """Takes a record on from its last checkpoint. One that has run before is reopened first."""

    def __init__(
        self,
        flow: Runnable,
        record: RunRecord,
        env: RunEnvironment,
        sandbox: tuple[Any, Journal] | None = None,
    ) -> None:
        self._flow, self._graph, self._record = flow, flow._graph, record
        self._cause: Exception | None = None
        self._replaying = isinstance(record, ReplayRecord)
        deadline = None if self._replaying else flow.deadline
        self._branch = BranchState(record, env, deadline, flow.world)
        self._nodes = NodeRunner(self._graph, self._branch, Context)
        if sandbox:
            self._branch.world, self._branch.sandbox = sandbox
        if env.hooks:
            self._branch.hooks = HookRunner(env.hooks, record, self._node_states)

    def run(self, steps: int | None) -> Run:
        """Until the end, a wait, or a pause after this many steps."""
        env, outer = self._branch.env, CALLER.get()
        evaluated = env.journal is not self._record or (outer is not None and outer.evaluated)
        token = CALLER.set(Caller(self._branch.trace, env.effects, evaluated))
        try:
            if self._branch.hooks:
                return self._branch.with_hooks("run", self._flow.name, partial(self._loop, steps))
            return self._loop(steps)
        finally:
            CALLER.reset(token)

    def _loop(self, steps: int | None) -> Run:
        try:
            while True:
                at = self._record.at
                if at.undo:
                    undo_all(self._branch, at.undo, self._with_tool)
                    self._checkpoint(at.todo, at.arrived, at.ending)
                elif at.ending:
                    return self._stop(at.ending.status)
                elif not at.todo:
                    return self._stop("completed")
                elif steps == 0 or self._record.pause_wanted:
                    return self._stop("paused")
                else:
                    self._step(at)
                    if steps is not None:
                        steps -= 1
                if self._replaying:  # Its caller compares each checkpoint with the recorded one.
                    return self._stop("paused")
        except Waiting as waiting:
            return self._stop("waiting", waiting.questions)

    def _step(self, at: Checkpoint) -> None:
        """Run the nodes that are ready, and add the checkpoint that follows them."""
        record, branch, most = self._record, self._branch, self._flow.max_steps
        todo = at.todo
        if len(record.path) + len(todo) > most:
            self._fail("max_steps", f'The limit of {most} steps came before "{todo[0]}".')
            return
        try:
            if branch.deadline is not None and not record.owed:
                branch.keep_deadline()
            record.path += todo
            taken = self._nodes.step(todo, at.state, at.shared)
            if record.owed:
                record.expect_no_more("the end of the node")
            ready, arrived = self._graph.next_step(taken, at.arrived)
            self._checkpoint(ready, arrived)
        except Unstorable as error:
            self._blame(todo[0], error)
        except DeadlinePassed:
            late = f'The deadline of {branch.deadline:g} s passed at "{todo[0]}".'
            self._fail("failed", late, imposed=True)
        except Exception as error:
            record.expect_no_more(f"a failure ({error})")
            cause = error.__cause__ if isinstance(error, NodeFailed) else error
            self._fail("failed", str(error), cause, traced=cause is not error)

    def _blame(self, node: str, error: Unstorable) -> None:
        """Fail the run in the name of the last node that wrote the key."""
        trace = self._branch.trace
        writers = [e.node for e in trace.events if e.kind == "write" and e.data["key"] == error.key]
        trace.node = writers[-1] if writers else node
        message = f'Node "{trace.node}" failed. {error}'
        trace.add("error", {"message": message})
        self._fail("failed", message, error, traced=True, imposed=True)

    def _fail(
        self,
        status: Status,
        message: str,
        cause: Any = None,
        *,
        traced: bool = False,
        imposed: bool = False,
    ) -> None:
        """The failure is a checkpoint, so that no resume goes forward from half a rollback."""
        branch, self._cause = self._branch, cause
        if not traced:
            branch.trace.node = ""
            branch.trace.add("error", {"message": message})
        branch.effects, branch.abandoned = (), branch.effects + branch.abandoned
        self._checkpoint((), (), Ending(status, message), imposed)

    def _checkpoint(
        self,
        todo: tuple[str, ...],
        arrived: Arrived,
        ending: Ending | None = None,
        imposed: bool = False,
    ) -> None:
        record, branch = self._record, self._branch
        checkpoint = Checkpoint(
            todo=todo,
            state=branch.state._recorded.copy(),
            steps=len(record.path),
            events=len(record.events),
            elapsed=branch.elapsed(),
            used=branch.used.copy(),
            arrived=arrived,
            effects=branch.effects,
            undo=branch.abandoned,
            ending=ending,
            imposed=imposed,
            shared=branch.state._shared() if branch.state._copied and not ending else (),
            lasting=record.checkpoints[-1].lasting,
        )
        record.add_checkpoint(checkpoint)
        branch.abandoned = ()

    def _stop(self, status: Status, questions: tuple[Question, ...] = ()) -> Run:
        record, state = self._record, self._branch.state
        record.add_stop(Stop(status, state._recorded, questions))
        resumable = self._branch.env.journal is record
        return run_of(record, status, state._values, questions, self._cause, resumable)

    def _node_states(self) -> dict[str, str]:
        ended = not (self._record.at.todo or self._record.at.undo)
        return node_states(self._graph.names, self._branch.events(), ended)

    def _with_tool(self, effect: Effect) -> Effect:
        """The effect with its tool, which it lacks if it was read from a store."""
        if isinstance(tool := effect.tool or find(effect.home), Tool):
            return effect._replace(tool=tool)
        # A tool made inside a function has no name to import, so its node is replayed to get it.
        rerun = ReplayRecord(self._record, effect.call.place[0])
        env = replace(self._branch.env, journal=rerun, reviewer=None, hooks=())
        replaying = RunLoop(self._flow, rerun, env)
        if all(name in self._graph.nodes for name in rerun.at.todo):
            with suppress(Halt):
                replaying.run(1)
        seen = (*replaying._branch.effects, *replaying._branch.abandoned, *rerun.at.undo)
        for other in seen:
            if other.call.slot == effect.call.slot:
                return effect._replace(tool=other.tool, world=other.world)
        return effect
