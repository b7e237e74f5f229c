"""A store's open questions as the cards of the notebook inbox."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from wfkit.display._inbox import Card, Inbox
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.store._values import as_text, readable

if TYPE_CHECKING:
    from wfkit.engine._workflow import Workflow


def inbox_of(pending: Any, store: str, flow: Workflow, llm: Models) -> Inbox:
    def answer(question: Question, given: object) -> str:
        run = flow.resume(question.run_id, store, given, llm, question=question.id)
        return " ".join([f"Run {run.id} {run._headline()}.", *filter(None, [run.error])])

    def cards() -> list[Card]:
        return [
            Card(
                f"Run {question.run_id}, at {question.node}",
                question.text,
                {str(key): as_text(value) for key, value in question.state.items()},
                question.options,
                readable(question.arguments) if question.kind == "approval" else None,
                partial(answer, question),
                (question.run_id, question.id),
            )
            for question in pending(flow.name)
        ]

    return Inbox(cards)
