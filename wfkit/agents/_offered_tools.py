"""What an agent's model is offered: tools, other agents, a person, and a form for its answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol
from weakref import WeakKeyDictionary

from wfkit._errors import InputError, suggestion
from wfkit.engine.llm._extract import adapter_of
from wfkit.engine.llm._repair import Rule
from wfkit.engine.tools._tool import Tool
from wfkit.models.wrappers._json_actions import SUBMIT, Json

_schemas: WeakKeyDictionary[Tool, Json] = WeakKeyDictionary()


class AgentSpec(Protocol):
    """The settings that the agent loop reads. `Agent` describes each of them."""

    name: str
    prompt: str
    description: str
    output: Any
    rules: Sequence[Rule]
    bind: Mapping[str, str]
    may_ask: bool
    mask: bool | Literal["numbered"]
    max_rounds: int
    deadline: float | None
    max_tokens: int
    keep_effects: bool

    @property
    def tools(self) -> Sequence[Tool | AgentSpec]: ...
    @property
    def handoffs(self) -> Sequence[AgentSpec]: ...
    @property
    def _acts(self) -> bool: ...


class Offer(NamedTuple):
    """One function that an agent's model may call, and what a call of it leads to."""

    kind: Literal["tool", "delegate", "handoff", "person", "submit"]
    name: str
    description: str
    parameters: Json
    target: Any = None
    in_order: bool = True
    """Whether it must run alone, after the calls before it."""

    @property
    def acts(self) -> bool:
        """Whether a call of it can have side effects."""
        return self.in_order and self.kind in ("tool", "delegate")

    @property
    def function(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def checked(self, arguments: Any, bound: Mapping[str, Any]) -> Json:
        """The model's arguments with the bound ones. InputError says what is wrong with them."""
        if not isinstance(arguments, dict):
            raise InputError(f"The arguments are not a JSON object: {arguments!r:.200}")
        known = self.parameters.get("properties", {})
        takes_more = self.parameters.get("additionalProperties", True)
        for name in arguments:
            if name not in known and (name in (*bound, "idempotency_key") or not takes_more):
                raise InputError(f'{self.name} has no argument "{name}". {suggestion(name, known)}')
        if self.kind == "tool":
            own = schema_of(self.target).get("properties", ())
            given = arguments | {name: value for name, value in bound.items() if name in own}
            return dict(self.target._arguments.checked(given))
        if self.kind != "submit":
            for name in known:
                if not (isinstance(arguments.get(name), str) and arguments[name].strip()):
                    raise InputError(f'{self.name} needs text for "{name}".')
        return arguments


def offers_of(
    agent: AgentSpec, bound: Collection[str], above: Collection[AgentSpec]
) -> dict[str, Offer]:
    """`above` are the agents that wait for this one, to which nothing can be delegated back."""
    offers = []
    for item in agent.tools:
        if isinstance(item, Tool):
            schema = _without(schema_of(item), bound)
            offers.append(Offer("tool", item.name, item.description, schema, item, item.effects))
        elif item is not agent and item not in above:
            about = f"Give a subtask to an agent, and get its answer. {purpose(item)}"
            offers.append(Offer("delegate", item.name, about, _text("task"), item, item._acts))
    for other in agent.handoffs:
        about = f"Pass the conversation to another agent for good. {purpose(other)}"
        offers.append(Offer("handoff", f"hand_off_to_{other.name}", about, _text(), other))
    if agent.may_ask:
        about = "Ask a person for what no tool can tell you."
        offers.append(Offer("person", "ask_person", about, _text("question")))
    if agent.output is not None:
        schema = adapter_of(agent.output)[1]
        offers.append(Offer("submit", SUBMIT, "Give your final answer.", schema))
    by_name: dict[str, Offer] = {}
    for offer in offers:
        if by_name.setdefault(offer.name, offer) is not offer:
            raise InputError(f'Agent "{agent.name}" has two tools named "{offer.name}".')
    return by_name


def schema_of(tool: Tool) -> Json:
    """Building one takes longer than the rest of a round."""
    if tool not in _schemas:
        _schemas[tool] = tool.schema
    return _schemas[tool]


def purpose(agent: AgentSpec) -> str:
    return agent.description or agent.prompt


def _without(schema: Json, names: Collection[str]) -> Json:
    return schema | {
        "properties": {k: v for k, v in schema.get("properties", {}).items() if k not in names},
        "required": [name for name in schema.get("required", ()) if name not in names],
    }


def _text(*names: str) -> Json:
    return {
        "type": "object",
        "properties": {name: {"type": "string"} for name in names},
        "required": list(names),
        "additionalProperties": False,
    }
