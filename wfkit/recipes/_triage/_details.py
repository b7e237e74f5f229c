"""The branch of triage that asks the customer for the details that a label needs."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from wfkit import Context, InputError, Workflow
from wfkit.recipes._triage._ticket import column, conversation, customers_words, hand_over, language

Needs = Mapping[str, Iterable[str] | Mapping[str, str | Mapping[str, str] | None]]

_FIND = (
    "Copy each of these details from the customer's words, exactly as written. Give null for a "
    "detail that the customer has not given."
)
_CHECK = "Check a detail that was copied from a customer's message."
_VERDICTS = {
    "given": "the copied words state the detail that is needed",
    "missing": "the copied words are something else, or only mention that there is such a detail",
}
_QUESTIONS = {
    "en": ("To go on, please tell us {}.", "; "),
    "zh": ("为了继续处理，请提供：{}。", "、"),
}
_MOST_QUESTIONS = 2
_OWN_KEYS = (
    *("label", "confidence", "reason", "alternatives", "route"),
    *("rewrites", "doubtful", "details", "missing"),
)
"""Triage has written these, so a detail such as "reason" is not to be read from them."""
_EMPTY_CELLS = ("", "-", "None", "nan", "<NA>", "NaT")
_EXAMPLE = 'needs={"refund": {"order": "your order number"}}'


class _Detail(NamedTuple):
    """One thing that the customer must have told us."""

    name: str
    words: Mapping[str, str]
    """What the customer is asked for, by language."""
    pattern: re.Pattern[str] | None


class MissingDetails:
    """The nodes `details` and `ask_customer`."""

    steps = 2 * _MOST_QUESTIONS + 1
    names = ("details", "missing", "customer_turns")
    """Those that it takes in the state."""

    def __init__(self, needs: Needs, labels: Collection[str]) -> None:
        if not isinstance(needs, Mapping):
            raise InputError(f"needs maps each label to its details, as in {_EXAMPLE}.")
        self.by_label = {str(label): _details(label, listed) for label, listed in needs.items()}
        for label in self.by_label:
            if label not in labels:
                known = ", ".join(labels)
                raise InputError(f'needs: "{label}" is not a label that is handled: {known:.200}.')

    def add_nodes(
        self, flow: Workflow, handlers: list[str], handler: Callable[[Context], str]
    ) -> None:
        exits = [*handlers, "ask_customer", "escalate"]
        writes = ["details", "missing", "escalation"]
        flow.node(exits, name="details", writes=writes)(partial(self._look, handler))
        flow.node(["details", "archive"], name="ask_customer", writes=["customer_turns"])(self._ask)

    def _look(self, handler: Callable[[Context], str], ctx: Context) -> str:
        state = ctx.state
        needed, asked = self.by_label[state["label"]], len(state.get("customer_turns", ()))
        found = dict(state.get("details", ())) if asked else {}
        for detail in needed:
            if detail.name not in found and (value := _found_by_code(detail, state)):
                found[detail.name] = value
        unread = [d for d in needed if d.name not in found and d.pattern is None]
        if unread and not (ctx.can_write("write") and ctx.can_write("check")):
            return hand_over(ctx, f"No model is at hand to look for {unread[0].name}.")
        state["details"] = found = found | (_found_by_model(ctx, unread) if unread else {})
        state["missing"] = missing = [d.name for d in needed if d.name not in found]
        if not missing:
            return handler(ctx)
        if asked < _MOST_QUESTIONS:
            return "ask_customer"
        return hand_over(ctx, f"After {asked} questions, we still lack: {', '.join(missing)}.")

    def _ask(self, ctx: Context) -> str:
        state, tongue = ctx.state, language(ctx.state)
        missing = [d for d in self.by_label[state["label"]] if d.name in state["missing"]]
        sentence, comma = _QUESTIONS[tongue]
        question = sentence.format(comma.join(detail.words[tongue] for detail in missing))
        answer = ctx.ask_customer(question)
        if answer is None:
            return "archive"
        ctx.note("turn")  # The customer has spoken, so coming to `details` again is no loop.
        turn = {"question": question, "answer": answer}
        state["customer_turns"] = [*state.get("customer_turns", ()), turn]
        return "details"


def _details(label: str, listed: Any) -> list[_Detail]:
    if isinstance(listed, str):
        listed = [listed]
    if isinstance(listed, list | tuple) and all(isinstance(name, str) for name in listed):
        listed = dict.fromkeys(listed)
    if not isinstance(listed, Mapping):
        raise InputError(f'needs: "{label}" takes names or a mapping, as in {_EXAMPLE}.')
    return [_detail(str(name), said) for name, said in listed.items()]


def _detail(name: str, said: Any) -> _Detail:
    given = said if isinstance(said, Mapping) else {} if said is None else {"en": said}
    if not all(key in (*_QUESTIONS, "pattern") and isinstance(given[key], str) for key in given):
        raise InputError(
            f'needs: "{name}" takes the words to ask with, or texts under "en", "zh" and '
            f'"pattern", not {said!r:.60}.'
        )
    try:
        pattern = re.compile(given["pattern"], re.IGNORECASE) if given.get("pattern") else None
    except re.error as error:
        raise InputError(f'needs: the pattern of "{name}" is not valid: {error}.') from None
    usual = given.get("en") or given.get("zh") or name.replace("_", " ")
    return _Detail(name, {tongue: given.get(tongue) or usual for tongue in _QUESTIONS}, pattern)


def _found_by_code(detail: _Detail, state: Mapping[str, Any]) -> str | None:
    """From a column of the detail's name, or else by its pattern."""
    columns = {key: state[key] for key in state if key not in _OWN_KEYS}
    cell = column(columns, detail.name, detail.name.casefold().replace(" ", "_"))
    if (text := str(cell).strip()) not in _EMPTY_CELLS:
        return text
    words = unicodedata.normalize("NFKC", customers_words(state))
    found = detail.pattern.search(words) if detail.pattern else None
    return found[0] if found else None


def _found_by_model(ctx: Context, details: list[_Detail]) -> dict[str, str]:
    """A value counts only if the customer wrote it, and the check is sure of what it is."""
    listed = "".join(f"\n- {detail.name}: {detail.words['en']}" for detail in details)
    shape = dict.fromkeys((detail.name for detail in details), str | int | None)
    message = conversation(ctx.state)
    copied = ctx.extract(message, shape, instructions=_FIND + listed, role="write", tries=1)
    found = {}
    for detail in details if copied else ():
        value = str(copied.value[detail.name] or "").strip()
        if value and _folded(value) in _folded(customers_words(ctx.state)):
            work = f"Message:\n{message}\n\nNeeded: {detail.words['en']}\nCopied words: {value}"
            verdict = ctx.classify(work, _VERDICTS, instructions=_CHECK, role="check")
            if verdict.label == "given" and ctx.passes(verdict.confidence, "details_threshold"):
                found[detail.name] = value
    return found


def _folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
