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
_FILTERED = {
    "content_filter",
    "content_policy_violation",
    "data_inspection_failed",
    "invalid_prompt",
}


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
        error = body if isinstance(body, dict) else {"message": body}
        message = str(error.get("message") or body)
        codes = {str(error.get("code")), str(error.get("type"))}
        said = f"{self.url} answered {status}: {self.quote(message)}"
        if status in (401, 403):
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
        if codes & _FILTERED or "Content Exists Risk" in message:
            return Filtered(said)
        if any(word in message for word in ("response_format", "json_schema", "text.format")):
            return BadSetUp(f"{said} Set the option output to json_object or text.")
        if _NO_TOOLS.search(message):
            return BadSetUp(
                f"{said} If the server has no tool calls, set the option actions to json."
            )
        option = options.get(str(error.get("param")).partition(".")[0])
        if option and ("support" in f"{codes} {message}".lower()):
            return BadSetUp(f"{said} Change the option {option}, or leave it out.")
        return ModelError(said)

    def quote(self, text: str) -> str:
        return repr(" ".join((text.replace(self._key, "***") if self._key else text).split())[:300])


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
