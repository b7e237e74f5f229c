"""The four kinds of message: their fields, the checks on those, and the priority that follows."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wfkit.recipes._amounts import read_amount

PRIORITIES = ("P0", "P1", "P2")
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


class FaultFields(_Message):
    """Something is broken, slow or unsafe."""

    model_config = ConfigDict(title="Fault")
    product: str | None = Field(description="Its name, in the message's own word, or null")
    error_code: str | None = Field(description=_COPIED)
    affected: Literal["one person", "several", "everyone"]
    blocked: bool = Field(description="They cannot work, and have no way round it")
    harm: bool = Field(description="Data is lost or exposed, or someone could be hurt")


class ComplaintFields(_Message):
    """The customer is unhappy with how they were charged, served or treated."""

    model_config = ConfigDict(title="Complaint")
    topic: Literal["billing", "delivery", "product", "service"]
    order_number: str | None = Field(description=_COPIED)
    amount: float | None = Field(description="The money asked back, or null", allow_inf_nan=False)
    legal_threat: bool = Field(description="They name a lawyer, a court or a regulator")


class SuggestionFields(_Message):
    """An idea or a wish for something new."""

    model_config = ConfigDict(title="Suggestion")
    product: str | None = Field(description="Its name, in the message's own word, or null")


KINDS: dict[str, type[_Message]] = {
    "question": QuestionFields,
    "fault": FaultFields,
    "complaint": ComplaintFields,
    "suggestion": SuggestionFields,
}


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def invented(fields: Mapping[str, Any], text: str) -> str | None:
    """What to tell a model that gave a name or a number which the text does not have."""
    text = folded(text)
    for name in ("order_number", "error_code", "product"):
        if fields.get(name) is not None and (folded(fields[name]) or "\0") not in text:
            return f"The message has no {name} {fields[name]!r:.40}. Copy it exactly, or give null."
    sums = set()
    for number in re.findall(r"[0-9]+(?:[.,][0-9]+)*", text):
        with suppress(ValueError):  # "1,200" is two sums to read_amount, and either will do here.
            sums.add(float(number.replace(",", "")))
        with suppress(ValueError):
            sums.add(read_amount(number) or 0)
    if fields.get("amount") not in (None, *sums):
        return f"The message has no amount {fields['amount']:g}. Copy its figure, or give null."
    return None


def priority_of(kind: str, fields: Mapping[str, Any] | None) -> str:
    """Without fields nothing says that it can wait, or that it cannot."""
    if fields is None:
        return "P1"
    if kind == "fault":
        if fields["harm"] or (fields["blocked"] and fields["affected"] == "everyone"):
            return "P0"
        return "P1" if fields["blocked"] or fields["affected"] != "one person" else "P2"
    if fields.get("legal_threat"):
        return "P0"
    return "P1" if fields.get("amount") or fields.get("urgent") else "P2"
