"""Giving an answer to a waiting run. It counts once, and only for the question that was shown."""

import warnings
from typing import Any

from wfkit._errors import InputError
from wfkit.engine._run import Run
from wfkit.engine.human._ask import question_id, understand
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._record import RunRecord


def question_for(record: RunRecord, id_: str | None) -> Question | None:
    """The open question with this id, or else the first that has no answer yet."""
    questions = record.stop.questions if record.stop else ()
    if id_ is None:
        return _first_unanswered(questions, record)
    for question in questions:
        if question.id == id_:
            return question
    raise InputError(
        f'Run "{record.setup.id}" has no open question "{id_}". '
        f"{_earlier_answer(record, id_) or 'It may have been answered.'}"
    )


def check_answer(record: RunRecord, question: Question, answer: Any) -> None:
    """Raise InputError if the answer is unclear, or differs from one that is already saved."""
    understood = understand(question, answer)
    if question.id in record.answers:
        first = record.answers[question.id]
        if understand(question, first) != understood:
            raise InputError(
                f'Run "{record.setup.id}" asked: {question.text:.200} It was already answered '
                f"{first!r:.200}, and that answer stands. Resume the run without an answer."
            )


def give_answer(record: RunRecord, answer: Any, id_: str | None, shown: Run | None) -> None:
    """`shown` is the run as the person saw it. No answer is kept for a question yet to be asked."""
    seen = _first_unanswered(shown.questions, shown._record) if shown else None
    question = question_for(record, id_)
    if question is None:
        unused = f'Run "{record.setup.id}" has no open question, so the answer was not used.'
        earlier = _earlier_answer(record, seen.id) if seen else ""
        warnings.warn(f"{unused} {earlier}".strip(), stacklevel=3)
        return
    if shown and id_ is None:
        if seen is None:
            raise InputError(
                f'This Run showed no question, but run "{record.setup.id}" now asks: '
                f"{question.text:.200} Answer the latest Run, or pass question=."
            )
        question = question_for(record, seen.id) or question
    check_answer(record, question, answer)
    record.give(question.id, answer)


def _first_unanswered(questions: tuple[Question, ...], record: RunRecord | None) -> Question | None:
    fresh = (q for q in questions if record is None or q.id not in record.answers)
    return next(fresh, questions[0] if questions else None)


def _earlier_answer(record: RunRecord, id_: str) -> str:
    """A sentence with the answer that the run has used, if it has."""
    for slot, answer in record.entries.items():
        if isinstance(slot[0], str) and question_id(slot) == id_:
            is_decision = isinstance(answer, tuple)
            said = ": ".join(str(x) for x in answer if x is not None) if is_decision else answer
            return f"It was already answered {said!r:.200}, and that answer stands."
    return ""
