"""What Chat Completions and the Responses API each look like on the wire."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import openai

from wfkit.models._protocol import Reply

Json = dict[str, Any]
# Gateways and overloaded servers report a failure with status 200. It must not be cached.
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
_LOGPROBS = "message.output_text.logprobs"
_PLAIN = ("role", "content")


class Api(ABC):
    """How one API spells a request and a reply."""

    path: str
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
        choice, usage = response["choices"][0], response.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        text = message.get("refusal") or message.get("content") or ""
        if not isinstance(text, str) or finish in _BROKEN_OFF or choice.get("error"):
            raise ValueError
        if message.get("refusal") or finish == "content_filter":
            finish = "refusal"
        # Some servers refuse the next request unless fields of their own come back unchanged.
        has_more = any(value not in (None, []) for k, value in message.items() if k not in _PLAIN)
        return Reply(
            text,
            finish if finish in ("length", "refusal") else "stop",
            # These totals already hold cached and reasoning tokens.
            *_counts(usage, "prompt_tokens", "completion_tokens"),
            logprobs=_tokens((choice.get("logprobs") or {}).get("content")) if logprobs else None,
            _message={"role": "assistant", **message} if has_more else None,
        )


class Responses(Api):
    """The Responses API."""

    path = "/v1/responses"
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
        tokens = [token for part in parts for token in part.get("logprobs") or ()]
        return Reply(
            text,
            finish,
            *_counts(response.get("usage") or {}, "input_tokens", "output_tokens"),
            logprobs=_tokens(tokens) if logprobs else None,
            _message=_as_message(text, output),
        )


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


def _counts(usage: Mapping[str, Any], inputs: str, outputs: str) -> tuple[Any, Any, int]:
    """Input, output and cached tokens. A count that makes no sense is unknown."""
    cached = (usage.get(f"{inputs}_details") or {}).get("cached_tokens")
    sent, received, reused = (
        count if isinstance(count, int | float) and 0 <= count < 1e12 else None
        for count in (usage.get(inputs), usage.get(outputs), cached)
    )
    return sent, received, int(reused or 0)


def _tokens(items: Iterable[Mapping[str, Any]] | None) -> tuple[tuple[str, float], ...]:
    # A Chinese character can span tokens. It goes to the token that completes it.
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    return tuple(
        (
            decode(bytes(item["bytes"])) if item.get("bytes") else item["token"],
            -9999.0 if item.get("logprob") is None else float(item["logprob"]),
        )
        for item in items or ()
    )
