"""A model on any OpenAI-compatible server."""

import inspect
import json
from dataclasses import replace
from time import perf_counter
from typing import Any

from wfkit._errors import InputError, ModelError, suggestion
from wfkit.models._protocol import REASONING, Model, Reply, Request, Traits, without_reasoning
from wfkit.models.openai._apis import APIS, Json
from wfkit.models.openai._endpoint import Endpoint, Filtered
from wfkit.models.openai._prompt_cache import CACHE_MARKS, marked, usual_mark
from wfkit.models.openai._strict import fits_strict_mode, has_optional_fields
from wfkit.models.openai._tool_names import with_allowed_names, with_own_names
from wfkit.models.wrappers._stack import OPTIONS

_OUTPUTS = ("json_schema", "json_object", "text")
_OWN = ("api", "api_key_env", "batch", "cache_mark", "confidence", "output", "timeout")
_OTHER_SETTINGS = "A setting of the server's own goes in the option extra_body."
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
        cache_mark: str = "auto",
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
        if cache_mark not in CACHE_MARKS:
            hint = suggestion(cache_mark, CACHE_MARKS)
            raise InputError(f"There is no cache_mark {cache_mark!r}. {hint}")
        if cache_mark == "auto":
            cache_mark = usual_mark(model, self.endpoint, api)
        self._cache_mark = cache_mark
        self.api, self._logprobs, self._output = APIS[api], confidence == "logprobs", output
        resource = self.api.resource(self.endpoint.client)
        known = set(inspect.signature(resource.create).parameters)
        known -= {"model", "stream", "extra_headers", *self.api.reserved}
        for name in settings.keys() - known:
            hint = suggestion(name, [*_OWN, *OPTIONS, *sorted(known)])
            raise InputError(f'{self.name} has no option "{name}". {hint} {_OTHER_SETTINGS}')
        given = {name: value for name, value in settings.items() if value is not None}
        self.settings: Json = {"model": model} | given
        self.options = {name: name for name in given}
        if isinstance(given.get("extra_body"), dict):
            self.options |= dict.fromkeys(given["extra_body"], "extra_body")
        if self._logprobs:
            self.options |= dict.fromkeys(("logprobs", "top_logprobs", "include"), "confidence")
        limits = [given[name] for name in _LENGTH_LIMITS if isinstance(given.get(name), int)]
        self._traits = Traits(longest_reply=max(limits, default=None), logprobs=self._logprobs)

    def wants_logprobs(self, request: Request) -> bool:
        """Not with tools: a call has none, and some servers refuse the two together."""
        return self._logprobs and not request.tools

    def _plain_body(self, request: Request, strict: bool, logprobs: bool) -> Json:
        """The body before it is fitted to a provider. Cache keys hold it, so it must not change."""
        form: Json | None = None
        if request.schema and self._output == "json_schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            if not strict:
                del schema["strict"]  # Some servers refuse the value false.
            form = {"type": "json_schema", "json_schema": schema}
        elif request.schema and self._output == "json_object":
            form = {"type": "json_object"}
        body = self.api.body(self.settings, request.messages, form, logprobs)
        if request.tools:
            body["tools"] = [*body.get("tools", ()), *map(self.api.tool, request.tools)]
        return body

    def _fingerprint(self, request: Request) -> object:
        request = replace(request, messages=without_reasoning(request.messages))
        logprobs = self._logprobs and request._choice is not None
        body = self._plain_body(request, strict=True, logprobs=logprobs)
        return {"url": self.endpoint.url, "body": body, "repeat": request.repeat}

    def body(self, request: Request) -> Json:
        """The body as it is sent."""
        request = replace(request, messages=list(map(_with_reasoning, request.messages)))
        strict = fits_strict_mode(request.schema or {})
        body = self._plain_body(with_allowed_names(request), strict, self.wants_logprobs(request))
        if request.tools:
            body["tools"] = list(map(_without_needless_strict, body["tools"]))
        if self.endpoint.is_on("api.openai.com", "openai.azure.com"):
            body = {"store": False} | body  # Gemini, for one, refuses this field.
        return marked(body, self.api, self._cache_mark, last_turn=request._choice is not None)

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
        return replace(with_own_names(reply, request), seconds=perf_counter() - start)

    def read(self, content: bytes, logprobs: bool) -> Reply:
        try:
            response = json.loads(content)
            if response.get("error"):
                # A gateway that has already sent status 200 puts a filter's verdict in the body.
                error = self.endpoint.rejection(400, response["error"], {})
                if isinstance(error, Filtered):
                    return refusal(error)
            return self.api.reply(response, logprobs)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = self.endpoint.quote(content.decode(errors="replace"))
            raise ModelError(
                f"{self.endpoint.url} did not send a chat completion: {shown}", transient=True
            ) from None


def _without_needless_strict(tool: Json) -> Json:
    """On the Responses API, only `strict: false` keeps an optional argument optional."""
    if tool.get("strict") is False and not has_optional_fields(tool.get("parameters") or {}):
        return {name: value for name, value in tool.items() if name != "strict"}
    return tool


def _with_reasoning(message: Json) -> Json:
    return {k: v for k, v in message.items() if k != REASONING} | dict(message.get(REASONING, {}))


def refusal(error: Filtered) -> Reply:
    """A prompt that was turned down is not billed."""
    return Reply(str(error), "refusal", 0, 0)
