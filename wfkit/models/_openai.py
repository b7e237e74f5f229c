"""Chat Completions on any OpenAI-compatible server."""

import codecs
import inspect
import os
from collections.abc import Mapping
from time import perf_counter
from typing import Any

import httpx2
import openai

from wfkit._errors import InputError, ModelError, ModelUnavailable, suggestion
from wfkit.models._protocol import Model, Reply, Request

_OPENAI = "https://api.openai.com/v1"
_OUTPUTS = ("json_schema", "json_object", "text")
# Arguments of the SDK that wfkit sets itself, or that would change the shape of the response.
_RESERVED = {"model", "messages", "response_format", "logprobs", "stream", "n", "extra_headers"}


class OpenAIChat(Model):
    concurrency = 8

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None,
        api_key: str | None,
        confidence: str = "stated",
        output: str = "json_schema",
        timeout: float = 15.0,
        **settings: Any,
    ) -> None:
        self.name = f"openai:{model}"
        self.base_url = _checked_url(str(base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI))
        self._key = str(api_key or os.environ.get("OPENAI_API_KEY") or "").strip()
        if not self._key and self.base_url == _OPENAI:
            raise InputError(
                f"{self.name} needs an API key. Set OPENAI_API_KEY, or name a local server "
                "with --base-url."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The API key holds characters that no key has. Copy it again.")
        if confidence not in ("stated", "logprobs"):
            raise InputError(f'confidence is "stated" or "logprobs", not {confidence!r}.')
        if output not in _OUTPUTS:
            raise InputError(f"There is no output mode {output!r}. {suggestion(output, _OUTPUTS)}")
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout is a number of seconds above 0, not {timeout!r}.")
        self._client = openai.OpenAI(
            base_url=self.base_url, api_key=self._key or "none", timeout=timeout, max_retries=0
        )
        known = set(inspect.signature(self._client.chat.completions.create).parameters) - _RESERVED
        for name in settings.keys() - known:
            offered = ["confidence", "output", "price", "retries", "timeout", *sorted(known)]
            raise InputError(f'{self.name} has no option "{name}". {suggestion(name, offered)}')
        self._settings = {"model": model} | {k: v for k, v in settings.items() if v is not None}
        self._logprobs, self._output, self._timeout = confidence == "logprobs", output, timeout

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {**self._settings, "messages": request.messages}
        if request.schema and self._output == "json_schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and self._output == "json_object":
            body["response_format"] = {"type": "json_object"}
        if request._choice and self._logprobs:
            body = {"logprobs": True, "top_logprobs": 1} | body
        return body

    def _fingerprint(self, request: Request) -> object:
        return {"url": self.base_url, "body": self._body(request), "repeat": request.repeat}

    def complete(self, request: Request) -> Reply:
        body, start = self._body(request), perf_counter()
        # `from None` throughout: the SDK's errors may quote the key.
        try:
            response = self._client.chat.completions.with_raw_response.create(**body).http_response
        except openai.APIStatusError as error:
            raise self._rejection(error) from None
        except openai.APIConnectionError as error:
            raise self._no_answer(error) from None
        try:
            return _read(response.json(), "logprobs" in body, perf_counter() - start)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(
                f"{self.base_url} did not send a chat completion: {self._quote(response.text)}",
                transient=True,
            ) from None

    def _no_answer(self, error: openai.APIConnectionError) -> ModelError:
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return ModelUnavailable(
                f"Cannot connect to {self.base_url} ({self._quote(str(error.__cause__))}). "
                "Check the address, and that the server is running.",
                transient=True,
            )
        if isinstance(error, openai.APITimeoutError):
            problem = f"gave no reply in {self._timeout:g} s. Raise the option timeout."
            return ModelError(f"{self.base_url} {problem}", transient=True)
        return ModelError(f"The connection to {self.base_url} broke.", transient=True)

    def _rejection(self, error: openai.APIStatusError) -> ModelError:
        status = error.status_code
        detail = error.body.get("message") if isinstance(error.body, dict) else error.body
        said = f"{self.base_url} answered {status}: {self._quote(str(detail or error.message))}"
        if status in (401, 403):
            return ModelUnavailable(f"{said} Check the API key (OPENAI_API_KEY).")
        if status == 404 or error.code == "model_not_found":
            return ModelUnavailable(f"{said} Check the name {self.name} and the base URL.")
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            return ModelUnavailable(f"{said} The account's quota is spent.")
        if status in (408, 409, 429) or status >= 500:
            wait = error.response.headers.get("retry-after", "")
            seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
            return ModelError(said, transient=True, retry_after=seconds)
        if "response_format" in said or "json_schema" in said:
            return ModelUnavailable(f"{said} Set the option output to json_object or text.")
        return ModelError(said)

    def _quote(self, text: str) -> str:
        return repr(" ".join((text.replace(self._key, "***") if self._key else text).split())[:300])


def _checked_url(url: str) -> str:
    """A plain address. It appears in messages, so it may hold no password and no query."""
    url = url.strip().rstrip("/")
    try:
        parts = httpx2.URL(url)
        if parts.scheme in ("http", "https") and parts.host and not (parts.userinfo or parts.query):
            return url
    except httpx2.InvalidURL:
        pass
    raise InputError(
        "The base URL must look like http://localhost:8080/v1. A key goes in OPENAI_API_KEY, and "
        "a query in the option extra_query."
    )


def _read(completion: Mapping[str, Any], with_logprobs: bool, seconds: float) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    text = message.get("refusal") or message.get("content") or ""
    # Gateways report an upstream failure with status 200. It must not be cached as a reply.
    if not isinstance(text, str) or finish == "error" or choice.get("error"):
        raise ValueError
    if message.get("refusal") or finish == "content_filter":
        finish = "refusal"
    return Reply(
        text,
        finish if finish in ("length", "refusal") else "stop",
        # These totals already hold cached and reasoning tokens.
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=usage.get("completion_tokens"),
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        seconds=seconds,
        logprobs=_tokens(choice.get("logprobs") or {}) if with_logprobs else None,
    )


def _tokens(logprobs: Mapping[str, Any]) -> tuple[tuple[str, float], ...]:
    # A Chinese character can span tokens. It goes to the token that completes it.
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    return tuple(
        (
            decode(bytes(item["bytes"])) if item.get("bytes") else item["token"],
            -9999.0 if item.get("logprob") is None else float(item["logprob"]),
        )
        for item in logprobs.get("content") or ()
    )
