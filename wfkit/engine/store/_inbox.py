"""A store's open questions, wired to the notebook's inbox."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from wfkit._errors import InputError
from wfkit.engine._state_size import as_text
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.store._values import readable

if TYPE_CHECKING:
    from wfkit.engine._workflow import Workflow
    from wfkit.engine.store._runs import Runs


def inbox(runs: Runs, flow: Workflow, llm: Models) -> Any:
    try:
        from wfkit.display._inbox import Card, Inbox
    except ModuleNotFoundError:
        raise InputError(
            "The inbox needs \"ipywidgets\". In wfkit's clone, run: pip install '.[lab]'"
        ) from None

    def answer(question: Question, given: object) -> str:
        run = flow.resume(question.run_id, runs._path, given, llm, question=question.id)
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
            for question in runs.pending(flow.name)
        ]

    return Inbox(cards)
