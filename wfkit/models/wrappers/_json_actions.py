"""Tool calls for a model that has none: the tools go in the prompt, and calls come back as JSON."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from wfkit.models._protocol import BaseWrapper, Model, Reply, Request

Json = dict[str, Any]
PROBLEM = "Error: "
"""How a message to an agent's model begins when something went wrong."""
INPUTS = "\n\nInputs:\n"
"""Stands between a subtask and the JSON of the values that it depends on."""
SUBMIT = "submit"
"""The tool through which an agent gives a structured answer."""
HOW_TO_CALL = (
    "When you call tools, say why in one sentence. Make calls that do not depend on each other "
    "together. "
)
"""The part of an agent's prompt that holds only if a reply can have a reason and several calls."""

_MOST_CALLS = 8
_FORMAT = (
    'Reply with only a JSON object with "reason" (one sentence), "calls" and "answer". To use '
    'tools, list them in "calls", each with "tool" and "arguments", and leave "answer" empty. Once '
    'you have the results, leave "calls" empty and write the "answer".'
)


class JsonActions(BaseWrapper):
    """Rewrites a request with tools as plain messages under a schema.

    It sits outside the cache, and inside the fallback, which may have tool calls of its own.
    """

    def __init__(self, inner: Model, rewrite: Callable[[Request], Request]) -> None:
        self._rewrite = rewrite
        super().__init__(inner)

    def complete(self, request: Request) -> Reply:
        return self.inner.complete(self._without_calls(request))

    def _fingerprint(self, request: Request) -> object:
        return self.inner._fingerprint(self._without_calls(request))

    def _free_reply(self, request: Request) -> Reply | None:
        return self.inner._free_reply(self._without_calls(request))

    def _without_calls(self, request: Request) -> Request:
        if request.tools:
            return self._rewrite(request)
        # A conversation may hold earlier calls although no tool is on offer now.
        if any(message.get("role") == "tool" for message in request.messages):
            return replace(request, messages=plain_messages(request.messages, None))
        return request


def as_json_actions(request: Request) -> Request:
    """The same request in plain messages, under a schema."""
    if not request.tools:
        return request
    listed = "\n".join(
        f"- {tool['name']}: {tool.get('description', '')} Arguments: {_text(tool['parameters'])}"
        for tool in request.tools
    )
    messages = with_system(request.messages, f"Tools:\n{listed}\n\n{_FORMAT}")
    calls, definitions = call_schemas(request.tools)
    schema = closed_object(
        reason={"type": "string"},
        calls={"type": "array", "items": {"anyOf": calls}, "maxItems": _MOST_CALLS},
        answer={"type": "string"},
    )
    return replace(
        request, messages=plain_messages(messages, _action), schema=schema | definitions, tools=()
    )


def _action(said: str, calls: list[Json]) -> str:
    reason, answer = (said, "") if calls else ("", said)
    return _text({"reason": reason, "calls": calls, "answer": answer})


def with_system(messages: list[Json], text: str) -> list[Json]:
    """The messages with more instructions, after those that they begin with."""
    first = 1 if messages and messages[0].get("role") == "system" else 0
    return [*messages[:first], {"role": "system", "content": text}, *messages[first:]]


def tool_call(id_: str, name: str, arguments: object) -> Json:
    """One of an assistant message's `tool_calls`."""
    return {
        "id": id_,
        "type": "function",
        "function": {"name": name, "arguments": _text(arguments)},
    }


def arguments_of(call: Mapping[str, Any]) -> Any:
    """A call's arguments, or the text that should have held them."""
    given = call["function"].get("arguments") or {}
    try:
        return json.loads(given, strict=False) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return given


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def plain_messages(
    messages: Iterable[Json], as_action: Callable[[str, list[Json]], str] | None
) -> list[Json]:
    """`as_action` writes a reply from its text and its calls. Without it, calls are left out.

    Neighbours with one role are joined, since many chat templates want roles to alternate.
    """
    plain: list[Json] = []
    calls: dict[str, Json] = {}
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "tool":
            call = calls.get(message["tool_call_id"], {})
            called = f"{call.get('tool')} {_text(call.get('arguments'))}"
            role, content = "user", f"Result of {called}: {content}"
        elif role == "assistant":
            calls = {
                call["id"]: {"tool": call["function"]["name"], "arguments": arguments_of(call)}
                for call in message.get("tool_calls") or ()
            }
            if as_action:
                content = as_action(content, [*calls.values()])
            elif calls:
                continue
        last = plain[-1] if plain else {}
        if (
            last.get("role") == role
            and isinstance(content, str)
            and isinstance(last["content"], str)
        ):
            last["content"] += f"\n\n{content}"
        else:
            plain.append({"role": role, "content": content})
    return plain


def call_schemas(tools: Iterable[Mapping[str, Any]]) -> tuple[list[Json], Json]:
    """The schema of a call of each tool, and what the root of a schema that uses them needs."""
    calls, shared = [], Json()
    for number, tool in enumerate(tools):
        # References are from the root, where two tools' definitions could have one name.
        own = json.loads(_text(tool["parameters"]).replace('"#/$defs/', f'"#/$defs/t{number}_'))
        shared |= {f"t{number}_{name}": part for name, part in own.pop("$defs", {}).items()}
        calls.append(closed_object(tool={"type": "string", "enum": [tool["name"]]}, arguments=own))
    return calls, {"$defs": shared} if shared else {}


def closed_object(**fields: Json) -> Json:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
