"""`ctx.run`: a workflow inside a node, on the journal, models and reviewer of the node's run."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wfkit._errors import InputError, WfkitError
from wfkit.engine._copies import snapshot
from wfkit.engine._graph import Arrived
from wfkit.engine._state import State
from wfkit.engine._trace import Event
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._nodes import NodeFailed, NodeRunner
from wfkit.engine.runtime._runnable import Runnable

_OF_ITS_GRAPH = ("enter", "exit", "write", "error", "skip")


def run_inside(
    parent: BranchState,
    flow: Runnable,
    state: Mapping[str, Any],
    context: Callable[[BranchState], Any],
) -> dict[str, Any]:
    """The final state. It has no checkpoints: a resume runs it again on the journal."""
    if not hasattr(flow, "_nodes"):
        raise InputError(f"ctx.run takes a workflow, not {flow!r:.60}.")
    if not hasattr(state, "keys"):
        raise InputError(f'The state is a dict like {{"text": ...}}, not {state!r:.60}.')
    policy = flow._policy
    if policy and policy.masked:
        state = policy._mask(state)
    branch = parent.inner(State(snapshot(dict(state)), parent.trace.branch()))
    tuned = policy.params if policy else {}
    inherited = {name: value for name, value in parent.params.items() if name not in tuned}
    branch.params, branch.history = flow.params | inherited, branch.trace.events
    if flow.world is not None and flow.world is not parent.declared_world:
        branch.world = branch.declared_world = flow.world
        branch.sandbox, branch.has_own_world = None, True
    try:
        _run_steps(flow, branch, context)
    except Exception as error:
        # The node may catch the error, and its run go on.
        branch.effects, branch.abandoned = (), branch.effects + branch.abandoned
        cause = error.__cause__ if isinstance(error, NodeFailed) else None
        if cause is None:
            raise
        raise cause from cause.__cause__
    finally:
        parent.take_over(branch)
        parent.trace.events += _in_parent(branch.trace.events, parent.trace.node, inherited)
    return branch.state._values


def _run_steps(flow: Runnable, branch: BranchState, context: Callable[[BranchState], Any]) -> None:
    graph, state = flow._graph, branch.state
    runner, clock = NodeRunner(graph, branch, context), context(branch)
    todo, steps = graph.start, 0
    arrived: Arrived = ()
    end = None if flow.deadline is None else clock.elapsed() + flow.deadline
    while todo:
        steps += len(todo)
        if steps > flow.max_steps:
            raise WfkitError(
                f'The limit of {flow.max_steps} steps of "{flow.name}" came before "{todo[0]}".'
            )
        if end is not None and clock.elapsed() >= end:
            raise WfkitError(
                f'The deadline of {flow.deadline:g} s of "{flow.name}" passed at "{todo[0]}".'
            )
        taken = runner.step(todo, state._recorded.copy(), state._shared())
        todo, arrived = graph.next_step(taken, arrived)


def _in_parent(events: list[Event], node: str, inherited: Mapping[str, Any]) -> Iterator[Event]:
    """Calls and questions count as the parent's. Steps, writes and its own parameters do not."""
    for kind, inner_node, time, data in events:
        name = f"{node}/{inner_node}"
        if kind in _OF_ITS_GRAPH or (kind in ("gate", "param") and data["name"] not in inherited):
            yield Event("inner", name, time, {"kind": kind, **data})
        else:
            yield Event(kind, name, time, data)
