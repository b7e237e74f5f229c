"""The part of triage that gates each field, and asks a person about the doubtful ones."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from wfkit import Context, Guess, InputError, TicketField, Workflow

_TRIAGE_NAMES = (
    *("archived", "cheap", "doubtful", "escalation", "feedback"),
    *("proposal", "refund", "reply", "rewrites"),
)
_NO_TAGS = ("none", "-", "无")
_TRIES_AT_TAGS = 3


def likeliest_first(options: Iterable[str], guess: object, alternatives: Any) -> list[str]:
    """The options, beginning with the model's guess and its runners-up."""
    listed = list(options)
    likely = [option for option in (guess, *(alternatives or ())) if option in listed]
    return list(dict.fromkeys([*likely, *listed]))


class FieldReview:
    """The parameters, keys and nodes that fields add to triage. Without fields it adds nothing.

    `state["doubtful"]` lists the fields that a person has yet to settle.
    """

    def __init__(
        self, fields: Mapping[str, Any] | Iterable[TicketField] | None, taken: Iterable[str]
    ) -> None:
        """`taken` are the names that triage's optional branches use."""
        self.fields = TicketField.parse(fields)
        self._names = [field.name for field in self.fields]
        for field in self.fields:
            if field.name in (*_TRIAGE_NAMES, *taken):
                raise InputError(f'triage itself uses the name "{field.name}". Rename the field.')
            if not field.values:
                raise InputError(
                    f'triage needs the values of the field "{field.name}", as in '
                    'fields={"priority": ["P1", "P2"]}.'
                )
        self.params = {f"{name}_threshold": None for name in self._names}
        self.keys: list[str] = []
        self.reviews = [f"review:{name}" for name in self._names]
        self.nodes: list[str] = []
        """Where a ticket may go once it has its label."""
        if self.fields:
            endings = ("", "_confidence", "_alternatives")
            self.keys = ["doubtful", *(name + end for name in self._names for end in endings)]
            self.nodes = [*self.reviews, "dispatch"]

    def begin(self, ctx: Context) -> None:
        """A ticket that reaches a person before any model has all its fields to be settled."""
        if self.fields:
            ctx.state["doubtful"] = list(self._names)

    def keep(self, ctx: Context, guess: Guess) -> None:
        for name, field in (guess.fields or {}).items():
            ctx.state.update({name: field.value, f"{name}_confidence": field.confidence})
            if field.alternatives:
                ctx.state[f"{name}_alternatives"] = list(field.alternatives)

    def gate(self, ctx: Context, default: str) -> None:
        """All are gated before anyone is asked, so that no answer can move a threshold."""
        if self.fields:
            ctx.state["doubtful"] = [
                name
                for name in self._names
                if not ctx.passes(
                    ctx.state[f"{name}_confidence"], f"{name}_threshold", default=default
                )
            ]

    def next_review(self, ctx: Context) -> str | None:
        """The node of the first doubtful field, if there is one."""
        doubtful = ctx.state["doubtful"] if self.fields else ()
        return f"review:{doubtful[0]}" if doubtful else None

    def next_node(self, ctx: Context) -> str | None:
        """None if there are no fields."""
        return (self.next_review(ctx) or "dispatch") if self.fields else None

    def add_nodes(self, flow: Workflow) -> None:
        for place, field in enumerate(self.fields):
            declare = flow.node(
                self.nodes[place + 1 :], name=self.nodes[place], writes=[field.name, "doubtful"]
            )
            declare(partial(self._review, field))

    def _review(self, field: TicketField, ctx: Context) -> str | None:
        state, name = ctx.state, field.name
        guess = state.get(name) if f"{name}_confidence" in state else None
        if field.kind == "tags":
            state[name] = _ask_for_tags(ctx, field, guess)
        else:
            options = likeliest_first(field.values, guess, state.get(f"{name}_alternatives"))
            state[name] = ctx.ask_human(f"Which {name} fits this ticket?", options)
        state["doubtful"] = [other for other in state["doubtful"] if other != name]
        return self.next_node(ctx)


def _ask_for_tags(ctx: Context, field: TicketField, guess: list[str] | None) -> list[str]:
    """A tag that is not listed may be a slip, so it stands only at the last try."""
    question = (
        f"Which {field.name} fit this ticket? Give any of these, with commas between them, or "
        f'"none": {", ".join(field.values)}.'
    )
    if guess is not None:
        question += f" The model suggests: {', '.join(guess) or 'none'}."
    problem = ""
    for _ in range(_TRIES_AT_TAGS):
        tags = list(field.read(ctx.ask_human(problem + question)) or ())
        unknown = [tag for tag in tags if tag not in field.values]
        if len(tags) == 1 and unknown and unknown[0].casefold() in _NO_TAGS:
            return []
        if not unknown:
            break
        problem = f'"{unknown[0]}" is not one of them. '
    return tags
