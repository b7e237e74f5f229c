"""A model's reply as a decision: native tool calls, a JSON action, or an answer in words."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from wfkit.engine.llm._parse import BadReply, without_thoughts
from wfkit.engine.store._values import as_text
from wfkit.models._protocol import Reply
from wfkit.models.wrappers._json_actions import Json, arguments_of, tool_call

_MOST_CALLS = 32
_ACTION = {"reason", "calls", "answer", "tool", "arguments"}
_BEGINS_AN_ACTION = re.compile(r"\{\W*(step\W+)?(reason|calls|answer|tool)\b")


class RequestedCall(NamedTuple):
    """A tool call as the model wrote it, before any check."""

    id: str
    tool: str
    arguments: Any


class Decision(NamedTuple):
    """What a model chose in one round: calls to make, or an answer."""

    message: Json
    """As the conversation keeps it."""
    reason: str
    calls: list[RequestedCall]
    answer: str = ""


def read(reply: Reply, prefix: str) -> Decision:
    """Raises BadReply. `prefix` begins the ids of calls that came without one."""
    if reply.finish_reason == "length":
        raise BadReply("it was too long and got cut off")
    message = reply.message
    text = reply.text if reply.text.startswith("{") else without_thoughts(reply.text)
    if calls := message.get("tool_calls"):
        reason = text or str(message.get("reasoning_content") or message.get("reasoning") or "")
        return _calling(message, reason, _listed(calls), prefix)
    action = _action(text)
    reason = as_text(action.get("reason") or "")
    if calls := [action] if action.get("tool") else action.get("calls"):
        made = [tool_call("", c.get("tool", ""), c.get("arguments")) for c in _listed(calls)]
        return _calling({"role": "assistant", "content": reason}, reason, made, prefix)
    answer = action.get("answer")
    if answer is None or not as_text(answer).strip():
        raise BadReply("it holds neither a tool call nor an answer")
    answer = as_text(answer)
    return Decision({"role": "assistant", "content": answer} | reply._reasoning, reason, [], answer)


def _action(text: str) -> Mapping[str, Any]:
    """Only a reply that is a JSON action as a whole. Prose may quote one from a tool's result."""
    bare = text.removeprefix("```json").strip("` \n")
    try:
        found = json.loads(bare, strict=False)
    except (ValueError, RecursionError):
        # Mending it would mean guessing at the arguments of a call.
        if _BEGINS_AN_ACTION.match(bare):
            raise BadReply("its JSON is broken") from None
        found = None
    if isinstance(found, dict) and found.keys() == {"step"}:
        found = found["step"]
    is_action = isinstance(found, dict) and found.keys() <= _ACTION and found.keys() - {"reason"}
    return found if is_action else {"answer": text}


def _listed(calls: Any) -> list[Any]:
    if not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise BadReply("its calls are not a list of objects")
    if len(calls) > _MOST_CALLS:
        raise BadReply(f"it has more than {_MOST_CALLS} calls")
    return calls


def _calling(message: Json, reason: str, calls: list[Json], prefix: str) -> Decision:
    if not all(isinstance(call.get("function"), dict) for call in calls):
        raise BadReply("a call names no function")
    requested: list[RequestedCall] = []
    kept = []
    for number, call in enumerate(calls):
        id_ = call.get("id")
        if not (id_ and isinstance(id_, str)) or any(id_ == other.id for other in requested):
            id_ = f"{prefix}_{number}"
        tool, arguments = str(call["function"].get("name")), arguments_of(call)
        requested.append(RequestedCall(id_, tool, {} if arguments is None else arguments))
        # Some servers refuse a conversation that holds arguments which they cannot parse.
        kept.append(call | tool_call(id_, tool, arguments if isinstance(arguments, dict) else {}))
    return Decision(message | {"tool_calls": kept}, reason, requested)
