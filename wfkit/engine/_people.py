"""Asking a person, and reading the answer. An unclear answer is never taken for a yes."""

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from wfkit._errors import InputError, listing
from wfkit.engine._journal import key_of
from wfkit.engine._lane import Lane
from wfkit.engine._signals import Halt, Waiting
from wfkit.engine._state import snapshot
from wfkit.engine._trace import new
from wfkit.engine._world import Question

APPROVAL, DOUBT = ("approve", "reject"), ("done", "retry", "fail")
Decision = tuple[str, Any]
"""An option or "edit", with its reason, its new arguments or its result."""

_YES = {"yes", "y", "true", "ok", "okay", "approve", "approved", "accept", "accepted", "allow",
        "confirm", "confirmed", "是", "同意", "批准"}  # fmt: skip
_NO = {"no", "n", "false", "reject", "rejected", "deny", "denied", "decline", "declined",
       "否", "不同意", "拒绝"}  # fmt: skip
_FIRST_WORD = re.compile(r"\s*(\w+)(?:\s*[:,.;：，。]\s*|\s+|$)(.*)", re.DOTALL)
_HOW = {
    "approval": 'Answer "approve", "reject", "reject: REASON" or {"edit": {ARGUMENT: VALUE}}.',
    "doubt": 'Answer "done", "retry" or "fail".',
}


def ask(
    lane: Lane, question: Question, about: object, check: Callable[[Any], object] | None = None
) -> Any:
    """The answer as `understand` reads it. `about` is all that the answer must be bound to."""
    world, node, run_id = lane.world, lane.trace.node, lane.record.setting.id
    label = f"the {question.kind} {question.text!r:.200}"
    call = lane.call(label, key_of(question.kind, node, about))
    id_ = f"{call.slot[0][:10]}-{call.slot[1]}"
    text, options, _, _, kind, _, _, tool, arguments = question
    view = MappingProxyType(lane.state)
    asked = new(Question, (text, options, node, view, kind, id_, run_id, tool, arguments))

    def checked(answer: Any) -> Any:
        understood = understand(asked, answer)
        if check:
            check(understood)
        return understood

    def hear() -> Any:
        if id_ in world.journal.answers:
            try:
                return checked(world.journal.answers[id_])
            except InputError as error:
                world.journal.withdraw(id_)
                raise Halt(f"{error} The run is still waiting.") from None
        if world.reviewer is None:
            world.journal.begin(call, urgent=False)
            lane.state._record_changes_in_place()
            raise Waiting(asked._replace(state=snapshot(lane.state._recorded)))
        start = world.clock.now()
        try:
            return checked(world.reviewer(asked))
        finally:
            lane.excused += world.clock.now() - start

    return snapshot(lane.recall(call, hear))


def decide(
    lane: Lane, question: Question, about: object, check: Callable[[Any], object] | None = None
) -> Decision:
    """Ask about a tool call, and trace the decision."""
    decision: tuple[str | None, Any] = None, None
    try:
        decision = made = ask(lane, question, about, check)
    finally:
        lane.trace.add(
            "decision",
            about=question.kind,
            question=question.text,
            tool=question.tool,
            arguments=question.arguments,
            decision=decision[0],
            detail=decision[1],
        )
    return made[0], made[1]


def understand(question: Question, answer: Any) -> Any:
    """One of the options, or a `Decision` about a tool call. InputError if it is unclear."""
    if question.kind == "question":
        return answer if question.options is None else _option(question.options, answer)
    decision = _decision(answer, question.options or ())
    if decision is None:
        raise InputError(f"The answer {answer!r:.80} is unclear. {_HOW[question.kind]}")
    return decision


def _option(options: tuple[str, ...], answer: Any) -> Any:
    if answer in options:
        return answer
    word = _word(answer)
    for alike in ({word}, *(words for words in (_YES, _NO) if word in words)):
        if len(found := [option for option in options if _word(option) in alike]) == 1:
            return found[0]
    raise InputError(f"The reviewer answered {answer!r:.80}, not one of {listing(options)}.")


def _word(answer: object) -> str:
    return str(answer).strip().rstrip(".!。！").casefold()


def _decision(answer: Any, options: tuple[str, ...]) -> Decision | None:
    yes, no = options[0], options[-1]
    if isinstance(answer, Mapping):
        return _from_fields(dict(answer), options)
    if not isinstance(answer, str | bool):
        return None
    word = _word(answer)
    if word in _YES or word in options:
        return (yes if word in _YES else word), None
    # Words may follow a no, as its reason. After a yes they might be a condition.
    found = _FIRST_WORD.fullmatch(str(answer))
    refused = found and found[1].casefold() in {no, *_NO}
    return (no, found[2].strip() or None) if found and refused else None


def _from_fields(fields: dict[str, Any], options: tuple[str, ...]) -> Decision | None:
    """Such as {"approved": False, "reason": ...}, {"edit": {...}} or {"done": RESULT}."""
    reason, edits = fields.pop("reason", None), fields.pop("edit", fields.pop("arguments", None))
    yes, no = options[0], options[-1]
    match list(fields.items()):
        case [] if edits is not None:
            word = yes
        case [("done", result)] if yes == "done" and not isinstance(result, bool):
            return yes, result
        case [("reject" | "rejected", True | str() as why)]:
            word, reason = no, reason if why is True else why
        case [("decision" | "action" | "answer", "edit")] if edits is not None:
            word = yes
        case [("approve" | "approved" | "done" | "decision" | "action" | "answer", said)]:
            if (inner := _decision(said, options)) is None:
                return None
            word, reason = inner[0], reason or inner[1]
        case _:
            return None
    if word == no:
        return no, None if reason is None else str(reason)
    if edits is None:
        return word, None
    named = isinstance(edits, Mapping) and all(isinstance(name, str) for name in edits)
    return ("edit", dict(edits)) if named and word == "approve" else None
