"""Running the nodes of one step, each with its time-out, its retries and its fallback."""

from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from functools import partial
from itertools import count
from threading import Thread
from typing import Any

from wfkit._errors import BadSetUp
from wfkit.engine._copies import Shared
from wfkit.engine._graph import Graph, Node
from wfkit.engine.runtime._attempts import TimedOut, awaited, causes, is_transient, pause_after
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._journal import key_of
from wfkit.engine.runtime._signals import DeadlinePassed, UndeclaredExit, explained
from wfkit.engine.runtime._time_limit import TimeLimit


class NodeFailed(Exception):
    """A node raised an error that nothing handles, which is this one's cause."""


def run_in(fn: Callable[[Any], Any], ctx: Any) -> Any:
    """Run a node or a branch, sync or async."""
    state = ctx._state
    try:
        returned = fn(ctx)
        return returned if returned is None or type(returned) is str else awaited(returned)
    finally:
        if state._copied:
            state._record_changes_in_place()


class NodeRunner:
    """Runs a graph's nodes on a branch. `context` makes the `ctx` that a node is given."""

    def __init__(
        self, graph: Graph, branch: BranchState, context: Callable[[BranchState], Any]
    ) -> None:
        self._graph, self._branch, self._context = graph, branch, context
        self._ctx = context(branch)

    def step(
        self, todo: tuple[str, ...], state: dict[str, Any], shared: Shared
    ) -> dict[str, tuple[str, ...]]:
        """Where each node leads. One that fails goes back to `state`, which the step began with."""
        if len(todo) == 1:
            return {todo[0]: self._run(todo[0], state, shared, self._branch)}
        jobs = {f'Node "{name}"': partial(self._run, name, state, shared) for name in todo}
        return dict(zip(todo, self._branch.in_parallel(jobs), strict=True))

    def _run(
        self, name: str, state: dict[str, Any], shared: Shared, branch: BranchState
    ) -> tuple[str, ...]:
        node, trace, earlier = self._graph.nodes[name], branch.trace, len(branch.effects)
        trace.node, branch.state._writable = name, node.writes
        trace.add("enter", {})
        try:
            if branch.hooks:
                returned = branch.with_hooks("node", name, partial(self._call, node, branch))
            else:
                returned = self._call(node, branch)
            targets = self._graph.targets_after(name, returned)
        except DeadlinePassed:
            trace.add("error", {"message": "The deadline passed."})
            raise
        except Exception as error:
            targets = self._way_on(node, branch, error)
            branch.state._revert(state, shared)
            branch.abandoned += branch.effects[earlier:]
            branch.effects = branch.effects[:earlier]
        for target in targets:
            trace.add("exit", {"to": target})
        return targets

    def _way_on(self, node: Node, branch: BranchState, error: Exception) -> tuple[str, ...]:
        """Where to go after a node's error."""
        message = f'Node "{node.name}" failed. {explained(error)}'
        # A fallback is for outside faults, and must not hide those of the workflow.
        handled = (node.optional or node.on_error) and not isinstance(
            error, BadSetUp | UndeclaredExit
        )
        branch.trace.add("skip" if handled and node.optional else "error", {"message": message})
        if not handled:
            raise NodeFailed(message) from error
        return (node.on_error,) if node.on_error else self._graph.targets(node.name, *node.exits)

    def _call(self, node: Node, branch: BranchState) -> Any:
        if node.retries or node.timeout:
            return self._with_retries(node, branch)
        return run_in(node.fn, self._ctx if branch is self._branch else self._context(branch))

    def _with_retries(self, node: Node, branch: BranchState) -> Any:
        """Like a resume, an attempt replays finished calls. The failed one is made anew."""
        used, failed, before = branch.used.copy(), branch.failed, copy(branch)
        for number in count():
            attempt = branch.inner(branch.state._branch())
            attempt.used, attempt.failed, attempt._outer = used.copy(), failed, before
            try:
                return self._in_time(node, attempt, branch)
            except Exception as error:
                if number == node.retries or not is_transient(error):
                    raise
                failed |= attempt.slots_of(list(causes(error)))
                # The next attempt traces the replayed calls again. A sweep needs what was read.
                events = [e for e in attempt.trace.events if e.kind in ("gate", "param")]
                attempt.state = branch.state._branch()
                attempt.trace = attempt.state._trace
                attempt.trace.events += events
                attempt.trace.add("retry", {"message": explained(error)})
            finally:
                branch.take_over(attempt)
                branch.trace.events += attempt.trace.events
                branch.state._continue_from(attempt.state)
            branch.env.clock.sleep(pause_after(number, f"{branch.record.setup.id}{node.name}"))
        raise AssertionError

    def _in_time(self, node: Node, attempt: BranchState, branch: BranchState) -> Any:
        """A time-out is journalled, so that a resume or a replay takes the same way."""
        if node.timeout is None:
            return run_in(node.fn, self._context(attempt))
        overrun = branch.call(f'the time-out of "{node.name}"', key_of("timeout", node.name))
        limit = TimeLimit(node.timeout, expired=overrun.slot in branch.record.entries)
        timed = attempt.inner(attempt.state._branch())
        timed.used, timed.limits = attempt.used.copy(), (*attempt.limits, limit)
        outcome: dict[str, Any] = {}

        def work() -> None:
            try:
                outcome["returned"] = run_in(node.fn, self._context(timed))
            except BaseException as error:
                outcome["raised"] = error
            limit.finish()

        Thread(target=copy_context().run, args=(work,), name="wfkit-node", daemon=True).start()
        in_time = limit.wait()
        attempt.take_over(timed)
        if not in_time:
            attempt.add_effects(limit.effects)
            attempt.trace.events += [e for e in timed.events() if e.kind != "write"]
            branch.record.expect_overrun(overrun)
            raise TimedOut(f"It took more than {node.timeout:g} s.")
        attempt.state, attempt.trace = timed.state, timed.trace
        if "raised" in outcome:
            raise outcome["raised"]
        return outcome["returned"]
