"""Tool calls for a model that has none: the tools go in the prompt, and calls come back as JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from wfkit.models._protocol import BaseWrapper, Reply, Request

Json = dict[str, Any]
PROBLEM = "Error: "
"""How a message to an agent's model begins when something went wrong."""
INPUTS = "\n\nInputs:\n"
"""Stands between a subtask and the JSON of the values that it depends on."""
SUBMIT = "submit"
"""The tool through which an agent gives a structured answer."""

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

    def complete(self, request: Request) -> Reply:
        return self.inner.complete(_without_calls(request))

    def _fingerprint(self, request: Request) -> object:
        return self.inner._fingerprint(_without_calls(request))

    def _free_reply(self, request: Request) -> Reply | None:
        return self.inner._free_reply(_without_calls(request))


def _without_calls(request: Request) -> Request:
    """A conversation may hold earlier calls although no tool is on offer now."""
    if request.tools or not any(message.get("role") == "tool" for message in request.messages):
        return as_json_actions(request)
    return replace(request, messages=_plain(request.messages, as_actions=False))


def as_json_actions(request: Request) -> Request:
    """The same request in plain messages, under a schema."""
    if not request.tools:
        return request
    listed = "\n".join(
        f"- {tool['name']}: {tool.get('description', '')} Arguments: {_text(tool['parameters'])}"
        for tool in request.tools
    )
    system = {"role": "system", "content": f"Tools:\n{listed}\n\n{_FORMAT}"}
    first = 1 if request.messages and request.messages[0].get("role") == "system" else 0
    messages = _plain([*request.messages[:first], system, *request.messages[first:]])
    return replace(request, messages=messages, schema=_schema(request.tools), tools=())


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


def _plain(messages: Iterable[Json], as_actions: bool = True) -> list[Json]:
    """Neighbours with one role are joined, since many chat templates want roles to alternate."""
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
            if as_actions:
                reason, answer = (content, "") if calls else ("", content)
                content = _text({"reason": reason, "calls": [*calls.values()], "answer": answer})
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


def _schema(tools: Iterable[Mapping[str, Any]]) -> Json:
    calls, shared = [], Json()
    for number, tool in enumerate(tools):
        # References are from the root, where two tools' definitions could have one name.
        own = json.loads(_text(tool["parameters"]).replace('"#/$defs/', f'"#/$defs/t{number}_'))
        shared |= {f"t{number}_{name}": part for name, part in own.pop("$defs", {}).items()}
        calls.append(_object(tool={"type": "string", "enum": [tool["name"]]}, arguments=own))
    schema = _object(
        reason={"type": "string"},
        calls={"type": "array", "items": {"anyOf": calls}, "maxItems": _MOST_CALLS},
        answer={"type": "string"},
    )
    return schema | {"$defs": shared} if shared else schema


def _object(**fields: Json) -> Json:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
