"""The model that `tune` ships: local evidence, a language model's answer, or both."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfkit._errors import BadSetUp, counted, listing
from wfkit.engine._trace import Trace
from wfkit.engine.llm._classify import Guess, opinion, voted
from wfkit.models._digest import digest
from wfkit.models._label_prompt import LabelPrompt, label_prompt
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
from wfkit.models.classifiers._terms import Floats
from wfkit.models.wrappers._prompted import restyled
from wfkit.tickets._mask import mask
from wfkit.tuning._combiner import Combiner, Opinions
from wfkit.tuning._evidence import LocalEvidence, answer_evidence, label_numbers

_Send = Callable[[Request], Reply]


class Design(NamedTuple):
    """One candidate. With no combiner, it gives the language model's own label and confidence."""

    local: Combiner | None = None
    """Answers first, from past tickets."""
    ask_below: float = 0.0
    """If the confidence of `local` is under this, the language model is asked."""
    prompt: str = "standard"
    combined: Combiner | None = None
    """Weighs the language model's answer with the local evidence."""
    confusions: Floats | None = None

    @property
    def asks(self) -> bool:
        return self.local is None or self.ask_below > 0


@dataclass(frozen=True)
class Task:
    """What all candidates share: the question, and what was learnt from past tickets."""

    question: LabelPrompt
    evidence: LocalEvidence
    out_of_scope: str | None
    masked: bool
    passes_on: bool
    """Whether the workflow's other requests, such as for a draft, go to the language model."""


class NoLanguageModel(BaseClassifier):
    """Takes the language model's place in a tuned model that needs none."""

    name = "The tuned model"

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        raise BadSetUp(f"{self.name} does not know the labels {listing(choice.labels)}.")


class _NoFreeReply(Exception):
    """A request would have to be sent."""


class TunedModel(BaseWrapper):
    """Answers the question that it was tuned on. `inner` is its language model."""

    def __init__(self, task: Task, design: Design, llm: Model | None) -> None:
        self.task, self.design = task, design
        super().__init__(llm or NoLanguageModel(), votes=1, fixed_prompt=True)

    def _wrap(self, inner: Model) -> None:
        super()._wrap(inner)
        self.name, self.can_write = "tuned", self.task.passes_on and inner.can_write

    def _writes_as(self, role: str) -> bool:
        return self.can_write and self.inner._writes_as(role)

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin = super()._for_tickets(tickets)
        seen = sum(map(self.task.evidence.past.holds, tickets["text"]))
        if seen and (self.design.local or self.design.combined):
            flattery = f"learnt from {counted(seen, 'ticket')} evaluated here, which flatters it"
            twin._notes += (f"The tuned model {flattery}.",)
        return twin

    def _identity(self) -> Identity:
        combiners = filter(None, [self.design.local, self.design.combined])
        weights = [[*combiner.weights, *combiner.shifts] for combiner in combiners]
        settings = [weights, self.design.ask_below, self.design.prompt, self.inner._identity()]
        return Identity(self.name, digest(settings)[:12])

    def _fingerprint(self, request: Request) -> object:
        return [self._identity(), *request._key]

    def _as_sent(self, request: Request) -> Request:
        choice = request._choice
        if choice and self._is_own(choice):
            question = self.task.question
            asked = LabelChoice(choice.text, question.labels, question.instructions)
            request = self._styled(replace(request, _choice=asked))
        return self.inner._as_sent(request)

    def complete(self, request: Request) -> Reply:
        return self._answer(request, self.inner.complete)

    def _free_reply(self, request: Request) -> Reply | None:
        def free(asked: Request) -> Reply:
            if reply := self.inner._free_reply(asked):
                return reply
            raise _NoFreeReply

        try:
            return self._answer(request, free)
        except _NoFreeReply:
            return None

    def _is_own(self, choice: LabelChoice) -> bool:
        return not self.task.question.labels.keys().isdisjoint(choice.labels)

    def _answer(self, request: Request, send: _Send) -> Reply:
        choice, replies = request._choice, list[Reply]()
        if choice and self._is_own(choice):
            text = mask(choice.text) if self.task.masked else choice.text
            guess = self._classify(text, partial(self._ask, request, send, replies, text))
            if guess.label not in choice.labels:
                guess = replace(guess, label=None)
        elif not self.task.passes_on:
            return NoLanguageModel().complete(request)
        elif choice:
            guess = self._ask(request, send, replies, choice.text)
        else:
            return send(request)
        return _one_reply(guess, replies)

    def _classify(self, text: str, ask: Callable[[], Guess]) -> Guess:
        design, labels = self.design, self.task.evidence.past.labels
        if not (design.local or design.combined):
            return self._in_scope(ask())
        evidence = self.task.evidence.of(text)
        if design.local:
            guess = self._guess(design.local.predict(evidence), "From similar past tickets.")
            if (guess.confidence or 0) >= design.ask_below:
                return self._in_scope(guess)
        assert design.combined and design.confusions is not None
        answer = ask()
        said, confidence = label_numbers([answer.label], labels), [answer.confidence]
        evidence |= answer_evidence(said, np.array(confidence, float), design.confusions)
        reason = f"From similar past tickets, and {self.inner.name} said {answer.label}."
        return self._in_scope(self._guess(design.combined.predict(evidence), reason))

    def _guess(self, opinions: Opinions, reason: str) -> Guess:
        label = self.task.evidence.past.labels[opinions.label[0]]
        # The last digits depend on where the arrays lie in memory.
        return Guess(label, round(float(opinions.confidence[0]), 10), reason)

    def _in_scope(self, guess: Guess) -> Guess:
        """An out-of-scope ticket then goes to a person in any workflow with a gate."""
        is_outside = guess.label is not None and guess.label == self.task.out_of_scope
        return replace(guess, confidence=0.0) if is_outside else guess

    def _ask(self, request: Request, send: _Send, replies: list[Reply], text: str) -> Guess:
        """The language model's guess as `ctx.classify` gets it, with its repairs and votes."""
        choice, votes, asked = request._choice, self.inner._traits.votes, Counter[str]()
        assert choice
        is_own = self._is_own(choice)
        question = (
            self.task.question if is_own else label_prompt(choice.labels, choice.instructions)
        )

        def complete(
            role: str | None,
            messages: list[dict[str, Any]],
            schema: Mapping[str, Any],
            choice: LabelChoice,
        ) -> Reply:
            repeat = request.repeat * votes + asked[messages[-1]["content"]]
            asked[messages[-1]["content"]] += 1
            sent = replace(request, messages=messages, schema=schema, repeat=repeat, _choice=choice)
            replies.append(send(self._styled(sent) if is_own else sent))
            return replies[-1]

        trace = Trace([])
        ask = partial(opinion, complete, None, text, question, trace)
        return ask() if votes == 1 else voted(ask, votes, trace)

    def _styled(self, request: Request) -> Request:
        prompt, past = self.design.prompt, self.task.evidence.past
        return restyled(request, past if prompt == "examples" else None, prompt != "standard")


def _one_reply(guess: Guess, replies: list[Reply]) -> Reply:
    """The guess, with the bill of all the replies that led to it."""

    def total(field: str) -> Any:
        values = [getattr(reply, field) for reply in replies]
        return None if None in values else sum(values)

    def first(field: str) -> Any:
        return next(filter(None, (getattr(reply, field) for reply in replies)), None)

    if not (guess.label or replies):
        return Reply(guess.reason, "refusal", cost=0.0, _sent=0)
    return Reply(
        verdict(guess.label, guess.confidence, guess.reason) if guess.label else guess.reason,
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
