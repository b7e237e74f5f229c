"""The branch of triage that answers from the user's documents, and cites them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from wfkit import Context
from wfkit.agents import document_tools
from wfkit.recipes._triage._ticket import conversation, customers_words, hand_over, language

_ANSWER = (
    "You work in customer support. Answer the customer's message from the numbered passages "
    'alone. In "sources", give the numbers of the passages that hold the answer, or no number if '
    'none does. In "answer", write one or two sentences to the customer, in their language.'
)
_CHECK = "Check a support team's answer against the passages that it cites."
_VERDICTS = {
    "supported": "it answers the customer's message, and the passages say all that it claims",
    "unsupported": "it does not answer the message, or claims what the passages do not say",
}
_SHAPE = {"sources": list[int], "answer": str}
_SOURCES = {"en": "Sources:", "zh": "来源："}
_TRIES = 2

_Passages = Sequence[Mapping[str, str]]


class DocumentAnswers:
    """Code retrieves the passages and checks the citations. A model writes, and another judges."""

    names = ("answer", "citations")
    """Those that it takes in the state and among the thresholds."""

    def __init__(self, folder: str | os.PathLike[str], embed: str | None) -> None:
        self._search, _ = document_tools(folder, embed=embed)

    def answer(self, ctx: Context) -> str:
        state = ctx.state
        if not (ctx.can_write("write") and ctx.can_write("check")):
            return hand_over(ctx, "No model is at hand to write an answer and check it.")
        passages = ctx.call(self._search, query=customers_words(state))
        if not passages:
            return hand_over(ctx, "The documents have nothing on this.")
        numbers = range(1, len(passages) + 1)

        def cites_what_was_retrieved(draft: Mapping[str, Any]) -> str | None:
            strays = [number for number in _cited(draft) if number not in numbers]
            return f"There is no passage {strays[0]}." if strays else None

        draft = ctx.extract(
            _brief(passages, numbers, state),
            _SHAPE,
            instructions=_ANSWER,
            role="write",
            rules=[cites_what_was_retrieved],
            tries=_TRIES,
        )
        if not draft:
            return hand_over(ctx, f"The model gave no usable answer. {draft.problem}")
        text, cited = draft.value["answer"].strip(), _cited(draft.value)
        if not (text and cited):
            return hand_over(ctx, "The model found no answer in the documents.")
        work = f"{_brief(passages, cited, state)}\n\nAnswer:\n{text}"
        verdict = ctx.classify(work, _VERDICTS, instructions=_CHECK, role="check")
        if verdict.label != "supported":
            return hand_over(ctx, "The documents do not support the model's answer.")
        if not ctx.passes(verdict.confidence, "answer_threshold"):
            return hand_over(ctx, "The check is not sure that the documents support the answer.")
        sources = [f"[{number}] {passages[number - 1]['document']}" for number in cited]
        state["reply"] = "\n".join([text, "", _SOURCES[language(state)], *sources])
        state["citations"] = [{"number": number, **passages[number - 1]} for number in cited]
        return "archive"


def _cited(draft: Mapping[str, Any]) -> list[int]:
    """A "[2]" in the answer's text is a citation too."""
    marked = re.findall(r"[\[【]([0-9]{1,2})[\]】]", draft["answer"])
    return sorted({*draft["sources"], *map(int, marked)})


def _brief(passages: _Passages, numbers: Iterable[int], state: Mapping[str, Any]) -> str:
    listed = "\n\n".join(f"[{number}] {passages[number - 1]['text']}" for number in numbers)
    return f"Passages:\n{listed}\n\nMessage:\n{conversation(state)}"
