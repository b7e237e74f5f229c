"""Tool names in the alphabet that providers allow. A workflow sees only its own names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from wfkit.models._digest import digest
from wfkit.models._protocol import Reply, Request

_ALLOWED = re.compile(r"[A-Za-z0-9_-]{1,64}")


def _sent_name(name: str) -> str:
    if _ALLOWED.fullmatch(name):
        return name
    return f"tool_{'_'.join(_ALLOWED.findall(name)):.48}_{digest(name)[:8]}"


def with_allowed_names(request: Request) -> Request:
    messages = [_renamed(message, _sent_name) for message in request.messages]
    return replace(request, messages=messages, tools=list(map(_sent_tool, request.tools)))


def with_own_names(reply: Reply, request: Request) -> Reply:
    if not (reply._message and request.tools):
        return reply
    own = {_sent_name(str(tool.get("name"))): tool.get("name") for tool in request.tools}
    return replace(reply, _message=_renamed(reply._message, lambda name: own.get(name) or name))


def _sent_tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    """A prompt may call the tool by its own name, so that goes in the description."""
    name = str(tool.get("name"))
    if _ALLOWED.fullmatch(name):
        return tool
    description = f"{name}: {tool.get('description', '')}"
    return {**tool, "name": _sent_name(name), "description": description}


def _renamed(message: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    def call(given: Any) -> Any:
        """A malformed call stays as it is, for the agent to report."""
        match given:
            case {"function": {"name": str(name)} as function}:
                return {**given, "function": {**function, "name": rename(name)}}
        return given

    calls = message.get("tool_calls")
    if isinstance(calls, list):
        return {**message, "tool_calls": list(map(call, calls))}
    return dict(message)
