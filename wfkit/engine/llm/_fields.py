"""Reading the fields from a reply that gives them beside its label."""

from collections.abc import Mapping, Sequence
from typing import Any

from wfkit.engine.llm._guess import FieldGuess
from wfkit.engine.llm._logprobs import logprob_confidence, tags_confidence
from wfkit.engine.llm._parse import BadReply, answers_in, listed_label, stated_confidence
from wfkit.models._protocol import Reply
from wfkit.models.fields._field import FieldValue, TicketField


def fields_in(reply: Reply, fields: Sequence[TicketField], strict: bool) -> dict[str, FieldGuess]:
    """A field that cannot be used raises BadReply if `strict`, and else gets no value."""
    answers, guesses = answers_in(reply.text), {}
    for field in fields:
        try:
            guesses[field.name] = _guess(reply, answers, field)
        except BadReply:
            if strict:
                raise
            guesses[field.name] = FieldGuess()
    return guesses


def _guess(reply: Reply, answers: Sequence[Mapping[str, Any]], field: TicketField) -> FieldGuess:
    key = field.name.lower()
    if not answers or any(key not in answer for answer in answers):
        raise BadReply(f'it has no "{field.name}"')
    value, *others = (_value(answer[key], field) for answer in answers)
    if any(other != value for other in others):
        raise BadReply(f'it gives more than one "{field.name}"')
    if reply.logprobs is None:
        stated = {stated_confidence(answer.get(f"{key}_confidence"))[0] for answer in answers}
        return FieldGuess(value, stated.pop() if len(stated) == 1 else None)
    if isinstance(value, list):
        return FieldGuess(value, tags_confidence(reply, field.name))
    return FieldGuess(value, logprob_confidence(reply, value, field.values, field.name))


def _value(said: object, field: TicketField) -> FieldValue:
    if field.kind != "tags":
        return _listed(said, field)
    if not isinstance(said, list):
        raise BadReply(f'"{field.name}" is not a list')
    return sorted({_listed(tag, field) for tag in said})


def _listed(said: object, field: TicketField) -> str:
    value = listed_label(str(said) if isinstance(said, bool) else said, field.values)
    if value is None:
        raise BadReply(f'{said!r:.60} is not one of the values of "{field.name}"')
    return value
