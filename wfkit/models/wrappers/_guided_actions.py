"""JSON actions for a small model: each reply is one call or the answer, and nothing else."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wfkit.models._protocol import Request
from wfkit.models.wrappers._json_actions import (
    HOW_TO_CALL,
    PROBLEM,
    SUBMIT,
    Json,
    call_schemas,
    closed_object,
    plain_messages,
    with_system,
)
from wfkit.models.wrappers._signature import signature

_CALL = (
    "Reply with one step in JSON. To call a tool:\n"
    '{"step": {"tool": "NAME", "arguments": {...}}}\n'
    "Never guess what a tool can tell you."
)
_ANSWER = ' Once you have the results that you need:\n{"step": {"tool": null, "answer": "TEXT"}}'
_NEXT = "If the results are enough, give your answer now. If not, make a different call."


def as_guided_actions(request: Request) -> Request:
    """The same request in plain messages, under a schema of one step.

    Strings have no `maxLength`, since a server would end one there without saying so.
    """
    may_write = all(tool["name"] != SUBMIT for tool in request.tools)
    listed = "\n".join(f"- {signature(tool)}" for tool in request.tools)
    instructions = f"Tools:\n{listed}\n\n{_CALL}{_ANSWER if may_write else ''}"
    messages = with_system(list(map(_for_one_step, request.messages)), instructions)
    if messages[-1].get("role") == "tool" and not _is_problem(messages[-1]):
        messages.append({"role": "user", "content": _NEXT})
    stuck_on = _repeated_tool(request.messages)
    steps, definitions = call_schemas(
        tool for tool in request.tools if tool["name"] == SUBMIT or tool["name"] != stuck_on
    )
    if may_write:
        # A small model that chooses between the keys "tool" and "answer" never calls a tool.
        steps.append(closed_object(tool={"type": "null"}, answer={"type": "string"}))
    # Strict structured output allows no choice at the root of a schema.
    schema = closed_object(step={"anyOf": steps}) | definitions
    return replace(request, messages=plain_messages(messages, _steps), schema=schema, tools=())


def _for_one_step(message: Json) -> Json:
    if message.get("role") == "system" and isinstance(message.get("content"), str):
        return message | {"content": message["content"].replace(HOW_TO_CALL, "")}
    return message


def _steps(said: str, calls: list[Json]) -> str:
    steps = calls or [{"tool": None, "answer": said}]
    return "\n".join(json.dumps({"step": step}, ensure_ascii=False) for step in steps)


def _is_problem(result: Mapping[str, Any]) -> bool:
    return str(result.get("content")).startswith(PROBLEM)


def _repeated_tool(messages: list[Json]) -> str | None:
    """The tool of the last call, if that repeated an earlier one in vain. It is left out once."""
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    failed = bool(calls) and messages[-1].get("role") == "tool" and _is_problem(messages[-1])
    return calls[-1]["name"] if failed and calls[-1] in calls[:-1] else None
