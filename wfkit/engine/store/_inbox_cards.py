"""A store's open questions and audits as the cards of the notebook inbox."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from wfkit._errors import InputError, WfkitError, listing
from wfkit.display._inbox import Card
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.store._audit_tables import DrawnRun, open_audits
from wfkit.engine.store._corrections import correct, labels_to_offer
from wfkit.engine.store._database import open_file
from wfkit.engine.store._stored_record import read
from wfkit.engine.store._values import as_text, readable
from wfkit.models._protocol import Model

if TYPE_CHECKING:
    from wfkit.engine._workflow import Workflow


@dataclass(frozen=True)
class InboxCards:
    """Makes the cards of one workflow, and resumes a run when its card is answered."""

    flow: Workflow
    llm: Models
    store: str
    pending: Callable[[str], list[Question]]
    """Gives a workflow's open questions."""

    def __call__(self) -> list[Card]:
        """Questions come first, since their runs wait."""
        file = open_file(self.store)
        audits = [audit for audit in open_audits(file) if audit.terms.workflow == self.flow.name]
        labels = labels_to_offer(file, audits)
        cards = [self._card(question) for question in self.pending(self.flow.name)]
        return cards + [self._audit_card(a, name, labels) for a in audits for name in a.missing]

    def _audit_card(self, audit: DrawnRun, name: str, labels: list[str]) -> Card:
        """It shows the text alone, since the rest of the state would give the answer away."""

        def answer(given: object) -> str:
            correct(open_file(self.store), audit.id, {name: given}, new_label=True, replace=False)
            return _said(given)

        return Card(
            title=f"Audit of run {audit.id}",
            question=f"Which {name} fits this ticket?",
            facts={"text": audit.text},
            options=labels if name == "label" else audit.choices(name),
            arguments=None,
            answer=answer,
            key=(audit.id, "audit", name),
            takes_other=True,
        )

    def _card(self, question: Question) -> Card:
        whose = ", for the customer" if question.kind == "customer" else ""
        return Card(
            title=f"Run {question.run_id}, at {question.node}{whose}",
            question=question.text,
            facts=_facts(question.state),
            options=question.options,
            arguments=readable(question.arguments) if question.kind == "approval" else None,
            answer=partial(self._answer, question),
            key=(question.run_id, question.id),
        )

    def _answer(self, question: Question, given: object) -> str:
        was_open = self._is_open(question)
        if was_open and self.llm is None:
            self._check_needs_no_model(question.run_id)
        try:
            run = self.flow.resume(
                question.run_id, self.store, given, self.llm, question=question.id
            )
        except WfkitError as error:
            if was_open and self._has_stalled(question):
                raise InputError(
                    f"{_said(given)} The run then stopped. {error} Then take it on with "
                    f"flow.resume({question.run_id!r}, store, llm=...)."
                ) from error
            raise
        return " ".join(filter(None, [_said(given), f"Run {run.id} {run._headline()}.", run.error]))

    def _is_open(self, question: Question) -> bool:
        record = read(open_file(self.store), question.run_id)
        asked = record.stop.questions if record.stop else ()
        return question.id not in record.answers and any(q.id == question.id for q in asked)

    def _has_stalled(self, question: Question) -> bool:
        file = open_file(self.store)
        return read(file, question.run_id).stop is None and not file.is_claimed(question.run_id)

    def _check_needs_no_model(self, run_id: str) -> None:
        """An answer cannot be taken back, and what follows it is known only once it has run."""
        record = read(open_file(self.store), run_id)
        names = list(dict.fromkeys(model.name for model in record.models.values()))
        # A run that was resumed without any model has a nameless one on record.
        if set(names) - {Model.name} or any(event.kind == "llm" for event in record.events):
            raise InputError(
                f"The answer was not taken: this run uses {listing(names)}, and the inbox has no "
                "model. Open it with inbox(flow, llm=...), or with llm={} if no later step needs "
                "one."
            )


def _facts(state: Mapping[str, Any]) -> dict[str, str]:
    """The ticket's text comes first, since a card folds away the end of a long state."""
    return {str(key): as_text(state[key]) for key in sorted(state, key=lambda key: key != "text")}


def _said(answer: object) -> str:
    match answer:
        case {"reject": reason}:
            return f"You rejected it: {reason}." if reason else "You rejected it."
        case {"edit": edits}:
            return f"You approved it with {as_text(edits)}."
    return f'You answered "{answer}".'
