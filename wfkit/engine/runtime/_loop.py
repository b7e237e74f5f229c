"""The one run loop."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from wfkit._errors import BadSetUp
from wfkit.engine._context import Context, run_in
from wfkit.engine._graph import Arrived, Node
from wfkit.engine._run import Run, run_of
from wfkit.engine._state import snapshot
from wfkit.engine._trace import node_states
from wfkit.engine.observe._hooks import HookRunner
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question, RunEnvironment
from wfkit.engine.runtime._journal import Journal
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
from wfkit.engine.runtime._signals import DeadlinePassed, Halt, UndeclaredExit, Waiting, explained
from wfkit.engine.store._names import find
from wfkit.engine.store._values import Unstorable
from wfkit.engine.tools._calls import undo_all
from wfkit.engine.tools._tool import CALLER, Caller, Tool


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
        run = RunLoop(flow, record, env, (world, Journal()) if make else None).run(None)
        if look:
            look(run, world)
        return run


class _NodeFailed(Exception):
    """A node raised an error that nothing handles, which is this one's cause."""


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
        self._ctx = Context(self._branch)
        if sandbox:
            self._branch.world, self._branch.sandbox = sandbox
        if env.hooks:
            self._branch.hooks = HookRunner(env.hooks, record, self._node_states)

    def run(self, steps: int | None) -> Run:
        """Until the end, a wait, or a pause after this many steps."""
        token = CALLER.set(Caller(self._branch.trace, live=self._branch.env.effects))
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
                    undo_all(self._branch, at.undo, self._tool_of)
                    self._checkpoint(at.todo, at.arrived, at.ending)
                elif at.ending:
                    return self._stop(at.ending.status)
                elif not at.todo:
                    return self._stop("completed")
                elif steps == 0 or self._record.pause_wanted:
                    return self._stop("paused")
                else:
                    self._step(at.todo, at.arrived)
                    if steps is not None:
                        steps -= 1
                if self._replaying:  # Its caller compares each checkpoint with the recorded one.
                    return self._stop("paused")
        except Waiting as waiting:
            return self._stop("waiting", waiting.questions)

    def _step(self, todo: tuple[str, ...], arrived: Arrived) -> None:
        """Run the nodes that are ready, and add the checkpoint that follows them."""
        record, branch, most = self._record, self._branch, self._flow.max_steps
        if len(record.path) + len(todo) > most:
            self._fail("max_steps", f'The limit of {most} steps came before "{todo[0]}".')
            return
        try:
            if branch.deadline is not None and not record.owed:
                branch.keep_deadline()
            record.path += todo
            if len(todo) == 1:
                taken = {todo[0]: self._run_node(todo[0], branch)}
            else:
                jobs = {f'Node "{name}"': partial(self._run_node, name) for name in todo}
                taken = dict(zip(todo, branch.in_parallel(jobs), strict=True))
            if record.owed:
                record.expect_no_more("the end of the node")
            ready, arrived = self._graph.next_step(taken, arrived)
            self._checkpoint(ready, arrived)
        except Unstorable as error:
            self._blame(todo[0], error)
        except DeadlinePassed:
            late = f'The deadline of {branch.deadline:g} s passed at "{todo[0]}".'
            self._fail("failed", late, imposed=True)
        except Exception as error:
            record.expect_no_more(f"a failure ({error})")
            cause = error.__cause__ if isinstance(error, _NodeFailed) else error
            self._fail("failed", str(error), cause, traced=cause is not error)

    def _run_node(self, name: str, branch: BranchState) -> tuple[str, ...]:
        node, trace = self._graph.nodes[name], branch.trace
        trace.node, branch.state._writable = name, node.writes
        ctx = self._ctx if branch is self._branch else Context(branch)
        trace.add("enter", {})
        try:
            if branch.hooks:
                returned = branch.with_hooks("node", name, partial(run_in, node.fn, ctx))
            else:
                returned = run_in(node.fn, ctx)
            targets = self._graph.targets_after(name, returned)
        except DeadlinePassed:
            trace.add("error", {"message": "The deadline passed."})
            raise
        except Exception as error:
            targets = self._recover(node, branch, error)
        for target in targets:
            trace.add("exit", {"to": target})
        return targets

    def _blame(self, node: str, error: Unstorable) -> None:
        """Fail the run in the name of the last node that wrote the key."""
        trace = self._branch.trace
        writers = [e.node for e in trace.events if e.kind == "write" and e.data["key"] == error.key]
        trace.node = writers[-1] if writers else node
        message = f'Node "{trace.node}" failed. {error}'
        trace.add("error", {"message": message})
        self._fail("failed", message, error, traced=True, imposed=True)

    def _recover(self, node: Node, branch: BranchState, error: Exception) -> tuple[str, ...]:
        """Where to go after a node's error, with its writes and its later effects given up."""
        message = f'Node "{node.name}" failed. {explained(error)}'
        # A fallback is for outside faults, and must not hide those of the workflow.
        handled = (node.optional or node.on_error) and not isinstance(
            error, BadSetUp | UndeclaredExit
        )
        branch.trace.add("skip" if handled and node.optional else "error", {"message": message})
        if not handled:
            raise _NodeFailed(message) from error
        at = self._record.at
        branch.state._revert(at.state)
        earlier = len(at.effects) if branch is self._branch else 0
        branch.abandoned += branch.effects[earlier:]
        branch.effects = branch.effects[:earlier]
        return (node.on_error,) if node.on_error else self._graph.targets(node.name, *node.exits)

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

    def _tool_of(self, effect: Effect) -> Tool | None:
        """The tool behind an effect, which another process may have caused."""
        if isinstance(tool := effect.tool or find(effect.home), Tool):
            return tool
        # A tool made inside a function has no name to import, so its node is replayed to get it.
        rerun = ReplayRecord(self._record, effect.call.place[0])
        env = replace(self._branch.env, journal=rerun, reviewer=None, hooks=())
        replaying = RunLoop(self._flow, rerun, env)
        if all(name in self._graph.nodes for name in rerun.at.todo):
            with suppress(Halt):
                replaying.run(1)
        seen = (*replaying._branch.effects, *replaying._branch.abandoned, *rerun.at.undo)
        return next((other.tool for other in seen if other.call.slot == effect.call.slot), None)
