"""The model that `tune` ships."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import BadSetUp, counted, listing
from wfkit.engine.llm._guess import Guess
from wfkit.engine.llm._parse import listed_label
from wfkit.models._digest import digest
from wfkit.models._label_prompt import label_prompt
from wfkit.models._protocol import (
    BaseClassifier,
    BaseWrapper,
    Identity,
    LabelChoice,
    Model,
    Prediction,
    Reply,
    Request,
    TicketRef,
    verdict,
)
from wfkit.models.fields._field import FieldValue
from wfkit.tickets._mask import mask
from wfkit.tuning._predictor import ModelCalls, Predictor


class System(NamedTuple):
    """All of a tuned model but its language model."""

    label: Predictor
    fields: Mapping[str, Predictor]
    masked: bool = False
    passes_on: bool = False
    """Whether the workflow's other requests, such as for a draft, go to the language model."""

    @property
    def predictors(self) -> list[Predictor]:
        return [self.label, *self.fields.values()]


def asks_about(choice: LabelChoice, labels: Collection[str]) -> bool:
    """Whether this is the question of these labels. Another may share a few, such as "other"."""
    shared = len(set(map(str.casefold, labels)) & set(map(str.casefold, choice.labels)))
    return choice.field is None and (shared == len(labels) or 2 * shared > len(choice.labels))


class NoLanguageModel(BaseClassifier):
    """Takes the language model's place in a tuned model that needs none."""

    name = "The tuned model"

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        raise BadSetUp(f"{self.name} does not know the labels {listing(choice.labels)}.")


class _NoFreeReply(Exception):
    """A request would have to be sent."""


class TunedModel(BaseWrapper):
    """Answers the questions that it was tuned on. `inner` is its language model."""

    def __init__(self, system: System, llm: Model | None) -> None:
        self.system = system
        traits = {"votes": 1, "fixed_prompt": True, "gives_fields": bool(system.fields)}
        super().__init__(llm or NoLanguageModel(), **traits)

    def _wrap(self, inner: Model) -> None:
        super()._wrap(inner)
        self.name, self.can_write = "tuned", self.system.passes_on and inner.can_write

    def _writes_as(self, role: str) -> bool:
        return self.can_write and self.inner._writes_as(role)

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin, (task, design) = super()._for_tickets(tickets), self.system.label
        seen = sum(map(task.evidence.past.holds, tickets["text"]))
        if seen and (design.local or design.combined):
            flattery = f"learnt from {counted(seen, 'ticket')} evaluated here, which flatters it"
            twin._notes += (f"The tuned model {flattery}.",)
        return twin

    def _identity(self) -> Identity:
        settings: list[object] = []
        for task, design in self.system.predictors:
            combiners = filter(None, [design.local, design.combined])
            weights = [[*combiner.weights, *combiner.shifts] for combiner in combiners]
            settings += [weights, design.ask_below, design.prompt]
            settings += [task.question.system, task.evidence.past.fingerprint]
        return Identity(self.name, digest([*settings, self.inner._identity()])[:12])

    def _fingerprint(self, request: Request) -> object:
        return [self._identity(), *request._key]

    def _as_sent(self, request: Request) -> Request:
        choice, question = request._choice, self.system.label.task.question
        if choice and self._is_own(choice):
            asked = LabelChoice(choice.text, question.labels, question.instructions)
            request = self.system.label.restyled(replace(request, _choice=asked))
        return self.inner._as_sent(request)

    def complete(self, request: Request) -> Reply:
        return self._answer(ModelCalls(request, self.inner, self.inner.complete))

    def _free_reply(self, request: Request) -> Reply | None:
        def free(asked: Request) -> Reply:
            if reply := self.inner._free_reply(asked):
                return reply
            raise _NoFreeReply

        try:
            return self._answer(ModelCalls(request, self.inner, free))
        except _NoFreeReply:
            return None

    def _is_own(self, choice: LabelChoice) -> bool:
        return asks_about(choice, self.system.label.task.question.labels)

    def _answer(self, calls: ModelCalls) -> Reply:
        request, choice = calls.request, calls.request._choice
        if choice and self._is_own(choice):
            return self._classify(choice, calls)
        if choice and choice.field:
            return _one_reply(Guess(None, None, f'It was not tuned on "{choice.field}".'), {}, [])
        if not self.system.passes_on:
            return NoLanguageModel().complete(request)
        if not choice:
            return calls.send(request)
        guess = calls.classify(choice.text, label_prompt(choice.labels, choice.instructions))
        return _one_reply(guess, {}, calls.replies)

    def _classify(self, choice: LabelChoice, calls: ModelCalls) -> Reply:
        text = mask(choice.text) if self.system.masked else choice.text
        guess, fields = self.system.label.guess(text, calls), {}
        if guess.label is not None and listed_label(guess.label, choice.labels) is None:
            guess = Guess(None, None, f'The workflow does not offer "{guess.label}".')
        for field in choice.fields:
            if field.name not in self.system.fields:
                raise BadSetUp(f'The model was not tuned on the field "{field.name}". Tune again.')
            said = self.system.fields[field.name].guess(text, calls)
            if said.label is not None:
                value = json.loads(said.label) if field.kind == "tags" else said.label
                fields[field.name] = value, said.confidence
        return _one_reply(guess, fields, calls.replies)


def _one_reply(
    guess: Guess, fields: Mapping[str, tuple[FieldValue, float | None]], replies: list[Reply]
) -> Reply:
    """The guess, with the bill of all the replies that led to it."""

    def total(name: str) -> Any:
        values = [getattr(reply, name) for reply in replies]
        return None if None in values else sum(values)

    def first(name: str) -> Any:
        return next(filter(None, (getattr(reply, name) for reply in replies)), None)

    if not (guess.label or replies):
        return Reply(guess.reason, "refusal", cost=0.0, _sent=0)
    text = guess.reason
    if guess.label:
        text = verdict(guess.label, guess.confidence, guess.reason, guess.alternatives, fields)
    return Reply(
        text,
        "stop" if guess.label else "refusal",
        input_tokens=total("input_tokens"),
        output_tokens=total("output_tokens"),
        cached_tokens=total("cached_tokens"),
        cost=total("cost"),
        seconds=total("seconds"),
        cached=bool(replies) and all(reply.cached for reply in replies),
        fallback=first("fallback"),
        _sent=total("_sent"),
        _failure=first("_failure"),
        _note=first("_note") or "",
    )
