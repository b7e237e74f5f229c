"""What Chat Completions and the Responses API each look like on the wire."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import openai

from wfkit.models._protocol import Reply
from wfkit.models.openai._usage import with_logprobs, with_usage

Json = dict[str, Any]
# Finish reasons. Gateways pass on those of the model's maker.
_FINISHED = ("stop", "end_turn", "eos", "stop_sequence", "tool_calls")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FILTERED = re.compile(
    "filter|refus|safety|sensitive|prohibited|blocklist|recitation|spii|guardrail"
)
_BROKEN_OFF = re.compile("error|abort|fail|cancel|timeout|insufficient")
_LOGPROBS = "message.output_text.logprobs"
_PLAIN = ("role", "content")


class Api(ABC):
    """How one API spells a request and a reply."""

    path: str
    conversation: str
    """The field that holds the messages."""
    text_part: str
    reserved: frozenset[str]
    """Arguments of the SDK that wfkit sets itself, or that would change the response's shape."""

    @abstractmethod
    def resource(self, client: openai.OpenAI) -> Any: ...

    @abstractmethod
    def body(self, settings: Json, messages: list[Json], form: Json | None, logprobs: bool) -> Json:
        """`form` is the wanted output as Chat Completions spells it."""

    @abstractmethod
    def tool(self, function: Mapping[str, Any]) -> Json: ...

    @abstractmethod
    def reply(self, response: Mapping[str, Any], logprobs: bool) -> Reply:
        """What is no reply gives ValueError, LookupError, TypeError or AttributeError."""


class Chat(Api):
    """The Chat Completions API."""

    path = "/v1/chat/completions"
    conversation, text_part = "messages", "text"
    reserved = frozenset(("messages", "response_format", "logprobs", "n"))

    def resource(self, client: openai.OpenAI) -> Any:
        return client.chat.completions

    def body(self, settings: Json, messages: list[Json], form: Json | None, logprobs: bool) -> Json:
        messages = [{k: v for k, v in m.items() if k != "output"} for m in messages]
        body = {**settings, "messages": messages} | ({"response_format": form} if form else {})
        return {"logprobs": True, "top_logprobs": 1} | body if logprobs else body

    def tool(self, function: Mapping[str, Any]) -> Json:
        return {"type": "function", "function": dict(function)}

    def reply(self, response: Mapping[str, Any], logprobs: bool) -> Reply:
        choice = response["choices"][0]
        if response.get("error") or choice.get("error"):
            raise ValueError
        said = str(choice.get("finish_reason")).lower()
        message = (choice.get("message") or {}) if _FILTERED.search(said) else choice["message"]
        text = message.get("refusal") or _text_of(message.get("content") or "")
        if not isinstance(text, str):
            raise ValueError
        # Some servers refuse the next request unless fields of their own come back unchanged.
        has_more = isinstance(message.get("content"), list) or any(
            value not in (None, []) for name, value in message.items() if name not in _PLAIN
        )
        reply = Reply(
            text,
            "refusal"
            if message.get("refusal")
            else _finish(said, text or message.get("tool_calls")),
            _message={"role": "assistant", **message} if has_more else None,
        )
        if logprobs:
            reply = with_logprobs(reply, (choice.get("logprobs") or {}).get("content") or [])
        return with_usage(reply, response, "prompt_tokens", "completion_tokens")


def _text_of(content: Any) -> Any:
    """Content may be a list of parts, of which some are the model's thinking."""
    if not isinstance(content, list):
        return content
    return "".join(part["text"] for part in content if part["type"] in ("text", "output_text"))


def _finish(said: str, answer: object) -> str:
    """wfkit's finish reason for a server's. ValueError for a failure that came with status 200."""
    if _FILTERED.search(said):
        return "refusal"
    if said in _CUT_OFF:
        return "length"
    if _BROKEN_OFF.search(said) or not (answer or said in _FINISHED):
        raise ValueError
    return "stop"


class Responses(Api):
    """The Responses API."""

    path = "/v1/responses"
    conversation, text_part = "input", "input_text"
    reserved = frozenset(("input", "background"))

    def resource(self, client: openai.OpenAI) -> Any:
        return client.responses

    def body(self, settings: Json, messages: list[Json], form: Json | None, logprobs: bool) -> Json:
        # By default this API keeps every request, and these hold customers' messages.
        body = {"store": False, **settings, "input": list(_items(messages))}
        if form:
            flat = {"type": form["type"], **form.get("json_schema", {})}
            body["text"] = {**settings.get("text", {}), "format": flat}
        if logprobs:
            body["include"] = [*settings.get("include", ()), _LOGPROBS]
        return body

    def tool(self, function: Mapping[str, Any]) -> Json:
        # Strict is this API's default, and would make every optional argument required.
        return {"type": "function", "strict": False, **function}

    def reply(self, response: Mapping[str, Any], logprobs: bool) -> Reply:
        status, output = response.get("status", "completed"), response["output"]
        if status not in ("completed", "incomplete") or response.get("error"):
            raise ValueError
        parts = [
            part
            for item in output
            if item["type"] == "message" and item.get("phase") != "commentary"
            for part in item["content"]
        ]
        refusal = "".join(part.get("refusal") or "" for part in parts)
        text = refusal or "".join(part.get("text") or "" for part in parts)
        finish = "stop" if status == "completed" else "length"
        if refusal or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            finish = "refusal"
        reply = Reply(text, finish, _message=_as_message(text, output))
        if logprobs:
            reply = with_logprobs(reply, [t for part in parts for t in part.get("logprobs") or ()])
        return with_usage(reply, response, "input_tokens", "output_tokens")


APIS = {"chat": Chat(), "responses": Responses()}


def _as_message(text: str, output: list[Json]) -> Json | None:
    """The output in the shape of a chat message, with the items that must be sent back."""
    if all(item["type"] == "message" for item in output):
        return None
    calls = [
        {
            "id": item["call_id"],
            "type": "function",
            "function": {"name": item["name"], "arguments": item["arguments"]},
        }
        for item in output
        if item["type"] == "function_call"
    ]
    message = {"role": "assistant", "content": text, "output": output}
    return message | {"tool_calls": calls} if calls else message


def _items(messages: Iterable[Json]) -> Iterator[Json]:
    for message in messages:
        if message.get("role") == "tool":
            call, result = message["tool_call_id"], message["content"]
            yield {"type": "function_call_output", "call_id": call, "output": result}
        elif message.get("tool_calls") and not message.get("output"):
            if message.get("content"):
                yield {name: message[name] for name in _PLAIN}
            for call in message["tool_calls"]:
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}
        else:
            yield from message.get("output") or [message]
