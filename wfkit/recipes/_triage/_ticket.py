"""What triage's nodes read from a ticket's state, and how they hand it to a person."""

import re
from collections.abc import Mapping
from typing import Any

from wfkit import Context


def column(state: Mapping[str, Any], *names: str, default: object = None) -> object:
    """The value under the first of these names, however an export's header spells it."""
    keys = {str(key).casefold().replace(" ", "_"): key for key in state}
    found = (name if name in state else keys.get(name) for name in names)
    return next((state[key] for key in found if key is not None), default)


def customers_words(state: Mapping[str, Any]) -> str:
    """The ticket's text and the customer's later answers."""
    answers = (turn["answer"] for turn in state.get("customer_turns", ()))
    return "\n".join([state["text"], *answers])


def conversation(state: Mapping[str, Any]) -> str:
    """The same, with the question before each answer."""
    turns = state.get("customer_turns", ())
    later = (f"Support: {turn['question']}\nCustomer: {turn['answer']}" for turn in turns)
    return "\n\n".join([state["text"], *later])


def language(state: Mapping[str, Any]) -> str:
    """Either "zh" or "en". A Chinese name in an English message does not make it Chinese."""
    characters = re.findall("[\u3400-\u9fff]", state["text"])
    return "zh" if len(characters) > len(re.findall("[A-Za-z]+", state["text"])) else "en"


def hand_over(ctx: Context, why: str) -> str:
    """The name of the node at which a person takes the ticket over."""
    ctx.state["escalation"] = why
    return "escalate"
