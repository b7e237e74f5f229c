"""The one run loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from wfkit._errors import BadSetUp
from wfkit.engine._calls import undo_all
from wfkit.engine._context import Context, run_in
from wfkit.engine._graph import Arrived, Node, Way
from wfkit.engine._hooks import Watch
from wfkit.engine._journal import Journal
from wfkit.engine._lane import Lane
from wfkit.engine._record import Effect, Record, Rerun, Setting, Stop, first_checkpoint
from wfkit.engine._run import Run, Status, run_of
from wfkit.engine._signals import Halt, Overdue, UndeclaredExit, Waiting, explained
from wfkit.engine._state import snapshot
from wfkit.engine._tools import CALLER, Tool
from wfkit.engine._trace import node_states
from wfkit.engine._values import Unstorable, find
from wfkit.engine._world import Question, World

if TYPE_CHECKING:
    from wfkit.engine._workflow import Workflow


def execute(
    flow: Workflow,
    state: Mapping[str, Any],
    params: Mapping[str, Any],
    world: World,
    run_id: str,
    look: Callable[[Run, Any], object] | None = None,
) -> Run:
    """Run a checked workflow once, in a world of the caller's making.

    `look` gets the run and its tools' `world`, before a throwaway one is cleared away.
    """
    graph = flow._graph
    record = Record(Setting(run_id, flow.name, graph.names, params, world.ticket, world.effects))
    record.add_checkpoint(first_checkpoint(graph.start, state))
    make = None if world.effects else flow.sandbox
    with make(snapshot(dict(state))) if make else nullcontext(flow.world) as place:
        run = Runner(flow, record, world, (place, Journal()) if make else None).run(None)
        if look:
            look(run, place)
        return run


class _NodeFailed(Exception):
    """Its cause is what the node raised."""


_ENTERED: Mapping[str, Any] = {}


def _run_watched(fn: Callable[[Context], Any], ctx: Context) -> Any:
    return ctx._lane.watched("node", ctx._trace.node, partial(run_in, fn, ctx))


class Runner:
    """Takes a record on from its last checkpoint, after which it holds nothing but calls."""

    __slots__ = ("_cause", "_flow", "_graph", "_lane", "_record", "_run", "_stations")

    def __init__(
        self,
        flow: Workflow,
        record: Record,
        world: World,
        sandbox: tuple[Any, Journal] | None = None,
    ) -> None:
        self._flow, self._graph, self._record = flow, flow._graph, record
        self._cause: Exception | None = None
        deadline = None if type(record) is Rerun else flow.deadline
        self._lane = lane = Lane(record, world, deadline, flow.world)
        if sandbox:
            lane.place, lane.sandbox = sandbox
        self._stations, self._run = self._graph.stations, run_in
        if world.hooks:
            self._run = _run_watched
            lane.watch = Watch(world.hooks, record, self._node_states)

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
        once = type(record) is Rerun
        try:
            while True:
                todo, _, _, _, _, _, arrived, _, undo, ending, _ = record.marks[-1]
                if undo:
                    undo_all(self._lane, undo, self._tool_of)
                    self._checkpoint(undo=(), imposed=False)
                elif ending:
                    return self._stop(ending[0])
                elif not todo:
                    return self._stop("completed")
                elif steps == 0 or record.pause_wanted:
                    return self._stop("paused")
                else:
                    self._advance(todo, arrived, once or steps is not None)
                    steps = steps and steps - 1
                if once:
                    return self._stop("paused")
        except Waiting as waiting:
            return self._stop("waiting", waiting.questions)

    def _advance(self, ready: tuple[str, ...], arrived: Arrived, once: bool) -> None:
        """Take one step, or as many as leave nothing else to do."""
        record, lane, most = self._record, self._lane, self._flow.max_steps
        path, events, state, ctx = record.path, record.events, lane.state._recorded, Context(lane)
        done, deadline, keep = len(path), lane.deadline, record.checkpointer()
        while todo := ready:
            width = len(todo)
            if (done := done + width) > most:
                limit = f'The limit of {most} steps came before "{todo[0]}".'
                return self._fail("max_steps", limit)
            try:
                if deadline is not None and not record.owed:
                    lane.keep_deadline()
                path += todo
                if width > 1:
                    ready, arrived = self._graph.next_step(self._visit_all(todo), arrived)
                elif (way := self._visit(todo[0], ctx)).ready is None:
                    ready, arrived = self._graph.next_step([way], arrived)
                else:
                    ready = way.ready
            except Overdue:
                late = f'The deadline of {deadline:g} s passed at "{todo[0]}".'
                return self._fail("failed", late, imposed=True)
            except Exception as error:
                record.expect_no_more(f"a failure ({error})")
                cause = error.__cause__ if isinstance(error, _NodeFailed) else error
                return self._fail("failed", str(error), cause, traced=cause is not error)
            if record.owed:
                record.expect_no_more("the end of the node")
            try:
                keep((ready, state.copy(), done, len(events), lane.elapsed(), lane.used, arrived,
                      lane.effects, lane.abandoned, None, False))  # fmt: skip
            except Unstorable as error:
                return self._blame(todo[0], error)
            if once or lane.abandoned or record.pause_wanted:
                break
        lane.abandoned = ()
        return None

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

    def _visit_all(self, names: tuple[str, ...]) -> list[Way]:
        def visit(name: str, lane: Lane) -> Way:
            return self._visit(name, Context(lane))

        return self._lane.branch({f'Node "{name}"': partial(visit, name) for name in names})

    def _visit(self, name: str, ctx: Context) -> Way:
        """Run one node, and return where it leads. Its events are made in place, for speed."""
        trace, run = ctx._trace, self._run
        trace.node = name
        fn, ctx._state._writable, ways = self._stations[name]
        trace.events.append(("enter", name, perf_counter() - trace.start, _ENTERED))
        try:
            returned = run(fn, ctx)
            try:
                way = ways[returned]
            except (KeyError, TypeError):
                raise self._graph.nodes[name].undeclared(returned) from None
        except Overdue:
            trace.add("error", message="The deadline passed.")
            raise
        except Exception as error:
            way = self._recover(self._graph.nodes[name], ctx._lane, error)
        for data in way.traced:
            trace.events.append(("exit", name, perf_counter() - trace.start, data))
        return way

    def _recover(self, node: Node, lane: Lane, error: Exception) -> Way:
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
        undo, lane.effects, lane.abandoned = lane.effects + lane.abandoned, (), ()
        self._checkpoint(todo=(), arrived=(), undo=undo, ending=(status, message), imposed=imposed)

    def _checkpoint(self, **changes: Any) -> None:
        """One that is not the end of a step."""
        record, lane = self._record, self._lane
        at = record.at._replace(
            state=lane.state._recorded.copy(),
            steps=len(record.path),
            events=len(record.events),
            elapsed=lane.elapsed(),
            used=lane.used,
            effects=lane.effects,
            **changes,
        )
        record.add_checkpoint(at)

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
        rerun = Rerun(self._record, effect.call.place[0])
        world = replace(self._lane.world, journal=rerun, reviewer=None, hooks=())
        twin = Runner(self._flow, rerun, world)
        if all(name in self._graph.nodes for name in rerun.at.todo):
            with suppress(Halt):
                twin.run(1)
        seen = (*twin._lane.effects, *twin._lane.abandoned, *rerun.at.undo)
        return next((other.tool for other in seen if other.call.slot == effect.call.slot), None)
