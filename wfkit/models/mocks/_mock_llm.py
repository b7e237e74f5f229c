"""A simulated language model that is handed the answer key."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from random import Random
from typing import TYPE_CHECKING, Any

from wfkit._errors import BadSetUp, InputError, ModelError
from wfkit.models._prices import token_price
from wfkit.models._protocol import LabelChoice, Model, Reply, Request, verdict
from wfkit.models._tokens import prompt_text, rough_tokens
from wfkit.models.fields._field import FieldValue, TicketField

if TYPE_CHECKING:
    import pandas as pd

# The a + b of the Beta distribution of a ticket's chance to be right. Lower means that easy and
# hard tickets differ more, so that confidence tells them apart better.
_CONCENTRATION = 3.0
VERDICTS = frozenset({"pass", "fail"})
_CITED_ANSWER = {"sources", "answer"}
"""The fields of triage's answer from documents."""
MALFORMED = ("Happy to help with that!", '{"label": "', '{"label": "?", "confidence": 0.9}')


@dataclass(frozen=True)
class _Rates:
    """The settings of `MockLLM` that shape its replies."""

    accuracy: float
    overconfidence: float
    qa_catch: float
    qa_false_alarm: float
    malformed: float


def check_rates(**rates: object) -> None:
    for name, rate in rates.items():
        if not (isinstance(rate, int | float) and 0 <= rate <= 1):
            raise InputError(f"The mock's {name} must be between 0 and 1, not {rate!r}.")


class MockLLM(Model):
    """A simulated model. A reply depends on the seed and the request, never on call order.

    accuracy: the expected share of right labels. Confidence is calibrated by default.
    overconfidence: moves each confidence this share of the way to 1.
    confusable: pairs of labels; an error on one of a pair gives the other.
    qa_catch: the share of wrongly labelled tickets whose check (a choice between "pass" and
        "fail", about a text that names the label) fails every time.
    qa_false_alarm: the chance that any other check fails.
    malformed: the chance that a classification cannot be parsed.
    errors: the chance that a request fails, as one to a server does after its retries.
    price: per million input and output tokens, with a token taken as four bytes.
    """

    name = "mock"
    simulated = True

    def __init__(
        self,
        tickets: pd.DataFrame | None = None,
        accuracy: float = 0.85,
        seed: int = 0,
        *,
        overconfidence: float = 0.0,
        confusable: Iterable[Sequence[str]] = (),
        qa_catch: float = 0.5,
        qa_false_alarm: float = 0.1,
        malformed: float = 0.0,
        errors: float = 0.0,
        price: Sequence[float] = (0.15, 0.60),
    ) -> None:
        self._rates = _Rates(accuracy, overconfidence, qa_catch, qa_false_alarm, malformed)
        # Not among the rates, which are in the cache's key: it changes no reply that is given.
        self._errors = errors
        check_rates(**asdict(self._rates), errors=errors)
        self._seed = seed
        self._price = token_price(price)
        self._partners: dict[str, list[str]] = {}
        for pair in confusable if isinstance(confusable, Iterable) else [confusable]:
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"confusable takes pairs of labels, not {pair!r}.")
            self._partners.setdefault(pair[0], []).append(pair[1])
            self._partners.setdefault(pair[1], []).append(pair[0])
        self._key: dict[tuple[str | None, str], str] = {}
        if tickets is not None:
            self._learn(tickets)

    @staticmethod
    def fit(evaluation: Any, seed: int = 0) -> MockLLM:
        """A mock that answers as the model in this result of `wk.evaluate` did.

        It has that model's confusions, confidences, tokens, costs and latency, and it can be
        evaluated on any labelled tickets. One that it was fitted to gets the answer it really got.
        """
        if not hasattr(evaluation, "_fitted_mock"):
            kind = type(evaluation).__name__
            raise InputError(f"fit takes the result of wk.evaluate or sweep.at, not a {kind}.")
        mock: MockLLM = evaluation._fitted_mock(seed)
        return mock

    def _learn(self, tickets: pd.DataFrame) -> None:
        from wfkit.tickets._load import as_tickets, keeps_unlabelled

        table = as_tickets(tickets, unlabelled=keeps_unlabelled(tickets))
        self._key, self._table = {}, table
        self._rows: dict[tuple[str | None, str], int] = {}
        self._field_keys: dict[tuple[str, ...], list[FieldValue | None]] = {}
        rows = zip(table["id"], table["text"], table["label"], strict=True)
        for row, (id_, text, label) in enumerate(rows):
            self._key[id_, text] = self._key[None, text] = label
            self._rows[id_, text] = self._rows[None, text] = row
        self._labels = set(table["label"]) - {""}
        longest_first = sorted(self._labels, key=lambda label: (-len(label), label))
        self._mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        if self._key:
            return self
        twin = copy(self)
        twin._learn(tickets)
        return twin

    def _fingerprint(self, request: Request) -> object:
        settings = [asdict(self._rates), self._seed, self._partners, repr(self._price)]
        truth = self._truth(request) if request._choice and request._choice.labels else None
        labels = sorted(self._labels) if truth else None
        fields = [self._field_truth(request, field) for field in _fields_of(request._choice)]
        return [self.name, settings, labels, truth, request.messages, request.repeat, *fields]

    def complete(self, request: Request) -> Reply:
        prompt = prompt_text(request.messages)
        rng = Random(ascii((self._seed, prompt, request.repeat)))
        if self._errors and Random(ascii((self._seed, prompt, "error"))).random() < self._errors:
            raise ModelError("Simulated: the server gave no reply.", transient=True)
        if request._choice is None:
            text = f"Thank you for writing. This is simulated reply {rng.randrange(10**6)}."
            if set((request.schema or {}).get("properties", ())) == _CITED_ANSWER:
                text = json.dumps({"sources": [1], "answer": text})
        elif rng.random() < self._rates.malformed:
            text = rng.choice(MALFORMED)
        else:
            text = self._choose(request, request._choice, rng)
        inputs, outputs = rough_tokens(prompt), rough_tokens(text)
        return Reply(text, "stop", inputs, outputs, cost=self._price(inputs, outputs, 0))

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price(input_tokens, output_tokens, cached_tokens)

    def _truth(self, request: Request) -> tuple[str, str]:
        """The text and true label of the ticket that the request is about."""
        key = self._ticket_key(request)
        return key[1], self._key[key]

    def _field_truth(self, request: Request, field: TicketField) -> FieldValue | None:
        from wfkit.models.fields._truths import true_values

        ticket, column = self._ticket_key(request), (field.name, field.kind, *field.values)
        if column not in self._field_keys:
            try:
                self._field_keys[column] = true_values(self._table, field)
            except InputError as error:
                raise BadSetUp(f"The mock has no answer key for a field. {error}") from None
        return self._field_keys[column][self._rows[ticket]]

    def _ticket_key(self, request: Request) -> tuple[str | None, str]:
        if not self._key:
            raise BadSetUp("The mock has no answer key. Use wk.MockLLM(tickets).")
        ticket, asked = request._ticket, request._choice.text if request._choice else ""
        for key in ((ticket.id, ticket.text), (None, ticket.text), (None, asked)):
            if key in self._key:
                return key
        raise ModelError(f"The mock's answer key has no ticket {asked[:60]!r}.")

    def _is_check(self, choice: LabelChoice) -> bool:
        return frozenset(choice.labels) == VERDICTS and not (
            self._labels and self._labels <= VERDICTS
        )

    def _choose(self, request: Request, choice: LabelChoice, rng: Random) -> str:
        text, truth = self._truth(request)
        labels = list(choice.labels)
        if choice.field:
            value, confidence = self._field_answers(request)[choice.field]
            return verdict(str(value), confidence, "Simulated.")
        if not self._is_check(choice):
            if not truth:  # An unlabelled ticket gets a made-up truth.
                truth = Random(ascii((self._seed, text))).choice(labels)
                rng = Random(ascii((self._seed, text, request.repeat)))
            elif self._labels.isdisjoint(labels):
                truth = labels[0]
            else:
                # Seeded by the ticket, so that a reworded prompt does not look like a better model.
                rng = Random(ascii((self._seed, text, request.repeat)))
            label, confidence = self._classify(truth, labels, rng)
            return verdict(label, confidence, "Simulated.", fields=self._field_answers(request))
        named = self._mention.search(choice.text.replace(text, ""))
        noticed = Random(ascii((self._seed, text, "check"))).random() < self._rates.qa_catch
        if truth and named and named[0] != truth and noticed:
            return verdict("fail", 0.9, "Simulated: the reply is about something else.")
        if rng.random() < self._rates.qa_false_alarm:
            return verdict("fail", 0.7, "Simulated: the reply misses a detail.")
        return verdict("pass", 0.9, "Simulated: the reply fits.")

    def _field_answers(self, request: Request) -> dict[str, tuple[FieldValue, float]]:
        """Each field is right or wrong by itself. Where its cell is empty, any value may come."""
        answers: dict[str, tuple[FieldValue, float]] = {}
        for field in _fields_of(request._choice):
            truth, values = self._field_truth(request, field), list(field.values)
            text = self._ticket_key(request)[1]
            rng = Random(ascii((self._seed, text, request.repeat, field.name)))
            if field.kind == "tags":
                outcome, confidence = self._classify("right", ["right", "wrong"], rng)
                tags = set(truth or ()).intersection(values)
                if outcome == "wrong":
                    tags ^= {rng.choice(values)}
                answers[field.name] = sorted(tags), confidence
            else:
                answers[field.name] = self._classify(str(truth or rng.choice(values)), values, rng)
        return answers

    def _classify(self, truth: str, labels: list[str], rng: Random) -> tuple[str, float]:
        chance = self._rates.accuracy
        if 0 < chance < 1:
            chance = rng.betavariate(chance * _CONCENTRATION, (1 - chance) * _CONCENTRATION)
        others = sorted(set(labels) - {truth})
        partners = [label for label in self._partners.get(truth, ()) if label in others]
        right = truth in labels and (rng.random() < chance or not others)
        label = truth if right else rng.choice(partners or others)
        confidence = chance + self._rates.overconfidence * (1 - chance)
        return label, round(confidence, 2)


def _fields_of(choice: LabelChoice | None) -> tuple[TicketField, ...]:
    if choice is None:
        return ()
    return (TicketField(choice.field, choice.labels),) if choice.field else choice.fields
