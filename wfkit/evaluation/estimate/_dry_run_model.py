"""Answers for a dry run: each behaviour imitates one kind of model."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import shake_128
from random import Random
from typing import NamedTuple

from wfkit.engine.llm._extract import example
from wfkit.models._digest import digest
from wfkit.models._protocol import BaseWrapper, LabelChoice, Model, Reply, Request, verdict
from wfkit.models._tokens import size_range
from wfkit.models.fields._field import FieldValue, TicketField


class DryRunBehaviour(NamedTuple):
    """How a dry run makes up its replies."""

    manner: str
    """"right", "refuses", "garbles", "objects", "wavers" or "random"."""
    seed: int = 0


RIGHT, REFUSES, GARBLES = map(DryRunBehaviour, ("right", "refuses", "garbles"))
CONTRARY = DryRunBehaviour("objects", 0), DryRunBehaviour("objects", 1), DryRunBehaviour("wavers")
"""Often the dearest: a wrong label with every check failed, or each option in turn."""


class Charge(NamedTuple):
    """A request that would be paid for."""

    model: Model
    request: Request
    certain: bool = True
    """False if only a sweep or a recommendation would make it."""


class DryRunModel(BaseWrapper):
    """Gives the replies that are free, and makes up the others and takes note of them."""

    def __init__(
        self, inner: Model, behaviour: DryRunBehaviour, truths: Sequence[str], charges: list[Charge]
    ) -> None:
        super().__init__(inner)
        self._behaviour, self._truths, self._charges = behaviour, truths, charges
        self._asked: Counter[tuple[str, ...]] = Counter()

    def complete(self, request: Request) -> Reply:
        if reply := self._free_reply(request):
            return reply
        self._charges.append(Charge(self.inner, self._as_sent(request)))
        manner = self._behaviour.manner
        if manner == "refuses":
            return Reply("", "refusal")
        if request.tools and (manner == "garbles" or self._behaviour.seed % 2):
            return Reply("")  # It uses up one of an agent's rounds, and runs no tool.
        if request._choice is None and request.schema and manner == "right":
            return Reply(json.dumps(example(request.schema)))
        if request._choice is None:
            _, usual, longest = size_range(request, self._traits.longest_reply)
            # Later prompts quote it. No two are alike, as no two real replies need be.
            size = 4 * usual.output if manner == "right" else 2 * longest.output
            seed = digest([request.messages, request.repeat]).encode()
            return Reply(shake_128(seed).hexdigest(size // 2))
        if manner == "garbles" and self.can_write:
            return Reply("")
        label, confidence = self._pick(request._choice, self._truths[request._ticket.row or 0])
        reason = "." * (40 if manner == "right" else 200)
        fields = {field.name: self._pick_for(field) for field in request._choice.fields}
        return Reply(verdict(label, confidence, reason, fields=fields))

    def _pick_for(self, field: TicketField) -> tuple[FieldValue, float | None]:
        value, confidence = self._pick(LabelChoice("", field.values), "")
        return [value] if field.kind == "tags" else value, confidence

    def _pick(self, choice: LabelChoice, truth: str) -> tuple[str, float | None]:
        labels = list(choice.labels)
        if self._behaviour.manner == "right":
            return truth if truth in labels else labels[0], 0.9
        if self._behaviour.manner == "objects":
            wrong = [label for label in labels if label != truth] or labels
            return wrong[self._behaviour.seed % len(wrong)] if truth in labels else labels[-1], 0.9
        if self._behaviour.manner == "wavers":
            self._asked[tuple(labels)] += 1
            return labels[self._asked[tuple(labels)] % len(labels)], 0.5
        # Half of the behaviours always give a question one answer, so a loop runs to its limit.
        # The others change their minds, so that votes can differ.
        self._asked[tuple(labels)] += self._behaviour.seed % 2
        rng = Random(ascii((self._behaviour.seed, labels, self._asked[tuple(labels)])))
        return rng.choice(labels), rng.choice((None, 0.0, 0.5, 0.5, 0.5, 0.9, 1.0))
