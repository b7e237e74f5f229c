"""The assistant's prompts. They are part of users' cache keys, so a released one never changes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from wfkit import Context, Guess


class Classification(NamedTuple):
    """One decision of the model, as `ctx.classify` is asked for it."""

    instructions: str
    labels: Mapping[str, str]
    examples: Sequence[tuple[str, Guess]] = ()

    def among(self, labels: Collection[str], **values: str) -> "Classification":
        """The question with only these labels and their examples. `values` fill in descriptions."""
        return Classification(
            self.instructions,
            {label: self.labels[label].format(**values) for label in labels},
            [(text, guess) for text, guess in self.examples if guess.label in labels],
        )

    def ask(self, ctx: Context, text: str, role: str | None = None) -> Guess:
        return ctx.classify(
            text, self.labels, instructions=self.instructions, examples=self.examples, role=role
        )


ROUTING = Classification(
    "Decide what the user's latest message asks for.",
    {
        "documents": "a question about our own products, prices, rules or how to do something",
        "web": "a question about the outside world, such as news or other companies",
        "action": "looking at, opening or changing the user's own tickets or records",
        "chat": "greetings, thanks, small talk, or things to remember or recall about the user",
    },
)
_ROLE = "You are a support assistant. Answer briefly, in the user's language. "
DUTIES = {
    "documents": _ROLE + "Answer from our documents alone, and name the one you used.",
    "web": _ROLE + "Answer from a web search alone, and give the address of the page you used.",
    "action": _ROLE + "Use the tools to do what the user asks. The system asks them to "
    "confirm, so you need not. Say that something is done only if a tool's result shows it.",
    "chat": _ROLE + "You have no tools here, so promise no action.",
}
