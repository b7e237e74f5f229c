"""A model on any OpenAI-compatible server."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

from wfkit._errors import InputError, ModelError, suggestion
from wfkit.models._protocol import Model, Reply, Request, Traits
from wfkit.models.openai._apis import APIS, Json
from wfkit.models.openai._endpoint import Endpoint, Filtered
from wfkit.models.wrappers._stack import OPTIONS

_OUTPUTS = ("json_schema", "json_object", "text")
_OWN = ("api", "api_key_env", "batch", "confidence", "output", "timeout")
_LENGTH_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens")


class OpenAIModel(Model):
    """Sends each request once. Retries, the cache and the price are wrappers around it."""

    concurrency = 8

    def __init__(
        self,
        model: str,
        /,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        api: str = "chat",
        confidence: str = "stated",
        output: str = "json_schema",
        timeout: float = 15.0,
        **settings: Any,
    ) -> None:
        self.name = f"openai:{model}"
        self.endpoint = Endpoint(self.name, base_url, api_key, api_key_env, timeout)
        if api not in tuple(APIS):
            raise InputError(f'api is "chat" or "responses", not {api!r}.')
        if confidence not in ("stated", "logprobs"):
            raise InputError(f'confidence is "stated" or "logprobs", not {confidence!r}.')
        if output not in _OUTPUTS:
            raise InputError(f"There is no output mode {output!r}. {suggestion(output, _OUTPUTS)}")
        self.api, self._logprobs, self._output = APIS[api], confidence == "logprobs", output
        resource = self.api.resource(self.endpoint.client)
        known = set(inspect.signature(resource.create).parameters)
        known -= {"model", "stream", "extra_headers", *self.api.reserved}
        for name in settings.keys() - known:
            hint = suggestion(name, [*_OWN, *OPTIONS, *sorted(known)])
            raise InputError(f'{self.name} has no option "{name}". {hint}')
        given = {name: value for name, value in settings.items() if value is not None}
        self.settings: Json = {"model": model} | given
        self.options = {name: name for name in given}
        if self._logprobs:
            self.options |= dict.fromkeys(("logprobs", "top_logprobs", "include"), "confidence")
        limits = [given[name] for name in _LENGTH_LIMITS if isinstance(given.get(name), int)]
        self._traits = Traits(longest_reply=max(limits, default=None))

    def wants_logprobs(self, request: Request) -> bool:
        return self._logprobs and request._choice is not None

    def body(self, request: Request, strict: bool = False) -> Json:
        form: Json | None = None
        if request.schema and self._output == "json_schema":
            strict = strict or _is_closed(request.schema)
            schema = {"name": "reply", "strict": strict, "schema": request.schema}
            form = {"type": "json_schema", "json_schema": schema}
        elif request.schema and self._output == "json_object":
            form = {"type": "json_object"}
        body = self.api.body(self.settings, request.messages, form, self.wants_logprobs(request))
        if request.tools:
            body["tools"] = [*body.get("tools", ()), *map(self.api.tool, request.tools)]
        return body

    def _fingerprint(self, request: Request) -> object:
        body = self.body(request, strict=True)  # It follows from the schema, so keys ignore it.
        return {"url": self.endpoint.url, "body": body, "repeat": request.repeat}

    def complete(self, request: Request) -> Reply:
        endpoint, content, start = self.endpoint, b"", perf_counter()
        create = self.api.resource(endpoint.client).with_streaming_response.create
        try:
            with (
                endpoint.explained(self.options),
                create(**self.body(request)) as response,
            ):
                # The client's time-out is for each read, and a busy server sends blank lines.
                for chunk in response.iter_bytes():
                    content += chunk
                    if chunk.isspace() and perf_counter() - start > endpoint.timeout:
                        raise endpoint.too_slow()
            reply = self.read(content, self.wants_logprobs(request))
        except Filtered as error:
            reply = refusal(error)
        return replace(reply, seconds=perf_counter() - start)

    def read(self, content: bytes, logprobs: bool) -> Reply:
        try:
            return self.api.reply(json.loads(content), logprobs)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = self.endpoint.quote(content.decode(errors="replace"))
            raise ModelError(
                f"{self.endpoint.url} did not send a chat completion: {shown}", transient=True
            ) from None


def _is_closed(part: object) -> bool:
    """OpenAI refuses a strict schema unless each object requires all its fields and no more."""
    if isinstance(part, list):
        return all(map(_is_closed, part))
    if not isinstance(part, Mapping):
        return True
    optional = set(part.get("properties", ())).difference(part.get("required", ()))
    if part.get("type") == "object" and (optional or part.get("additionalProperties", True)):
        return False
    named = (inner for key in ("properties", "$defs") for inner in part.get(key, {}).values())
    return _is_closed([*named, part.get("items"), part.get("anyOf")])


def refusal(error: Filtered) -> Reply:
    """A prompt that was turned down is not billed."""
    return Reply(str(error), "refusal", 0, 0)
