"""The four kinds that intake has unless it is given others."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from wfkit.recipes._intake._kinds import PRIORITIES, Kind, kinds_of

_COPIED = "Copied from the message, or null if it has none"


class _Message(BaseModel):
    """What every kind has. A kind's title and docstring are part of its prompt."""

    summary: str = Field(min_length=1, max_length=300, description="One short sentence")


class QuestionFields(_Message):
    """The customer wants to know something, and nothing is broken."""

    model_config = ConfigDict(title="Question")
    topic: Literal["billing", "account", "delivery", "product"]
    order_number: str | None = Field(description=_COPIED)
    urgent: bool = Field(description="An answer is needed today or tomorrow")

    copied: ClassVar[list[str]] = ["order_number"]
    priority_rules: ClassVar[dict[str, Any]] = {"P1": {"urgent": True}}


class FaultFields(_Message):
    """Something is broken, slow or unsafe."""

    model_config = ConfigDict(title="Fault")
    product: str | None = Field(description="Its name, in the message's own word, or null")
    error_code: str | None = Field(description=_COPIED)
    affected: Literal["one person", "several", "everyone"]
    blocked: bool = Field(description="They cannot work, and have no way round it")
    harm: bool = Field(description="Data is lost or exposed, or someone could be hurt")

    copied: ClassVar[list[str]] = ["error_code", "product"]
    priority_rules: ClassVar[dict[str, Any]] = {
        "P0": [{"harm": True}, {"blocked": True, "affected": "everyone"}],
        "P1": [{"blocked": True}, {"affected": ["several", "everyone"]}],
    }


class ComplaintFields(_Message):
    """The customer is unhappy with how they were charged, served or treated."""

    model_config = ConfigDict(title="Complaint")
    topic: Literal["billing", "delivery", "product", "service"]
    order_number: str | None = Field(description=_COPIED)
    amount: float | None = Field(description="The money asked back, or null", allow_inf_nan=False)
    legal_threat: bool = Field(description="They name a lawyer, a court or a regulator")

    copied: ClassVar[list[str]] = ["order_number", "amount"]
    priority_rules: ClassVar[dict[str, Any]] = {
        "P0": {"legal_threat": True},
        "P1": {"amount": {"above": 0}},
    }


class SuggestionFields(_Message):
    """An idea or a wish for something new."""

    model_config = ConfigDict(title="Suggestion")
    product: str | None = Field(description="Its name, in the message's own word, or null")

    copied: ClassVar[list[str]] = ["product"]


class _Other(BaseModel):
    """What sets the priority of a kind that a user's own node named, in a copy of intake.yaml."""

    legal_threat: bool
    urgent: bool
    amount: float | None

    priority_rules: ClassVar[dict[str, Any]] = {
        "P0": {"legal_threat": True},
        "P1": [{"urgent": True}, {"amount": {"above": 0}}],
    }


OTHER_KIND = Kind(_Other, PRIORITIES)
SAMPLE_MODELS = {
    "question": QuestionFields,
    "fault": FaultFields,
    "complaint": ComplaintFields,
    "suggestion": SuggestionFields,
}
SAMPLE_KINDS = kinds_of(SAMPLE_MODELS)
