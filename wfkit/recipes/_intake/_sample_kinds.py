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
    examples: ClassVar[dict[str, Any]] = {
        "Is the kettle safe in a dishwasher?": {
            "summary": "Washing the kettle.",
            "topic": "product",
            "order_number": None,
            "urgent": False,
        },
        "Where is parcel 77310? I need it tonight.": {
            "summary": "A parcel's whereabouts.",
            "topic": "delivery",
            "order_number": "77310",
            "urgent": True,
        },
        "密码在哪里修改？": {
            "summary": "修改密码。",
            "topic": "account",
            "order_number": None,
            "urgent": False,
        },
        "How can I add a second user to my profile?": {
            "summary": "Adding a user.",
            "topic": "account",
            "order_number": None,
            "urgent": False,
        },
        "Which cards can I pay with?": {
            "summary": "Ways to pay.",
            "topic": "billing",
            "order_number": None,
            "urgent": False,
        },
    }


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
    examples: ClassVar[dict[str, Any]] = {
        "My radio hums a little, but it still plays.": {
            "summary": "It hums.",
            "product": "radio",
            "error_code": None,
            "affected": "one person",
            "blocked": False,
            "harm": False,
        },
        "The till shows F12 in all our shops, so no sale is possible.": {
            "summary": "No sales.",
            "product": "till",
            "error_code": "F12",
            "affected": "everyone",
            "blocked": True,
            "harm": False,
        },
        "我们组几个人的台灯冒烟了，先换了别的用。": {
            "summary": "冒烟。",
            "product": "台灯",
            "error_code": None,
            "affected": "several",
            "blocked": False,
            "harm": True,
        },
        "The website is slow for two of us, though pages do load.": {
            "summary": "It is slow.",
            "product": "website",
            "error_code": None,
            "affected": "several",
            "blocked": False,
            "harm": False,
        },
        "My camera erased all my photos and will not start.": {
            "summary": "Lost photos.",
            "product": "camera",
            "error_code": None,
            "affected": "one person",
            "blocked": True,
            "harm": True,
        },
        "从中午起所有人都打不开网站，报 502，没法接单。": {
            "summary": "网站打不开。",
            "product": "网站",
            "error_code": "502",
            "affected": "everyone",
            "blocked": True,
            "harm": False,
        },
        "打印机偶尔卡一下，不碍事。": {
            "summary": "偶尔卡住。",
            "product": "打印机",
            "error_code": None,
            "affected": "one person",
            "blocked": False,
            "harm": False,
        },
        "ERROR PRN_17 job failed. The printer logs this daily, and we cannot see why.": {
            "summary": "Failed jobs.",
            "product": "printer",
            "error_code": "PRN_17",
            "affected": "several",
            "blocked": False,
            "harm": False,
        },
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
    examples: ClassVar[dict[str, Any]] = {
        "Your agent was rude and hung up on me.": {
            "summary": "A rude agent.",
            "topic": "service",
            "order_number": None,
            "amount": None,
            "legal_threat": False,
        },
        "Parcel K88 never came. Return my 35 euros, or I will sue.": {
            "summary": "A lost parcel.",
            "topic": "delivery",
            "order_number": "K88",
            "amount": 35,
            "legal_threat": True,
        },
        "这把椅子做工太差，很失望。": {
            "summary": "做工差。",
            "topic": "product",
            "order_number": None,
            "amount": None,
            "legal_threat": False,
        },
        "The invoice is 60 too high. Pay that back.": {
            "summary": "Overcharged.",
            "topic": "billing",
            "order_number": None,
            "amount": 60,
            "legal_threat": False,
        },
    }


class SuggestionFields(_Message):
    """An idea or a wish for something new."""

    model_config = ConfigDict(title="Suggestion")
    product: str | None = Field(description="Its name, in the message's own word, or null")

    copied: ClassVar[list[str]] = ["product"]
    examples: ClassVar[dict[str, Any]] = {
        "Please consider a timer for the oven.": {"summary": "A timer.", "product": "oven"},
        "建议给水壶加个保温档。": {"summary": "保温档。", "product": "水壶"},
        "You could open on Sundays too.": {"summary": "Sunday opening.", "product": None},
        "I wish the lamp had a dimmer.": {"summary": "A dimmer.", "product": "lamp"},
        "Nice work. An idea: let me sort the bills in the portal.": {
            "summary": "Sorting bills.",
            "product": "portal",
        },
        "希望打印机能支持双面复印。": {"summary": "双面复印。", "product": "打印机"},
    }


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
