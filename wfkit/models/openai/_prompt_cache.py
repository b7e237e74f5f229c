"""Marking the end of the shared prompt, for the providers that cache it only then."""

import re

from wfkit.models._tokens import rough_tokens
from wfkit.models.openai._apis import Api, Json
from wfkit.models.openai._endpoint import Endpoint

_MARKS = {
    "cache_control": {"type": "ephemeral"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}
CACHE_MARKS = ("auto", "off", *_MARKS)
_FEWEST_TOKENS = 400
"""No provider caches under 512 tokens, and our count is rough."""
_FIRST_GPT_WITH_MARKS = (5, 6)


def usual_mark(model: str, endpoint: Endpoint, api: str) -> str:
    """The mark that this model's documentation asks for. A server may refuse any other."""
    if endpoint.is_on("api.openai.com"):
        found = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
        version = tuple(map(int, found.groups("0"))) if found else ()
        return "prompt_cache_breakpoint" if version >= _FIRST_GPT_WITH_MARKS else "off"
    is_claude = "claude" in model.lower() and not endpoint.is_on("api.anthropic.com")
    is_qwen = model.startswith("qwen/") and endpoint.is_on("openrouter.ai")
    return "cache_control" if api == "chat" and (is_claude or is_qwen) else "off"


def marked(body: Json, api: Api, mark: str, last_turn: bool) -> Json:
    """The body with the mark on its system message. After a `last_turn` nothing else is reused."""
    match body[api.conversation]:
        case [{"role": "system", "content": str(text)} as system, *rest] if (
            mark in _MARKS and rough_tokens(text) >= _FEWEST_TOKENS
        ):
            part = {"type": api.text_part, "text": text, mark: _MARKS[mark]}
            body = body | {api.conversation: [{**system, "content": [part]}, *rest]}
            if (
                last_turn
                and mark == "prompt_cache_breakpoint"
                and "prompt_cache_retention" not in body
            ):
                # Otherwise OpenAI also writes each ticket to its cache, at a higher rate.
                return {"prompt_cache_options": {"mode": "explicit"}} | body
    return body
