"""A tool call from approval to result, and the undoing of side effects."""

import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any

from wfkit._errors import WfkitError
from wfkit.engine._state import snapshot
from wfkit.engine._trace import written
from wfkit.engine.human._ask import APPROVAL, DOUBT, Decision, decide
from wfkit.engine.runtime._attempts import TimedOut, awaited, with_retries, within
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import Journal, JournalCall, key_of
from wfkit.engine.runtime._record import Effect
from wfkit.engine.runtime._signals import Rejected, explained
from wfkit.engine.store._values import Unstorable, encode, with_first_names
from wfkit.engine.tools._tool import CALLER, Caller, Tool, supplied_to


class InDoubt(WfkitError):
    """A side effect began, and nobody knows whether it took effect."""


def call_tool(branch: BranchState, tool: Tool, given: Mapping[str, Any]) -> Any:
    arguments: dict[str, Any] = snapshot(dict(given))
    acts = _really_runs(branch, tool)

    def trace(**outcome: Any) -> None:
        branch.trace.add(
            "tool", {"tool": tool.name, "arguments": arguments, "stand_in": not acts, **outcome}
        )

    try:
        arguments = tool._arguments.checked(arguments)
        if tool.risky:
            arguments = _approved(branch, tool, arguments)
        result = _settled(branch, tool, arguments, acts)
    except Exception as error:
        trace(error=explained(error))
        raise
    trace(result=result)
    return _own_copy(result) if branch.env.recorded_time else snapshot(result)


def _really_runs(branch: BranchState, tool: Tool) -> bool:
    return not tool.effects or branch.env.effects or _sandbox(branch, tool) is not None


def _sandbox(branch: BranchState, tool: Tool) -> Journal | None:
    """Only a tool that takes `world` is known to stay inside a throwaway one."""
    return branch.sandbox if "world" in tool._supplied else None


def _own_copy(result: Any) -> Any:
    """The runs of one ticket share a result, so none may change it for the others."""
    try:
        return deepcopy(result)
    except TypeError:
        return snapshot(result)


def _identity(branch: BranchState, tool: Tool, arguments: Mapping[str, Any]) -> tuple[object, ...]:
    """The same in every process, except in an evaluation, which must tell namesakes apart."""
    serial = tool._serial if branch.env.recorded_time else 0
    encoded = with_first_names(encode(dict(arguments), repr))
    return tool.name, serial, json.dumps(encoded, sort_keys=True)


def _approved(branch: BranchState, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    def edited(decision: Decision) -> dict[str, Any]:
        verdict, edits = decision
        return tool._arguments.checked(arguments | edits) if verdict == "edit" else arguments

    label = written(tool.name, arguments)
    question = Question(
        f"Approve {label}?", APPROVAL, "", {}, "approval", tool=tool.name, arguments=arguments
    )
    decision = decide(branch, question, _identity(branch, tool, arguments), edited)
    if decision[0] == "reject":
        raise _rejected(f"A reviewer rejected {label:.200}", decision[1])
    return edited(decision)


def _rejected(message: str, reason: str | None) -> Rejected:
    error = Rejected(f"{message}: {reason}" if reason else f"{message}.")
    error.reason = reason or ""
    return error


def _settled(branch: BranchState, tool: Tool, arguments: dict[str, Any], acts: bool) -> Any:
    """The result, after as many turns as a person asks for."""
    label = f"{written(tool.name, arguments):.200}"
    first = branch.call(label, key_of("tool", *_identity(branch, tool, arguments)))
    branch.keep_deadline(first)
    key = arguments.get("idempotency_key") or _idempotency_key(branch, first)

    def work() -> Any:
        if acts:
            return tool._fn(**snapshot(arguments) | _supplies(branch, tool._supplied, key))
        stand_in = tool._stand_in
        return stand_in(**snapshot(arguments)) if callable(stand_in) else stand_in

    def happened(result: Any, known: bool = True) -> Any:
        if tool.effects:
            node, undoable = branch.trace.node, tool._undo is not None
            branch.add_effect(
                Effect(first, tool.name, node, result, known, undoable, tool._home, tool)
            )
        return result

    for turn in count():
        try:
            with_hooks = partial(branch.with_hooks, "tool", tool.name, arguments=arguments, key=key)
            return happened(_perform(branch, tool, _turn(first, turn), work, acts, with_hooks))
        except Unstorable as error:
            happened(getattr(error, "value", None), hasattr(error, "value"))
            raise
        except InDoubt as doubt:
            text = f"{doubt} Did it take effect?"
        question = Question(text, DOUBT, "", {}, "doubt", tool=tool.name, arguments=arguments)
        verdict, detail = decide(branch, question, first.slot)
        if verdict == "done":
            return happened(detail, detail is not None)
        if verdict == "fail":
            raise _rejected(f"A reviewer gave up on {label}", detail)
    raise AssertionError


def _turn(call: JournalCall, turn: int) -> JournalCall:
    return call._replace(slot=(key_of(call.slot, turn), 0)) if turn else call


def _idempotency_key(branch: BranchState, call: JournalCall) -> str:
    setup = branch.record.setup
    return key_of(setup.workflow, setup.id, call.slot)


def _supplies(branch: BranchState, wanted: frozenset[str], key: str) -> dict[str, Any]:
    offered = {"idempotency_key": key, "world": branch.world}
    return {name: offered[name] for name in wanted}


def _perform(
    branch: BranchState,
    tool: Tool,
    call: JournalCall,
    work: Callable[[], Any],
    acts: bool,
    with_hooks: Callable[[Callable[[], Any]], Any],
    undoing: bool = False,
) -> Any:
    """Journalled before and after, so that a crash in between is noticed."""
    env = branch.env
    journal = _sandbox(branch, tool) or env.journal
    changes = tool.effects and acts
    acting, cut_off = changes and env.effects, journal.has_begun(call.slot)
    overran: list[TimedOut] = []

    def as_the_tool() -> Any:
        token = CALLER.set(
            Caller(branch.trace, env.effects, acting, acting and (undoing or tool.risky))
        )
        try:
            return snapshot(awaited(work()))
        finally:
            CALLER.reset(token)

    def attempt() -> Any:
        if env.before_tool:
            env.before_tool(tool)
        try:
            return within(tool._timeout if acts else None, tool.name, as_the_tool)
        except TimedOut as error:
            overran.append(error)
            raise

    def perform() -> Any:
        interrupted = f"{call.label} was under way when the run was cut off."
        if changes:
            if cut_off and not tool.idempotent:
                raise InDoubt(interrupted)
            journal.begin(call, urgent=True)
        seed = _idempotency_key(branch, call)
        try:
            return with_hooks(
                partial(with_retries, attempt, tool._retries, env.clock, seed, tool._transient)
            )
        except Exception as error:
            if changes and overran:
                raise InDoubt(f"{call.label} gave no result in {tool._timeout:g} s.") from error
            if changes and cut_off:
                raise InDoubt(f"{interrupted} A second try gave {explained(error)}.") from error
            raise

    return branch.recall(call, perform, journal)


def undo_all(
    branch: BranchState, effects: Sequence[Effect], tool_of: Callable[[Effect], Tool | None]
) -> None:
    """The latest first. One that fails holds up no other, and goes to a person afterwards."""
    failures = [(effect, _undo(branch, effect, tool_of, 0)) for effect in reversed(effects)]
    for effect, failure in failures:
        turn = 0
        while failure:
            branch.trace.node, turn = effect.node, turn + 1
            text = f"{effect.call.label} could not be undone. {failure} Is it put right?"
            question = Question(text, DOUBT, "", {}, "doubt", tool=effect.name)
            again = decide(branch, question, ("undo", effect.call.slot))[0] == "retry"
            failure = _undo(branch, effect, tool_of, turn) if again else None


def _undo(
    branch: BranchState, effect: Effect, tool_of: Callable[[Effect], Tool | None], turn: int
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
    call, failure = _turn(first, turn), None
    try:
        tool = tool_of(effect)
        if not (tool and (undo := tool._undo) and effect.known):
            lacking = "tool or its undo is no longer there" if effect.known else "result is unknown"
            raise WfkitError(f"Its {lacking}.")
        acts, key = _really_runs(branch, tool), _idempotency_key(branch, first)
        supplied = supplied_to(undo)

        def work() -> None:
            if acts:
                awaited(undo(snapshot(effect.result), **_supplies(branch, supplied, key)))

        with_hooks = partial(branch.with_hooks, "undo", tool.name, key=key)
        _perform(branch, tool, call, work, acts, with_hooks, undoing=True)
    except Exception as error:
        failure = explained(error).rstrip(".") + "."
    branch.trace.add("undo", {**about, "error": failure})
    return failure
