"""What a model is: one method from a request to a reply."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from wfkit._errors import ModelUnavailable

if TYPE_CHECKING:
    import pandas as pd


class Choice(NamedTuple):
    """The question behind a classification prompt, for models that read no prompts."""

    text: str
    labels: Mapping[str, str]
    """Each label with its description, which may be empty."""


class TicketRef(NamedTuple):
    """The ticket that a run began with. It never holds the label."""

    id: str = ""
    text: str = ""
    row: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """OpenAI-style `messages`, and the JSON Schema of the reply if one is wanted."""

    messages: list[dict[str, Any]]
    schema: Mapping[str, Any] | None = None
    repeat: int = 0
    """How often this run has made the same request before."""
    _choice: Choice | None = None
    _ticket: TicketRef = TicketRef()  # noqa: RUF009


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer. `cost` is what it costs uncached, or None if that is unknown."""

    text: str
    finish_reason: str = "stop"
    """"stop", "length" (cut off) or "refusal"."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider bills at its cached rate."""
    cost: float | None = None
    seconds: float = 0.0
    logprobs: tuple[tuple[str, float], ...] | None = None
    """Each token with its log probability. If not None, confidence is taken from here."""
    cached: bool = False
    _sent: int = 1


class Model(ABC):
    """Subclass this and write `complete` to bring your own model."""

    name: str = "model"
    simulated: bool = False
    """Whether results must be stamped as simulated."""
    can_write: bool = True
    """False for a model that can only classify."""
    concurrency: int = 1
    """How many tickets an evaluation runs at once, unless it is told otherwise."""

    _notes: tuple[str, ...] = ()

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """Answer one request, or raise `ModelError`."""

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        """The model to use when evaluating on these labelled tickets."""
        return self

    def _fingerprint(self, request: Request) -> object:
        """All that shapes the reply to this request, as JSON values, for the cache."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<model {self.name}>"


class Wrapper(Model):
    """A model that adds one behaviour to another."""

    def __init__(self, inner: Model) -> None:
        self._wrap(inner)

    def _wrap(self, inner: Model) -> None:
        self._inner = inner
        self.name, self.simulated = inner.name, inner.simulated
        self.can_write, self.concurrency = inner.can_write, inner.concurrency
        self._notes = inner._notes

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin = copy(self)
        twin._wrap(self._inner._for_tickets(tickets))
        return twin

    def _fingerprint(self, request: Request) -> object:
        return self._inner._fingerprint(request)


class Classifier(Model):
    """A free, local model that picks a label and can do nothing else."""

    can_write = False

    @abstractmethod
    def _pick(self, choice: Choice, ticket: TicketRef) -> tuple[str | None, float | None, str]:
        """The label (None to abstain), the confidence and the reason."""

    def complete(self, request: Request) -> Reply:
        if request._choice is None:
            raise ModelUnavailable(
                f"{self.name} can only classify, but the workflow asked it to write. Guard that "
                "step with ctx.can_write(), or give the step another model by role."
            )
        label, confidence, reason = self._pick(request._choice, request._ticket)
        if label is None:
            return Reply(reason, "refusal", cost=0.0, _sent=0)
        return Reply(verdict(label, confidence, reason), cost=0.0, _sent=0)


def verdict(label: str, confidence: float | None, reason: str) -> str:
    """The text of a well-formed reply to a classification."""
    fields = {"label": label, "confidence": confidence, "reason": reason}
    return json.dumps(fields, ensure_ascii=False)
