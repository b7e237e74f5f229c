"""The mock that `MockLLM.fit` gives.

It assumes no distribution. Each ticket is matched to a fitted one with the same true label and gets
that one's answers, so confusions, confidences and bills keep their ties to each other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from random import Random
from typing import TYPE_CHECKING, Any, Self, TypeVar

from wfkit._errors import check_number
from wfkit.models._protocol import LabelChoice, Model, Reply, Request, Traits, verdict
from wfkit.models._tokens import prompt_text
from wfkit.models.mocks._mock_llm import MALFORMED, MockLLM
from wfkit.models.mocks._response_profile import (
    ProfiledTicket,
    RecordedAnswer,
    ResponseProfile,
)

if TYPE_CHECKING:
    import pandas as pd

_T = TypeVar("_T")


def evenly(items: Sequence[_T], count: int, rng: Random) -> list[_T]:
    """Picks at even steps, shuffled. They are closer to the whole than independent ones."""
    offset = rng.random()
    picks = [items[int((step + offset) * len(items) / count)] for step in range(count)]
    rng.shuffle(picks)
    return picks


def ranked(examples: Sequence[ProfiledTicket]) -> list[ProfiledTicket]:
    return sorted(examples, key=lambda example: (example.right, example.confidence, example.text))


class FittedMock(MockLLM):
    """Answers as the models of an evaluation did."""

    def __init__(
        self,
        tickets: pd.DataFrame,
        models: Mapping[str, Model],
        traces: Iterable[Iterable[Any]],
        replies: Iterable[tuple[str, Reply]],
        seed: int,
    ) -> None:
        """From `Evaluation.tickets`, each row's events, and each reply with its ticket's text."""
        check_number("seed", seed, whole=True, zero=True)
        self._profile = profile = ResponseProfile(tickets, traces)
        catch, false_alarm = profile.catch, profile.false_alarm
        super().__init__(None, seed=int(seed), qa_catch=catch, qa_false_alarm=false_alarm)
        self._imitated, self._price_factor = dict(models), 1.0
        self._imitate(list(self._imitated.values()))
        self._learn(tickets)
        self._restore_messages(replies)

    def _restore_messages(self, replies: Iterable[tuple[str, Reply]]) -> None:
        """A trace has only a reply's text. Its native tool calls are in the ticket's journal."""

        def mark(text: str, reply: Reply) -> object:
            return text, reply.text, reply.input_tokens, reply.output_tokens, reply.seconds

        whole = defaultdict(list)
        for text, reply in replies:
            calling = reply._message and reply._message.get("tool_calls")
            whole[mark(text, reply)].append(reply._message if calling else None)
        for (text, _), answers in self._profile.by_prompt.items():
            for number, answer in enumerate(answers):
                if messages := whole.get(mark(text, answer.reply)):
                    reply = replace(answer.reply, _message=messages.pop(0))
                    answers[number] = answer._replace(reply=reply)

    def _imitate(self, models: Sequence[Model]) -> None:
        self.name = f"mock of {', '.join(dict.fromkeys(m.name for m in models)) or 'no model'}"
        self.can_write = any(model.can_write for model in models)
        currency = next(filter(None, (model._traits.currency for model in models)), None)
        votes = max((model._traits.votes for model in models), default=1)
        self._traits = Traits(currency=currency, votes=votes)

    def _by_role(self) -> dict[str, Self]:
        """A mock for each of the evaluation's models, which may differ in their votes."""
        twins = {role: copy(self) for role in self._imitated}
        for role, twin in twins.items():
            twin._imitate([self._imitated[role]])
        return twins

    def _writes_as(self, role: str) -> bool:
        model = self._imitated.get(role) or self._imitated.get("default")
        return model._writes_as(role) if model else self.can_write

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        rows = zip(tickets["id"], tickets["text"], tickets["label"], strict=True)
        if all(self._key.get((id_, text)) == label for id_, text, label in rows):
            return self
        twin = copy(self)
        twin._learn(tickets)
        return twin

    def _learn(self, tickets: pd.DataFrame) -> None:
        super()._learn(tickets)
        examples, rng = ranked(self._profile.examples), Random(self._seed)
        own = {(example.text, example.truth): example for example in examples}
        self._matched: dict[tuple[str | None, str], ProfiledTicket] = {}
        unseen = defaultdict(list)
        for id_, text, label in sorted(tickets[["id", "text", "label"]].to_numpy().tolist()):
            if (text, label) in own:
                self._matched[id_, text] = own[text, label]
            elif examples:
                unseen[label].append((id_, text))
        self._alike: dict[str, list[ProfiledTicket]] = defaultdict(list)
        for example in examples:
            self._alike[example.truth].append(example)
        mistakes = [example for example in examples if not example.right]
        for label, keys in sorted(unseen.items()):
            # A kind that the workflow does not offer can only be got wrong.
            others = examples if label in self._profile.offered else mistakes or examples
            picks = evenly(self._alike.get(label) or others, len(keys), rng)
            self._matched.update(zip(keys, picks, strict=True))
        self._matched |= {(None, text): example for (_, text), example in self._matched.items()}

    def _fingerprint(self, request: Request) -> object:
        known = (None, request._ticket.text) in self._key
        return [self.name, request.messages, request.repeat, known and repr(self.complete(request))]

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> Any:
        """Unknown, since its costs are drawn from the real replies and follow no price."""
        return None

    def complete(self, request: Request) -> Reply:
        messages, choice = list(request.messages), request._choice
        while len(messages) > 2 and messages[-2].get("content") in MALFORMED:
            del messages[-2:]  # A repair after a scripted fault gets the first question's answer.
        prompt = prompt_text(messages)
        rng = Random(ascii((self._seed, prompt, request.repeat)))
        answer = self._answer(request, prompt, rng)
        if answer is None:
            # A question that the real model was never asked.
            pool = self._profile.by_menu.get(choice and frozenset(choice.labels))
            invented = super().complete(request)
            reply = replace(rng.choice(pool).reply if pool else invented, finish_reason="stop")
            reply = replace(reply, text=invented.text, cost=reply.cost if pool else None)
        elif choice is None:
            reply = answer.reply
        elif answer.label is None:
            reply = replace(answer.reply, text="Simulated: no answer.", finish_reason="refusal")
        else:
            fields = self._field_answers(request) if choice.fields else {}
            for name, said in (answer.fields or {}).items():
                if name in fields and said["value"] is not None:
                    fields[name] = said["value"], said["confidence"]
            text = verdict(answer.label, answer.confidence, answer.reason, fields=fields)
            reply = replace(answer.reply, text=text)
        return replace(reply, cost=reply.cost and reply.cost * self._price_factor)

    def _answer(self, request: Request, prompt: str, rng: Random) -> RecordedAnswer | None:
        choice = request._choice
        if recorded := self._profile.by_prompt.get((request._ticket.text, prompt)):
            return recorded[request.repeat % len(recorded)]
        if choice is None or self._is_check(choice):
            return None
        if choice.field or self._profile.offered.isdisjoint(choice.labels):
            pool = self._profile.by_menu.get(frozenset(choice.labels))
            return rng.choice(pool) if pool else None
        return self._label(request, choice, rng)

    def _label(self, request: Request, choice: LabelChoice, rng: Random) -> RecordedAnswer:
        (text, truth), node = self._truth(request), request._origin.node
        example = self._matched.get((request._ticket.id, text)) or self._matched[None, text]
        if node not in example.answers:
            # Such as a cascade's second stage, which that ticket did not reach.
            reached = [other for other in self._alike[example.truth] if node in other.answers]
            example = rng.choice(reached or [example])
        answers = example.answers.get(node) or next(iter(example.answers.values()))
        answer = answers[request.repeat % len(answers)]
        if example.text != text:
            answer = answer._replace(fields=None)  # They are another ticket's.
        if answer.label == example.truth and truth in choice.labels:
            return answer._replace(label=truth, reason="Simulated.")
        if answer.label is not None and (
            answer.label == truth or answer.label not in choice.labels
        ):
            others = sorted(set(choice.labels) - {truth}) or [truth]
            answer = answer._replace(label=rng.choice(others))
        return answer._replace(reason="Simulated.")
