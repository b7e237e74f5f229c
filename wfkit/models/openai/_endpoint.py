"""A server's address and key, and what its failures mean."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
import openai

from wfkit._errors import BadSetUp, InputError, ModelError, ModelUnavailable, TooLong, check_number

_OPENAI = "https://api.openai.com/v1"
_NO_TOOLS = re.compile(r"not support (tool|function)|tools param requires|tool.choice.* requires")
_TOO_LONG = re.compile(
    r"(?i)context[ _](length|size|window)|range of input length|above_max_length"
)
_NO_MONEY = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "Arrearage",
}
# These only give a better message sooner. An evaluation stops at a run of any failures.
_FILTERED = re.compile(
    r"(?i)content.?(filter|policy|management|exists risk)|inspection|invalid_prompt|moderation"
    r"|flagged|guardrail|\bsafety\b|unsafe|(?<!case.)\bsensitive|inappropriate|prohibited.content"
    r"|'1301'|敏感|不安全"
)
_ABOUT_THE_KEY = re.compile(r"(?i)\bkey|_key|auth|permission|account|credential|region|country")
_NOT_TAKEN = re.compile(r"(?i)support|unknown|unrecognized|not (allowed|permitted)|deprecated")


class Filtered(ModelError):
    """The provider's content filter turned the prompt down, which amounts to a refusal."""


class QueueFull(ModelError):
    """A batch holds more tokens than the account may have waiting."""


class Endpoint:
    """The client for one server, and the translation of its errors into wfkit's."""

    def __init__(
        self, name: str, url: str | None, key: str | None, key_env: str | None, timeout: float
    ) -> None:
        check_number("timeout", timeout)
        self.name, self.timeout, self._key_env = name, timeout, str(key_env or "OPENAI_API_KEY")
        if not (self._key_env.isidentifier() and self._key_env.isupper()):
            # Not quoted, since it is probably the key itself.
            raise InputError("api_key_env names an environment variable, such as DEEPSEEK_API_KEY.")
        self.url = _checked_url(str(url or os.environ.get("OPENAI_BASE_URL") or _OPENAI))
        self._host = httpx2.URL(self.url).host
        self._key = str(key or os.environ.get(self._key_env) or "").strip()
        if not self._key and (key_env or self.url == _OPENAI):
            local = "" if key_env else ", or name a local server with --base-url"
            raise InputError(f"{name} needs an API key. Set {self._key_env}{local}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The API key holds characters that no key has. Copy it again.")
        self._connect()

    def _connect(self) -> None:
        self.client = openai.OpenAI(
            base_url=self.url, api_key=self._key or "none", timeout=self.timeout, max_retries=0
        )

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker makes its own client."""
        return {name: value for name, value in vars(self).items() if name != "client"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._connect()

    @contextmanager
    def explained(self, options: Mapping[str, str] = {}) -> Iterator[None]:
        """Turn the client's errors into ours. `from None`, because they may quote the key."""
        try:
            yield
        except openai.APIStatusError as error:
            body, headers = error.body or error.message, error.response.headers
            raise self.rejection(error.status_code, body, options, _wait_asked(headers)) from None
        except openai.APIConnectionError as error:
            raise self._no_answer(error.__cause__) from None
        except httpx2.HTTPError as error:
            raise self._no_answer(error) from None

    def _no_answer(self, cause: BaseException | None) -> ModelError:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return ModelUnavailable(
                f"Cannot connect to {self.url} ({self.quote(str(cause))}). "
                "Check the address, and that the server is running.",
                transient=True,
            )
        if isinstance(cause, httpx2.TimeoutException):
            return self.too_slow()
        return ModelError(f"The connection to {self.url} broke.", transient=True)

    def too_slow(self) -> ModelError:
        problem = f"gave no reply in {self.timeout:g} s. Raise the option timeout."
        return ModelError(f"{self.url} {problem}", transient=True)

    def rejection(
        self, status: int, body: Any, options: Mapping[str, str], wait: float | None = None
    ) -> ModelError:
        """`options` maps each setting in the request to the name that the user knows it by."""
        if isinstance(body, list) and body and isinstance(body[0], dict):
            body = body[0].get("error", body)  # Gemini's form.
        error = body if isinstance(body, dict) else {"message": body}
        message = str(error.get("message") or body)
        codes = {str(error.get("code")), str(error.get("type"))}
        said = f"{self.url} answered {status}: {self.quote(message)}"
        param = str(error.get("param") or "").partition(".")[0]
        if param not in options and _is_filtered(status, codes, message):
            return Filtered(said)
        if status == 401 or (status == 403 and _ABOUT_THE_KEY.search(f"{codes} {message}")):
            return ModelUnavailable(f"{said} Check the API key ({self._key_env}).")
        if status == 404 or "model_not_found" in codes:
            return ModelUnavailable(f"{said} Check the name {self.name} and the base URL.")
        # Alibaba's code for too many tokens a minute is OpenAI's code for an empty account.
        throttled = status == 429 and "aliyun" in f"{self.url} {message}"
        if status == 402 or (codes & _NO_MONEY and not throttled):
            return ModelUnavailable(f"{said} The account's quota is spent.")
        if status in (408, 409, 429) or status >= 500:
            return ModelError(said, transient=True, retry_after=wait)
        if "token_limit_exceeded" in codes:
            return QueueFull(said)
        if status == 413 or _TOO_LONG.search(f"{codes} {message}"):
            return TooLong(said)
        if hint := _setting_hint(message, param, codes, options):
            return BadSetUp(f"{said} {hint}")
        if status in (403, 451):
            # A firewall or a filter may object to this one ticket.
            blocked = ModelError(f"{said} If all tickets get this, check {self._key_env}.")
            blocked._to_person = True
            return blocked
        return ModelError(said)

    def is_on(self, *domains: str) -> bool:
        return any(f".{self._host}".endswith(f".{domain}") for domain in domains)

    def quote(self, text: str) -> str:
        return repr(" ".join((text.replace(self._key, "***") if self._key else text).split())[:300])


def _is_filtered(status: int, codes: set[str], message: str) -> bool:
    """A refusal is cached, so words alone do not do if an account or a server may be at fault."""
    if _FILTERED.search(str(codes)):
        return True
    about_the_prompt = status in (400, 403, 422, 451) and not _ABOUT_THE_KEY.search(message)
    return about_the_prompt and bool(_FILTERED.search(message))


def _setting_hint(message: str, param: str, codes: set[str], options: Mapping[str, str]) -> str:
    """What to change, if the server refused a setting. It would refuse every ticket."""
    words = {param, *re.findall(r"\w+", message)}
    if "reasoning_effort" in words and re.search(r"(?i)\btools?\b", message):
        # Leaving the option out does not help, since the model reasons by default.
        return "Set the option api to responses, or reasoning_effort to none."
    if any(name in message for name in ("response_format", "json_schema", "text.format")):
        return "Set the option output to json_object or text."
    if _NO_TOOLS.search(message):
        return "If the server has no tool calls, set the option actions to json."
    if words & {"cache_control", "prompt_cache_breakpoint"}:
        return "Set the option cache_mark to off."
    if "enable_thinking" in words and "enable_thinking" not in options:
        return 'Set the option extra_body to {"enable_thinking": false}.'
    if _NOT_TAKEN.search(f"{codes} {message}"):
        # An ordinary word such as "user" or "stop" names a setting only in quotes.
        named = (n for n in options if n in words and ("_" in n or _is_quoted(n, message)))
        if setting := param if param in options else next(named, None):
            return f"Change the option {options[setting]}, or leave it out."
    return ""


def _is_quoted(name: str, message: str) -> bool:
    return any(f"{mark}{name}{mark}" in message for mark in "'\"`")


def _wait_asked(headers: Mapping[str, str]) -> float | None:
    """Retry-After in seconds, whether it came as a number or a date."""
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0),
    )
    for read in readers:
        with suppress(KeyError, ValueError):
            if (seconds := read()) >= 0:
                return seconds
    return None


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
