"""A tool call from approval to result."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any

from wfkit._errors import WfkitError
from wfkit.engine._copies import snapshot
from wfkit.engine._trace import written
from wfkit.engine.human._ask import APPROVAL, DOUBT, Decision, decide
from wfkit.engine.runtime._attempts import Background, awaited, with_retries, within
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import Journal, JournalCall, key_of
from wfkit.engine.runtime._record import Effect
from wfkit.engine.runtime._signals import Rejected, explained
from wfkit.engine.store._values import Unstorable, encode, with_first_names
from wfkit.engine.tools._caller import CALLER, Caller
from wfkit.engine.tools._doubt import add_overruns, may_have_happened, move_overruns
from wfkit.engine.tools._tool import Tool


class InDoubt(WfkitError):
    """A side effect began, and nobody knows whether it took effect."""

    overran = False
    """Whether an attempt was left running."""


def call_tool(branch: BranchState, tool: Tool, given: Mapping[str, Any]) -> Any:
    arguments: dict[str, Any] = snapshot(dict(given))
    acts = really_runs(branch, tool)

    def trace(**outcome: Any) -> None:
        branch.trace.add(
            "tool", {"tool": tool.name, "arguments": arguments, "stand_in": not acts, **outcome}
        )

    try:
        arguments = tool._arguments.checked(arguments)
        if tool.risky and not _lasting(branch, tool, arguments):
            arguments = _approved(branch, tool, arguments)
        if effect := _lasting(branch, tool, arguments):
            branch.add_effects([effect])
            result = effect.result
        else:
            with ExitStack() as stack:
                for limit in branch.limits if tool.effects else ():
                    stack.enter_context(limit.acting())
                result = _settled(branch, tool, arguments, acts)
    except Exception as error:
        trace(error=explained(error))
        raise
    trace(result=result)
    return _own_copy(result) if branch.env.recorded_time else snapshot(result)


def _lasting(branch: BranchState, tool: Tool, arguments: Mapping[str, Any]) -> Effect | None:
    """This call's effect, if the run made it before it failed and could not undo it."""
    for effect in branch.record.at.lasting:
        is_this_call = effect.call.slot[0] == key_of("tool", *_identity(branch, tool, arguments))
        if is_this_call and not branch.has_made(effect):
            return effect
    return None


def is_to_be_replayed(branch: BranchState, tool: Tool, arguments: Mapping[str, Any]) -> bool:
    """Whether a resumed run had come to this call, or to its approval, when it stopped."""
    identity = _identity(branch, tool, arguments)
    keys = key_of("tool", *identity), key_of("approval", branch.trace.node, identity)
    return any(key in keys for key, _ in list(branch.record.owed))


def really_runs(branch: BranchState, tool: Tool) -> bool:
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
    key = arguments.get("idempotency_key") or idempotency_key_of(branch, first)

    def work() -> Any:
        if acts:
            return tool._fn(**snapshot(arguments) | supplies(branch, tool._supplied, key))
        stand_in = tool._stand_in
        return stand_in(**snapshot(arguments)) if callable(stand_in) else stand_in

    def happened(result: Any, known: bool = True, stray: JournalCall | None = None) -> Any:
        if tool.effects:
            node, undoable = branch.trace.node, tool._undo is not None
            # With no import path, a later process replays the node, and so finds the world too.
            home, world = ("", branch.world) if branch.has_own_world else (tool._home, None)
            effect = Effect(first, tool.name, node, result, known, undoable, home, tool, world)
            branch.add_effects([effect._replace(call=stray, stray=True) if stray else effect])
        return result

    for turn in count():
        try:
            with_hooks = partial(branch.with_hooks, "tool", tool.name, arguments=arguments, key=key)
            return happened(journalled(branch, tool, first, turn, work, acts, with_hooks))
        except Unstorable as error:
            happened(getattr(error, "value", None), hasattr(error, "value"))
            raise
        except InDoubt as doubt:
            text, overran = f"{doubt} Did it take effect?", doubt.overran
        question = Question(text, DOUBT, "", {}, "doubt", tool=tool.name, arguments=arguments)
        verdict, detail = decide(branch, question, first.slot)
        if verdict == "done":
            return happened(detail, detail is not None)
        # A repeat of an idempotent call is the same effect, and is undone as one with it.
        is_repeated = verdict == "retry" and tool.idempotent
        if tool._undo and overran and not is_repeated:
            stray = first._replace(slot=(key_of("stray", first.slot, turn), 0))
            move_overruns(idempotency_key_of(branch, first), idempotency_key_of(branch, stray))
            happened(None, stray=stray)
        if verdict == "fail":
            raise _rejected(f"A reviewer gave up on {label}", detail)
    raise AssertionError


def _turn(call: JournalCall, turn: int) -> JournalCall:
    return call._replace(slot=(key_of(call.slot, turn), 0)) if turn else call


def idempotency_key_of(branch: BranchState, call: JournalCall) -> str:
    setup = branch.record.setup
    return key_of(setup.workflow, setup.id, call.slot)


def supplies(branch: BranchState, wanted: frozenset[str], key: str) -> dict[str, Any]:
    offered = {"idempotency_key": key, "world": branch.world}
    return {name: offered[name] for name in wanted}


def journalled(
    branch: BranchState,
    tool: Tool,
    first: JournalCall,
    turn: int,
    work: Callable[[], Any],
    acts: bool,
    with_hooks: Callable[[Callable[[], Any]], Any],
    undoing: bool = False,
) -> Any:
    """Journalled before and after, so that a crash in between is noticed."""
    env, call = branch.env, _turn(first, turn)
    journal = _sandbox(branch, tool) or env.journal
    changes = tool.effects and acts
    acting, cut_off = changes and env.effects, journal.has_begun(call.slot)
    overran: list[Background] = []
    unanswered: list[Exception] = []
    outer = sys.exception()

    def as_the_tool() -> Any:
        evaluated, may_risk = env.journal is not branch.record, acting and (undoing or tool.risky)
        token = CALLER.set(Caller(branch.trace, env.effects, evaluated, acting, may_risk))
        try:
            return snapshot(awaited(work()))
        finally:
            CALLER.reset(token)

    def attempt() -> Any:
        if env.before_tool:
            env.before_tool(tool)
        try:
            return within(tool._timeout if acts else None, tool.name, as_the_tool, overran)
        except Exception as error:
            if changes and may_have_happened(error, outer):
                unanswered.append(error)
            raise

    def perform() -> Any:
        interrupted = f"{call.label} was under way when the run was cut off."
        if changes:
            if cut_off and not tool.idempotent:
                raise InDoubt(interrupted)
            journal.begin(call, urgent=True)
        seed = idempotency_key_of(branch, call)
        try:
            return with_hooks(
                partial(with_retries, attempt, tool._retries, env.clock, seed, tool._transient)
            )
        except Exception as error:
            if changes and overran:
                doubt = InDoubt(f"{call.label} gave no result in {tool._timeout:g} s.")
                doubt.overran = acting
                raise doubt from error
            if unanswered and not undoing:  # An undo that fails goes to a person in any case.
                why = explained(unanswered[0]).rstrip(".")
                raise InDoubt(f"{call.label} got no answer ({why}).") from error
            if changes and cut_off:
                raise InDoubt(f"{interrupted} A second try gave {explained(error)}.") from error
            raise
        finally:
            if acting and overran:
                add_overruns(idempotency_key_of(branch, first), overran)

    return branch.recall(call, perform, journal)
