"""Web search through a SearXNG server. No page that it names is fetched."""

import os
from typing import Any

from wfkit._errors import WfkitError
from wfkit.agents._documents import Folder
from wfkit.engine.tools._tool import Tool

_HITS, _SNIPPET, _SECONDS = 5, 1000, 10


def web_search(source: str | os.PathLike[str]) -> Tool:
    """The tool `web_search`, for a SearXNG server's address, or for a folder of saved pages."""
    is_address = isinstance(source, str) and source.lower().startswith(("http://", "https://"))
    saved = None if is_address else Folder(source)

    def web_search(query: str) -> list[dict[str, str]]:
        """Search the web, by a few key words."""
        if saved is None:
            return _from_searxng(str(source), query)
        found = saved.search(query)
        return [{"title": t.partition("\n")[0].lstrip("# "), "url": n, "text": t} for n, t in found]

    return Tool(web_search)


def _from_searxng(address: str, query: str) -> list[dict[str, str]]:
    """No message holds the address, which may hold a password."""
    import httpx2

    url = httpx2.URL(address)
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
    # With "!!" or "!!engine" the server would redirect to another site.
    words = {"q": query.replace("!!", " "), "format": "json"}
    try:
        reply = httpx2.get(url.copy_merge_params(words), timeout=_SECONDS)
    except httpx2.TransportError as error:
        raise ConnectionError(f"The search server gave no reply: {type(error).__name__}.") from None
    status = reply.status_code
    if status == 429 or status >= 500:
        raise ConnectionError(f"The search server answered {status}.")
    if status != 200:
        hint = ' Add "json" to search.formats in its settings.yml.' if status == 403 else ""
        raise WfkitError(f"The search server answered {status}.{hint}")
    try:
        return [_hit(result) for result in reply.json()["results"][:_HITS]]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise WfkitError("The search server's reply is not SearXNG's JSON.") from None


def _hit(result: dict[str, Any]) -> dict[str, str]:
    fields = {"title": "title", "url": "url", "text": "content"}
    return {ours: str(result.get(theirs) or "")[:_SNIPPET] for ours, theirs in fields.items()}
