"""The undoing of side effects."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from wfkit._errors import WfkitError
from wfkit.engine._copies import snapshot
from wfkit.engine.human._ask import DOUBT, decide
from wfkit.engine.runtime._attempts import awaited
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import JournalCall, key_of
from wfkit.engine.runtime._record import Effect
from wfkit.engine.runtime._signals import explained
from wfkit.engine.tools._calls import idempotency_key_of, journalled, really_runs, supplies
from wfkit.engine.tools._doubt import may_have_happened, overruns
from wfkit.engine.tools._tool import supplied_to


def undo_all(
    branch: BranchState, effects: Sequence[Effect], with_tool: Callable[[Effect], Effect]
) -> None:
    """The latest first. One that fails holds up no other, and goes to a person afterwards."""
    failures = [(effect, _undo(branch, effect, with_tool, 0)) for effect in reversed(effects)]
    for effect, failure in failures:
        turn = 0
        while failure:
            branch.trace.node, turn = effect.node, turn + 1
            text = f"{effect.call.label} could not be undone. {failure} Is it put right?"
            question = Question(text, DOUBT, "", {}, "doubt", tool=effect.name)
            again = decide(branch, question, ("undo", effect.call.slot))[0] == "retry"
            failure = _undo(branch, effect, with_tool, turn) if again else None


def _undo(
    branch: BranchState, effect: Effect, with_tool: Callable[[Effect], Effect], turn: int
) -> str | None:
    """Why a person is needed, if one is."""
    branch.trace.node = effect.node
    about = {"tool": effect.name, "call": effect.call.label}
    if not effect.undoable:
        branch.trace.add("undo", {**about, "error": "It has no undo."})
        return None
    first = JournalCall(
        (key_of("undo", effect.call.slot), 0), branch.position(), f"The undo of {effect.name}"
    )
    failure = None
    try:
        effect = with_tool(effect)
        tool = effect.tool
        if not (tool and (undo := tool._undo) and effect.known):
            lacking = "tool or its undo is no longer there" if effect.known else "result is unknown"
            raise WfkitError(f"Its {lacking}.")
        if effect.world is not None:
            branch = branch.inner(branch.state)
            branch.world, branch.sandbox = effect.world, None
        acts, key = really_runs(branch, tool), idempotency_key_of(branch, first)
        supplied = supplied_to(undo)

        def work() -> None:
            for result in _results_to_undo(branch, effect) if acts else ():
                awaited(undo(snapshot(result), **supplies(branch, supplied, key)))

        for attempt in overruns(idempotency_key_of(branch, effect.call)):
            attempt.ends_within(tool._timeout)
        with_hooks = partial(branch.with_hooks, "undo", tool.name, key=key)
        journalled(branch, tool, first, turn, work, acts, with_hooks, undoing=True)
    except Exception as error:
        failure = explained(error).rstrip(".") + "."
    branch.trace.add("undo", {**about, "error": failure})
    return failure


def _results_to_undo(branch: BranchState, effect: Effect) -> list[Any]:
    """An attempt that is still running could make the effect again after its undo."""
    attempts = overruns(idempotency_key_of(branch, effect.call))
    if not all(attempt.ends_within(0) for attempt in attempts):
        raise WfkitError("An attempt that overran is still running. Retry once it has ended.")
    if not effect.stray:
        return [effect.result]
    errors = [attempt.error for attempt in attempts if attempt.error]
    if not attempts or any(may_have_happened(error, None) for error in errors):
        raise WfkitError("An attempt overran, and may have taken effect since.")
    return [attempt.result for attempt in attempts if attempt.error is None]
