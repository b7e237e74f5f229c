"""A tool that reads from an HTTP API, at and below one address."""

from __future__ import annotations

import json
import re
import time
import unicodedata
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from wfkit._errors import InputError, WfkitError
from wfkit.agents._result_limits import ResultLimits
from wfkit.engine.tools._tool import Tool

if TYPE_CHECKING:
    from httpx2 import URL

_LARGEST_REPLY = 1_000_000
_CREDENTIAL = re.compile("auth|key|token|secret|passw|cookie|signature", re.IGNORECASE)
_LONG_AS_A_KEY = 20
_NOT_PLAIN = re.compile(r"[%\\?#;\x00-\x1f]|//|(^|/) *\.[. ]*(/|$)")
"""What some server or proxy would read as a way out of the address."""

_Query = dict[str, str | int | float | bool]


def http_tool(
    address: str,
    description: str,
    *,
    headers: Mapping[str, str] | None = None,
    name: str = "call_api",
    max_rows: int = 50,
    max_bytes: int = 8000,
    timeout: float = 10,
) -> Tool:
    """A tool that sends GET requests to paths under `address`, and follows no redirect.

    description: what the model is told, which should name the paths and their parameters.
    headers: sent with each request. The model never sees them, and a key that comes back is hidden.
    max_rows: the items kept of each list in a JSON reply.
    max_bytes: a longer body is cut, and given as text.
    timeout: the seconds for one attempt.
    """
    base, limits = _checked_address(address), ResultLimits(max_rows, max_bytes, timeout)
    sent = _checked_headers(headers or {})
    keys = _keys(sent)

    def get(path: str = "", query: _Query | None = None) -> dict[str, Any]:
        """Send the model's request.

        Args:
            path: Such as orders/17, as plain text with no escapes and no query.
            query: The query's parameters by name, as plain text.
        """
        status, text = _fetch(_below(base, path, query or {}), sent, timeout)
        body, truncated = _body(text, keys, limits)
        return {"status": status, "body": body, "truncated": truncated}

    return Tool(get, name=name, description=description, timeout=timeout)


def _checked_address(address: str) -> URL:
    """No message holds the address, in case it holds a key."""
    import httpx2

    try:
        url = httpx2.URL(address.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The API's address must be like https://shop.example/api.")
    if url.userinfo or any(_CREDENTIAL.search(name) for name in url.params):
        raise InputError(
            "The API's address holds a password or a key, and addresses get logged. Give it as "
            'headers={"Authorization": ...} instead.'
        )
    return url


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (isinstance(value, str) and re.fullmatch("[ -~]+", value.strip())):
            raise InputError(f'The header "{name}" needs one line of ASCII text as its value.')
    return {name: value.strip() for name, value in headers.items()}


def _keys(headers: Mapping[str, str]) -> list[str]:
    """Each way in which a server may echo a credential, the longest first."""
    keys = set()
    for name, value in headers.items():
        if name.lower() == "cookie":
            keys |= {cookie.partition("=")[2].strip() for cookie in value.split(";")}
        elif _CREDENTIAL.search(name) or len(value) >= _LONG_AS_A_KEY:
            keys.add(value.split()[-1])  # Without a scheme such as "Bearer".
    forms = {form for key in keys for form in (key, json.dumps(key)[1:-1], quote(key, safe=""))}
    return sorted(forms - {""}, key=len, reverse=True)


def _below(base: URL, path: str, query: _Query) -> URL:
    if _NOT_PLAIN.search(unicodedata.normalize("NFKC", path)):
        raise InputError(
            f"{path!r:.80} is not a plain path under the API's address, such as orders/17. It may "
            'not hold "..", "//" or any of % \\ ? # ;. Give parameters in "query".'
        )
    # Some frameworks take "_method" in place of the request's own method.
    fixed = {"_method", *map(str.casefold, base.params)}
    for name in query:
        if name.casefold() in fixed:
            raise InputError(f'The parameter "{name}" is fixed. Leave it out.')
    start = base.raw_path.decode().partition("?")[0]
    whole = f"{start.rstrip('/')}/{quote(path.lstrip('/'), safe='/@:,')}" if path else start
    return base.copy_with(path=whole).copy_merge_params(query)


def _fetch(url: URL, headers: Mapping[str, str], seconds: float) -> tuple[int, str]:
    """A ConnectionError or TimeoutError makes a run try again."""
    import httpx2

    deadline, content = time.monotonic() + seconds, bytearray()
    late = TimeoutError(f"The API took more than {seconds:g} s.")
    try:
        with httpx2.stream(
            "GET", url, headers=headers, timeout=seconds, follow_redirects=False
        ) as reply:
            _check_status(reply.status_code)
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > _LARGEST_REPLY:
                    raise WfkitError("The API's reply is over 1 MB. Ask for less.")
                if time.monotonic() > deadline:
                    raise late
    except httpx2.TimeoutException:
        raise late from None
    except httpx2.RequestError as error:
        raise ConnectionError(f"The API gave no reply: {type(error).__name__}.") from None
    return reply.status_code, content.decode(reply.encoding or "utf-8", errors="replace")


def _check_status(status: int) -> None:
    """Any other status is an answer for the model, as 404 is."""
    if status in (408, 429) or status >= 500:
        raise ConnectionError(f"The API answered {status}.")
    if 300 <= status < 400:
        raise WfkitError(f"The API answered {status}, and redirects are not followed.")


def _body(text: str, keys: list[str], limits: ResultLimits) -> tuple[object, bool]:
    """JSON if it is that and fits, or else text, and whether anything was left out."""
    whole = _parsed(text)
    kept = _first_rows(whole, limits.rows)
    # Writing the JSON afresh undoes the server's escapes, which could disguise a key.
    text = kept if isinstance(kept, str) else json.dumps(kept, ensure_ascii=False)
    for key in keys:
        text = text.replace(key, "[hidden]")
    content = text.encode(errors="replace")
    if len(content) > limits.size:
        return content[: limits.size].decode(errors="ignore"), True
    text = content.decode()
    return text if isinstance(kept, str) else _parsed(text), kept != whole


def _parsed(text: str) -> object:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except ValueError:
        return text


def _first_rows(value: object, rows: int) -> object:
    if isinstance(value, list):
        return [_first_rows(item, rows) for item in value[:rows]]
    if isinstance(value, dict):
        return {name: _first_rows(item, rows) for name, item in value.items()}
    return value
