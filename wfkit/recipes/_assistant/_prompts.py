"""The assistant's prompts. The standard ones are part of users' cache keys, and never change."""

from collections.abc import Mapping
from typing import NamedTuple


class _AssistantPrompts(NamedTuple):
    """What the model is told when it routes a message, and on each route."""

    routing: str
    routes: Mapping[str, str]
    """Each route's description. `{tools}` stands for what the action tools do."""
    duties: Mapping[str, str]


_ROLE = "You are a support assistant. Answer briefly, in the user's language. "
STANDARD = _AssistantPrompts(
    routing="Decide what the user's latest message asks for.",
    routes={
        "documents": "a question about our own products, prices, rules or how to do something",
        "web": "a question about the outside world, such as news or other companies",
        "action": "looking at, opening or changing the user's own tickets or records",
        "chat": "greetings, thanks, small talk, or things to remember or recall about the user",
    },
    duties={
        "documents": _ROLE + "Answer from our documents alone, and name the one you used.",
        "web": _ROLE + "Answer from a web search alone, and give the address of the page you used.",
        "action": _ROLE + "Use the tools to do what the user asks. The system asks them to "
        "confirm, so you need not. Say that something is done only if a tool's result shows it.",
        "chat": _ROLE + "You have no tools here, so promise no action.",
    },
)
GUIDED = STANDARD
