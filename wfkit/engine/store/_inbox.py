"""A store's open questions, wired to the notebook's inbox."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wfkit._errors import require_extra
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.store._values import as_text, readable


def inbox(flow: Workflow, llm: Models, store: str, pending: Callable[[str], list[Question]]) -> Any:
    require_extra("The inbox", "lab", "ipywidgets")
    from wfkit.display._inbox import Card, Inbox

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
