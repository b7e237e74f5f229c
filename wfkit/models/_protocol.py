"""What a model is: one method from a request to a reply."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict
from uuid import uuid4

from wfkit._errors import BadSetUp, ModelError
from wfkit.models._clock import CLOCK, Clock
from wfkit.models._digest import digest

if TYPE_CHECKING:
    import pandas as pd

    from wfkit.models.fields._field import FieldValue, TicketField

MOST_ALTERNATIVES = 3


class LabelChoice(NamedTuple):
    """The question behind a classification prompt, for models that read no prompts."""

    text: str
    labels: Mapping[str, str]
    """Each label with its description, which may be empty."""
    instructions: str = ""
    field: str | None = None
    """If the labels are the values of a field, its name, which is that of its column."""
    fields: tuple[TicketField, ...] = ()
    """What a language model is asked for besides the label."""


class Prediction(NamedTuple):
    """A classifier's answer to a `LabelChoice`."""

    label: str | None
    """None to abstain."""
    confidence: float | None
    reason: str
    shortened: bool = False
    alternatives: tuple[str, ...] = ()
    """The runner-up labels, the likeliest first."""


def runners_up(scores: Iterable[tuple[str, float]], best: str) -> tuple[str, ...]:
    """The `alternatives` to the best label, given each label with its score."""
    ranked = sorted(scores, key=lambda scored: -scored[1])
    return tuple(label for label, _ in ranked if label != best)[:MOST_ALTERNATIVES]


SHORTENED = "The text was too long for the model, so it was shortened."
CUT_BY_SERVER = (
    "The server counted too few tokens for this prompt, so it seems to have cut it, perhaps with "
    "the labels. Raise the server's context length, or lower the option max_chars."
)
REASONING = "reasoning_fields"
"""The key under which a rewritten assistant message keeps what its server wants back."""


def without_reasoning(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For keys. A model's reasoning follows from the messages before it, so they leave it out."""
    if not any(REASONING in message for message in messages):
        return messages
    return [{k: v for k, v in message.items() if k != REASONING} for message in messages]


class TicketRef(NamedTuple):
    """The ticket that a run began with. It never holds the label."""

    id: str = ""
    text: str = ""
    row: int | None = None


class Origin(NamedTuple):
    """Where in a workflow a request was made."""

    node: str = ""
    role: str = "default"
    """The role that the node asked for, whether or not a model has it."""
    needs_writer: bool = False
    """Whether the run guards this role with `ctx.can_write`."""


@dataclass(frozen=True, slots=True)
class Request:
    """OpenAI-style `messages`, and the JSON Schema of the reply if one is wanted."""

    messages: list[dict[str, Any]]
    schema: Mapping[str, Any] | None = None
    repeat: int = 0
    """How often this run has made the same request before."""
    _choice: LabelChoice | None = None
    _ticket: TicketRef = TicketRef()  # noqa: RUF009
    _origin: Origin = Origin()  # noqa: RUF009
    _clock: Clock = field(default=CLOCK, repr=False, compare=False)
    tools: Sequence[Mapping[str, Any]] = field(default=(), kw_only=True)
    """What the model may call, each with `name`, `description` and `parameters`."""

    @property
    def _key(self) -> list[object]:
        """What tells requests apart. Without tools it is as it was before there were any."""
        return [without_reasoning(self.messages), self.schema, self.repeat, *self.tools]


class Served(TypedDict):
    """What a server says of a reply, besides its text and its usual counts."""

    model: str
    time: float
    """When it was answered, in seconds since 1970. Some prices change with the hour."""
    service_tier: str
    cache_write_tokens: int
    """The part of the input tokens that was written to the provider's prompt cache."""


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
    fallback: str | None = None
    """The name of the fallback model, if the reply came from it."""
    _sent: int = 1
    _message: Mapping[str, Any] | None = None
    _failure: ModelError | None = None
    """What went wrong although there is a reply. An evaluation judges it as if it were raised."""
    _note: str = ""
    _served: Served | None = field(default=None, repr=False, compare=False)
    _token_sizes: tuple[int, ...] | None = field(default=None, repr=False, compare=False)
    """The bytes in each token of `logprobs`, if a token ends inside a character."""

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's message, whole. Append this to a conversation that goes on."""
        return deepcopy(dict(self._message or {"role": "assistant", "content": self.text}))

    @property
    def _reasoning(self) -> dict[str, Any]:
        """What to add to a message that stands for this answer, so that its reasoning goes back."""
        fields = {
            name: value
            for name, value in self.message.items()
            if value and name not in ("role", "tool_calls", "refusal", "annotations")
            if not (name == "content" and isinstance(value, str))
        }
        return {REASONING: fields} if fields else {}

    def _noted(self, note: str) -> Reply:
        return replace(self, _note=f"{note} {self._note}".strip())


class Traits(NamedTuple):
    """What is known of a model before it is asked."""

    free: bool = False
    currency: str | None = None
    longest_reply: int | None = None
    """The most output tokens that it is allowed."""
    falls_back: bool = False
    defers: bool = False
    """Whether it collects requests for a batch."""
    caches: bool = False
    retries: bool = False
    votes: int = 1
    """How often each classification is asked. With several, confidence is the winner's share."""
    fixed_prompt: bool = False
    """Whether it answers only the prompt that it has, as a recording does."""
    logprobs: bool = False
    """Whether it asks for logprobs in each request that offers no tools."""
    recorded_fields: bool = False
    """Whether it is a recording of models that were asked for the label and fields at once."""
    cross_fitted: bool = False
    """Whether it learns from the labels of the tickets that it is evaluated on."""
    gives_fields: bool = False
    """Whether it gives the label and fields at once, even if it cannot write."""


class Identity(NamedTuple):
    """What a policy remembers of a model."""

    name: str
    settings: str | None = None
    """A hash of all else that shapes its replies, if that is known."""


class Model(ABC):
    """Subclass this and write `complete` to bring your own model."""

    name: str = "model"
    """Shown in results. Models of one name share cached replies."""
    simulated: bool = False
    """Whether results must be stamped as simulated."""
    can_write: bool = True
    """False for a model that can only classify."""
    concurrency: int = 1
    """How many tickets an evaluation runs at once, unless it is told otherwise."""

    _notes: tuple[str, ...] = ()
    _traits = Traits()

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """Answer one request, or raise `ModelError`."""

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        """The model to use when evaluating on these labelled tickets."""
        return self

    def _fingerprint(self, request: Request) -> object:
        """All that shapes the reply to this request, as JSON values, for the cache."""
        return [self.name, *request._key]

    def _cache_scope(self) -> str | None:
        """None if its name tells it from other models, and else a text that keeps them apart."""
        return uuid4().hex if self.name == Model.name else None

    def _identity(self) -> Identity:
        probe = Request([{"role": "user", "content": ""}], {}, _choice=LabelChoice("", {}))
        return Identity(self.name, digest(self._fingerprint(probe))[:12])

    def _free_reply(self, request: Request) -> Reply | None:
        """The reply, if it can be had without sending anything."""
        return None

    def _as_sent(self, request: Request) -> Request:
        """The request as a server would get it, for estimates of its size."""
        return request

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        """What a call of this size costs, if that is known beforehand."""
        return 0.0 if self._traits.free else None

    def _bill_for(self, reply: Reply) -> float | None:
        """What this reply costs, with all that its server said of it."""
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        return self._cost_of(reply.input_tokens, reply.output_tokens, reply.cached_tokens)

    def _writes_as(self, role: str) -> bool:
        return self.can_write

    def _takes_fields(self, role: str) -> bool:
        """Whether it is asked for the label and all fields in one call, and not one at a time."""
        traits = self._traits
        takes_prompt = traits.recorded_fields or not traits.fixed_prompt
        return traits.gives_fields or (self._writes_as(role) and takes_prompt)

    def __repr__(self) -> str:
        return f"<model {self.name}>"


class BaseWrapper(Model):
    """The base of wfkit's own wrappers, which pass on every hook that they do not change."""

    def __init__(self, inner: Model, **traits: Any) -> None:
        """`traits` are the fields of `Traits` in which it differs from the inner model."""
        self._own_traits = traits
        self._wrap(inner)

    def _wrap(self, inner: Model) -> None:
        self.inner = inner
        self.name, self.simulated = inner.name, inner.simulated
        self.can_write, self.concurrency = inner.can_write, inner.concurrency
        self._notes, self._traits = inner._notes, inner._traits._replace(**self._own_traits)

    def complete(self, request: Request) -> Reply:
        """Answer one request, usually by way of `self.inner.complete`."""
        return self.inner.complete(request)

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        return self._around(self.inner._for_tickets(tickets))

    def _around(self, inner: Model) -> Model:
        """The same wrapper around another model."""
        twin = copy(self)
        twin._wrap(inner)
        return twin

    def _cache_scope(self) -> str | None:
        return self.inner._cache_scope()

    def _fingerprint(self, request: Request) -> object:
        return self.inner._fingerprint(request)

    def _identity(self) -> Identity:
        return self.inner._identity()

    def _free_reply(self, request: Request) -> Reply | None:
        return self.inner._free_reply(request)

    def _as_sent(self, request: Request) -> Request:
        return self.inner._as_sent(request)

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        return self.inner._cost_of(input_tokens, output_tokens, cached_tokens)

    def _bill_for(self, reply: Reply) -> float | None:
        return self.inner._bill_for(reply)

    def _writes_as(self, role: str) -> bool:
        return self.inner._writes_as(role)


class BaseClassifier(Model):
    """The base of the free, local models that choose a label and can do nothing else."""

    can_write = False
    _traits = Traits(free=True)

    @abstractmethod
    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction: ...

    def complete(self, request: Request) -> Reply:
        if request._choice is None:
            raise BadSetUp(
                f"{self.name} can only classify, but the workflow asked it to write. Guard that "
                "step with ctx.can_write(), or give the step another model by role."
            )
        said = self._predict(request._choice, request._ticket)
        if said.label is None:
            return Reply(said.reason, "refusal", cost=0.0, _sent=0)
        text = verdict(said.label, said.confidence, said.reason, said.alternatives)
        return Reply(text, cost=0.0, _sent=0, _note=SHORTENED if said.shortened else "")

    def _free_reply(self, request: Request) -> Reply | None:
        return self.complete(request)


def verdict(
    label: str,
    confidence: float | None,
    reason: str,
    alternatives: Sequence[str] = (),
    fields: Mapping[str, tuple[FieldValue, float | None]] | None = None,
) -> str:
    """The text of a well-formed reply to a classification. A field has a value and a confidence."""
    said: dict[str, object] = {"label": label, "confidence": confidence}
    for name, (value, field_confidence) in (fields or {}).items():
        said |= {name: value, f"{name}_confidence": field_confidence}
    said["reason"] = reason
    if alternatives:
        said["alternatives"] = list(alternatives)
    return json.dumps(said, ensure_ascii=False)
