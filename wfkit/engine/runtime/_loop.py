"""The one run loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from wfkit._errors import BadSetUp
from wfkit.engine._context import Context, run_in
from wfkit.engine._graph import Arrived, Node, Transition
from wfkit.engine._run import Run, Status, run_of
from wfkit.engine._state import snapshot
from wfkit.engine._trace import node_states
from wfkit.engine.observe._hooks import HookRunner
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question, RunEnvironment
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.runtime._record import (
    Effect,
    ReplayRecord,
    RunRecord,
    RunSetup,
    Stop,
    first_checkpoint,
)
from wfkit.engine.runtime._signals import DeadlinePassed, Halt, UndeclaredExit, Waiting, explained
from wfkit.engine.store._values import Unstorable, find
from wfkit.engine.tools._calls import undo_all
from wfkit.engine.tools._tool import CALLER, Tool

if TYPE_CHECKING:
    from wfkit.engine._workflow import Workflow


def execute(
    flow: Workflow,
    state: Mapping[str, Any],
    params: Mapping[str, Any],
    world: RunEnvironment,
    run_id: str,
    look: Callable[[Run, Any], object] | None = None,
) -> Run:
    """Run a checked workflow once, in a world of the caller's making.

    `look` gets the run and its tools' `world`, before a throwaway one is cleared away.
    """
    graph = flow._graph
    record = RunRecord(
        RunSetup(run_id, flow.name, graph.names, params, world.ticket, world.effects)
    )
    record.add_checkpoint(first_checkpoint(graph.start, state))
    make = None if world.effects else flow.sandbox
    with make(snapshot(dict(state))) if make else nullcontext(flow.world) as place:
        run = RunLoop(flow, record, world, (place, Journal()) if make else None).run(None)
        if look:
            look(run, place)
        return run


class _NodeFailed(Exception):
    """Its cause is what the node raised."""


_ENTERED: Mapping[str, Any] = {}


def _run_watched(fn: Callable[[Context], Any], ctx: Context) -> Any:
    return ctx._lane.watched("node", ctx._trace.node, partial(run_in, fn, ctx))


class RunLoop:
    """Takes a record on from its last checkpoint. One that has run before is reopened first."""

    __slots__ = ("_cause", "_ctx", "_flow", "_graph", "_lane", "_record")

    def __init__(
        self,
        flow: Workflow,
        record: RunRecord,
        world: RunEnvironment,
        sandbox: tuple[Any, Journal] | None = None,
    ) -> None:
        self._flow, self._graph, self._record = flow, flow._graph, record
        self._cause: Exception | None = None
        deadline = None if type(record) is ReplayRecord else flow.deadline
        self._lane = lane = BranchState(record, world, deadline, flow.world)
        self._ctx = Context(lane)
        if sandbox:
            lane.place, lane.sandbox = sandbox
        if world.hooks:
            lane.watch = HookRunner(world.hooks, record, self._node_states)

    def run(self, steps: int | None) -> Run:
        """Until the end, a wait, or a pause after this many steps."""
        lane = self._lane
        token = CALLER.set((lane.trace, lane.world.effects, False, False))
        try:
            if lane.world.hooks:
                return lane.watched("run", self._flow.name, partial(self._loop, steps))
            return self._loop(steps)
        finally:
            CALLER.reset(token)

    def _loop(self, steps: int | None) -> Run:
        record = self._record
        once = type(record) is ReplayRecord
        try:
            while True:
                todo, _, _, _, _, _, arrived, _, undo, ending, _ = record.marks[-1]
                if undo:
                    undo_all(self._lane, undo, self._tool_of)
                    self._checkpoint(todo, arrived, ending)
                elif ending:
                    return self._stop(ending[0])
                elif not todo:
                    return self._stop("completed")
                elif steps == 0 or record.pause_wanted:
                    return self._stop("paused")
                else:
                    self._step(todo, arrived, steps is None and not once)
                    steps = steps and steps - 1
                if once:
                    return self._stop("paused")
        except Waiting as waiting:
            return self._stop("waiting", waiting.questions)

    def _step(self, todo: tuple[str, ...], arrived: Arrived, onward: bool) -> None:
        """With `onward`, also the steps after it that need no look at the limits."""
        record, lane, most = self._record, self._lane, self._flow.max_steps
        if (left := most - len(record.path) - len(todo)) < 0:
            return self._fail("max_steps", f'The limit of {most} steps came before "{todo[0]}".')
        try:
            if record.owed:
                onward = False
            elif lane.deadline is not None:
                onward = False
                lane.keep_deadline()
            record.path += todo
            if len(todo) > 1:
                jobs = {f'Node "{name}"': partial(self._walk, name, arrived, 0) for name in todo}
                ways = [way for ways in lane.branch(jobs) for way in ways]
            elif not (ways := self._walk(todo[0], arrived, left if onward else 0, lane)):
                return None
            record.expect_no_more("the end of the node")
            return self._checkpoint(*self._graph.next_step(ways, arrived))
        except Unstorable as error:
            return self._blame(todo[0] if len(todo) > 1 else record.path[-1], error)
        except DeadlinePassed:
            late = f'The deadline of {lane.deadline:g} s passed at "{todo[0]}".'
            return self._fail("failed", late, imposed=True)
        except Exception as error:
            record.expect_no_more(f"a failure ({error})")
            cause = error.__cause__ if isinstance(error, _NodeFailed) else error
            return self._fail("failed", str(error), cause, traced=cause is not error)

    def _walk(
        self, name: str, arrived: Arrived, further: int, lane: BranchState
    ) -> list[Transition]:
        """Run a node, and up to `further` that follow alone, with a checkpoint between each two.

        Returns the last one's way, unless it has its checkpoint too. Most of a run's time is spent
        here, so events and checkpoints are made in place.
        """
        record, state, trace = self._record, lane.state, lane.trace
        ctx = self._ctx if lane is self._lane else Context(lane)
        path, events, start, recorded = record.path, trace.events, trace.start, state._recorded
        stations, keep = self._graph.stations, record.checkpointer()
        run = _run_watched if lane.world.hooks else run_in
        while True:
            trace.node = name
            fn, state._writable, ways = stations[name]
            events.append(("enter", name, perf_counter() - start, _ENTERED))
            try:
                returned = run(fn, ctx)
                try:
                    way = ways[returned]
                except (KeyError, TypeError):
                    raise self._graph.nodes[name].undeclared(returned) from None
            except DeadlinePassed:
                trace.add("error", message="The deadline passed.")
                raise
            except Exception as error:
                way, further = self._recover(self._graph.nodes[name], lane, error), 0
            for data in way.traced:
                events.append(("exit", name, perf_counter() - start, data))
            ready = way.ready
            if ready is None or not further:
                return [way]
            keep((ready, recorded.copy(), len(path), len(events), lane.elapsed(), lane.used,
                  arrived, lane.effects, (), None, False))  # fmt: skip
            if not ready or record.pause_wanted:
                return []
            (name,) = ready
            path.append(name)
            further -= 1

    def _blame(self, node: str, error: Unstorable) -> None:
        """Fail the run in the name of the last node that wrote the key."""
        trace = self._lane.trace
        writers = [
            name
            for kind, name, _, data in trace.events
            if kind == "write" and data["key"] == error.key
        ]
        trace.node = writers[-1] if writers else node
        message = f'Node "{trace.node}" failed. {error}'
        trace.add("error", message=message)
        self._fail("failed", message, error, traced=True, imposed=True)

    def _recover(self, node: Node, lane: BranchState, error: Exception) -> Transition:
        """The way on after a node's error, with its writes and its later effects given up."""
        message = f'Node "{node.name}" failed. {explained(error)}'
        # A fallback is for the world's faults, and must not hide those of the workflow.
        handled = (node.optional or node.on_error) and not isinstance(
            error, BadSetUp | UndeclaredExit
        )
        lane.trace.add("skip" if handled and node.optional else "error", message=message)
        if not handled:
            raise _NodeFailed(message) from error
        at = self._record.at
        lane.state._revert(at.state)
        earlier = len(at.effects) if lane is self._lane else 0
        lane.abandoned += lane.effects[earlier:]
        lane.effects = lane.effects[:earlier]
        if node.on_error:
            return self._graph.way(node.name, (node.on_error,))
        return self._graph.way(node.name, self._graph.targets(node.name, *node.exits))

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
        lane, self._cause = self._lane, cause
        if not traced:
            lane.trace.node = ""
            lane.trace.add("error", message=message)
        lane.effects, lane.abandoned = (), lane.effects + lane.abandoned
        self._checkpoint((), (), (status, message), imposed)

    def _checkpoint(
        self,
        todo: tuple[str, ...],
        arrived: Arrived,
        ending: tuple[Status, str] | None = None,
        imposed: bool = False,
    ) -> None:
        record, lane = self._record, self._lane
        so_far = lane.state._recorded.copy(), len(record.path), len(record.events), lane.elapsed()
        record.add_checkpoint(
            (todo, *so_far, lane.used, arrived, lane.effects, lane.abandoned, ending, imposed)
        )
        lane.abandoned = ()

    def _stop(self, status: Status, questions: tuple[Question, ...] = ()) -> Run:
        record, state = self._record, self._lane.state
        record.add_stop(Stop(status, state._recorded, questions))
        resumable = self._lane.world.journal is record
        return run_of(record, status, state._values, questions, self._cause, resumable)

    def _node_states(self) -> dict[str, str]:
        ended = not (self._record.at.todo or self._record.at.undo)
        return node_states(self._graph.names, self._lane.events(), ended)

    def _tool_of(self, effect: Effect) -> Tool | None:
        """The tool behind an effect, which another process may have caused."""
        if isinstance(tool := effect.tool or find(effect.home), Tool):
            return tool
        # A tool made inside a function has no name to import, so its node is replayed to get it.
        rerun = ReplayRecord(self._record, effect.call.place[0])
        world = replace(self._lane.world, journal=rerun, reviewer=None, hooks=())
        twin = RunLoop(self._flow, rerun, world)
        if all(name in self._graph.nodes for name in rerun.at.todo):
            with suppress(Halt):
                twin.run(1)
        seen = (*twin._lane.effects, *twin._lane.abandoned, *rerun.at.undo)
        return next((other.tool for other in seen if other.call.slot == effect.call.slot), None)
