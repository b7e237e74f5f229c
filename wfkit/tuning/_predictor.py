"""Answering one tuned question: from past tickets, from a language model, or from both."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfkit.engine._trace import Trace
from wfkit.engine.llm._classify import opinion, voted
from wfkit.engine.llm._guess import Guess
from wfkit.models._label_prompt import LabelPrompt
from wfkit.models._protocol import LabelChoice, Model, Reply, Request, runners_up
from wfkit.models.classifiers._terms import Floats
from wfkit.models.wrappers._prompted import restyled
from wfkit.tuning._combiner import Combiner
from wfkit.tuning._evidence import Evidence, LocalEvidence, answer_evidence, label_numbers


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


class Task(NamedTuple):
    """What all candidates for one question share: it, and what was learnt from past tickets."""

    question: LabelPrompt
    evidence: LocalEvidence
    out_of_scope: str | None
    field: str | None = None
    """The field that the question is about, if that is not the label."""


@dataclass
class ModelCalls:
    """The calls to a language model that one request to a tuned model leads to."""

    request: Request
    llm: Model
    send: Callable[[Request], Reply]
    replies: list[Reply] = field(default_factory=list)

    def classify(
        self,
        text: str,
        question: LabelPrompt,
        about: str | None = None,
        restyle: Callable[[Request], Request] = lambda request: request,
    ) -> Guess:
        """The model's guess as `ctx.classify` gets it, with its repairs and votes."""
        votes, asked = self.llm._traits.votes, Counter[str]()

        def complete(
            role: str | None,
            messages: list[dict[str, Any]],
            schema: Mapping[str, Any],
            choice: LabelChoice,
        ) -> Reply:
            repeat = self.request.repeat * votes + asked[messages[-1]["content"]]
            asked[messages[-1]["content"]] += 1
            sent = replace(
                self.request, messages=messages, schema=schema, repeat=repeat, _choice=choice
            )
            self.replies.append(self.send(restyle(sent)))
            return self.replies[-1]

        ask = partial(opinion, complete, None, text, question, Trace([]), about)
        return ask() if votes == 1 else voted(ask, votes, None)


class Predictor(NamedTuple):
    """A design at work on its task."""

    task: Task
    design: Design

    def guess(self, text: str, calls: ModelCalls) -> Guess:
        guess = self._guess(text, calls)
        # With no confidence, an out-of-scope ticket goes to a person in any workflow with a gate.
        is_outside = guess.label is not None and guess.label == self.task.out_of_scope
        return replace(guess, confidence=0.0) if is_outside else guess

    def restyled(self, request: Request) -> Request:
        prompt, past = self.design.prompt, self.task.evidence.past
        return restyled(request, past if prompt == "examples" else None, prompt != "standard")

    def _guess(self, text: str, calls: ModelCalls) -> Guess:
        task, design = self
        ask = partial(calls.classify, text, task.question, task.field, self.restyled)
        if not (design.local or design.combined):
            return ask()
        evidence = task.evidence.of(text)
        if design.local:
            guess = self._weighed(design.local, evidence, "From similar past tickets.")
            if (guess.confidence or 0) >= design.ask_below:
                return guess
        assert design.combined and design.confusions is not None
        answer = ask()
        said = label_numbers([answer.label], task.evidence.past.labels)
        evidence |= answer_evidence(said, np.array([answer.confidence], float), design.confusions)
        reason = f"From similar past tickets, and {calls.llm.name} said {answer.label}."
        return self._weighed(design.combined, evidence, reason)

    def _weighed(self, combiner: Combiner, evidence: Evidence, reason: str) -> Guess:
        labels, opinions = self.task.evidence.past.labels, combiner.predict(evidence)
        label = labels[opinions.label[0]]
        others = runners_up(zip(labels, combiner.scores(evidence)[0].tolist(), strict=True), label)
        # The last digits depend on where the arrays lie in memory.
        return Guess(label, round(float(opinions.confidence[0]), 10), reason, alternatives=others)
