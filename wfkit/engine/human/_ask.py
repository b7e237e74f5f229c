"""Asking a person, and reading the answer. An unclear answer is never taken for a yes."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import islice
from types import MappingProxyType
from typing import Any, cast

from wfkit._errors import InputError, listing
from wfkit.engine._copies import snapshot
from wfkit.engine.human._words import meant_option
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import JournalCall, Slot, key_of
from wfkit.engine.runtime._signals import Halt, Waiting

APPROVAL, DOUBT = ("approve", "reject"), ("done", "retry", "fail")
Decision = tuple[str, Any]
"""An option or "edit", with its reason, its new arguments or its result."""

_Check = Callable[[Any], object] | None
_BEFORE_REASON = re.compile(r"\s*[:,.;!：，。；！、]\s*|\s+")
_LONGEST_NO = 3
"""In words, as in "send it back"."""
_HOW = {
    "approval": 'Answer "approve", "reject", "reject: REASON" or {"edit": {ARGUMENT: VALUE}}.',
    "doubt": 'Answer "done", "retry" or "fail".',
}


def ask_human(branch: BranchState, text: str, options: tuple[str, ...] | None) -> Any:
    # A set has another order in the process that resumes the run.
    about, answer = (text, options and sorted(map(str, options))), None
    try:
        answer = _ask(branch, Question(text, options, "", {}), about, None)
    finally:
        branch.trace.add(
            "human", {"question": text, "options": options, "answer": snapshot(answer)}
        )
    return answer


def ask_customer(branch: BranchState, text: str) -> str | None:
    answer = None
    try:
        answer = _ask(branch, Question(text, None, "", {}, "customer"), text, None)
    finally:
        branch.trace.add("customer", {"question": text, "answer": answer})
    return cast("str | None", answer)


def question_id(slot: Slot) -> str:
    key, repeat = slot
    return f"{key[:10]}-{repeat}"


def _ask(branch: BranchState, draft: Question, about: object, check: _Check) -> Any:
    """The answer as `understand` reads it. `about` is all that the answer must be bound to."""
    node = branch.trace.node
    call = branch.call(f"the {draft.kind} {draft.text!r:.200}", key_of(draft.kind, node, about))
    question = draft._replace(
        node=node,
        state=MappingProxyType(branch.state),
        id=question_id(call.slot),
        run_id=branch.record.setup.id,
    )
    return snapshot(branch.recall(call, lambda: _hear(branch, call, question, check)))


def _hear(branch: BranchState, call: JournalCall, question: Question, check: _Check) -> Any:
    env = branch.env
    if question.id in env.journal.answers:
        try:
            return _checked(question, env.journal.answers[question.id], check)
        except InputError as error:
            env.journal.withdraw(question.id)
            raise Halt(f"{error} The run is still waiting.") from None
    if env.reviewer is None:
        env.journal.begin(call, urgent=False)
        branch.state._record_changes_in_place()
        raise Waiting(question._replace(state=snapshot(branch.state._recorded)))
    start = env.clock.now()
    try:
        with ExitStack() as stack:
            for limit in branch.limits:
                stack.enter_context(limit.asking())
            return _checked(question, env.reviewer(question), check)
    finally:
        branch.excused += env.clock.now() - start


def _checked(question: Question, answer: Any, check: _Check) -> Any:
    understood = understand(question, answer)
    if check:
        check(understood)
    return understood


def decide(
    branch: BranchState, question: Question, about: object, check: _Check = None
) -> Decision:
    """Ask about a tool call, and trace the decision."""
    verdict = detail = None
    try:
        verdict, detail = _ask(branch, question, about, check)
    finally:
        asked = {"about": question.kind, "question": question.text}
        call = {"tool": question.tool, "arguments": question.arguments}
        branch.trace.add("decision", {**asked, **call, "decision": verdict, "detail": detail})
    return verdict, detail


def understand(question: Question, answer: Any) -> Any:
    """One of the options, or a `Decision` about a tool call. InputError if it is unclear."""
    if question.kind == "customer":
        return None if answer is None else str(answer)
    if question.kind == "question":
        return answer if question.options is None else _option(question.options, answer)
    decision = _decision(answer, question.options or ())
    if decision is None:
        raise InputError(f"The answer {answer!r:.80} is unclear. {_HOW[question.kind]}")
    return decision


def _option(options: tuple[str, ...], answer: Any) -> Any:
    if answer in options:
        return answer
    if (option := meant_option(options, answer)) is not None:
        return option
    raise InputError(f"The reviewer answered {answer!r:.80}, not one of {listing(options)}.")


def _decision(answer: Any, options: tuple[str, ...]) -> Decision | None:
    if isinstance(answer, Mapping):
        return _from_fields(dict(answer), options)
    if not isinstance(answer, str | bool):
        return None
    if option := _verdict(answer, options):
        return option, None
    # Words may follow a no, as its reason. After a yes they might be a condition.
    text, no = str(answer).strip(), options[-1]
    for gap in islice(_BEFORE_REASON.finditer(text), _LONGEST_NO):
        if _verdict(text[: gap.start()], options) == no:
            return no, text[gap.end() :] or None
    return None


def _verdict(answer: object, options: tuple[str, ...]) -> str | None:
    """A yes is the first option, and a no is the last."""
    if option := meant_option(options, answer):
        return option
    return {"yes": options[0], "no": options[-1], None: None}[meant_option(("yes", "no"), answer)]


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
