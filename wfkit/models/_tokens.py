"""The size of a request, without the provider's tokenizer."""

import json
from collections.abc import Iterable, Mapping
from math import ceil
from typing import Any, NamedTuple

from wfkit.models._protocol import Request


class Size(NamedTuple):
    """The tokens of one call."""

    input: int
    output: int


def prompt_text(messages: Iterable[Mapping[str, Any]]) -> str:
    return "\n".join(str(message.get("content") or "") for message in messages)


def rough_tokens(text: str, bytes_per_token: float = 4) -> int:
    """Counted in UTF-8 bytes, which suits English and Chinese alike better than characters."""
    return ceil(len(text.encode(errors="replace")) / bytes_per_token)


def size_range(request: Request, longest_reply: int | None) -> tuple[Size, Size, Size]:
    """The least, the usual and the most tokens. docs/guides/budget.md states these assumptions."""
    prompt = prompt_text(request.messages) + "".join(map(json.dumps, request.tools))
    # Some servers count the schema as input, and a chat template adds tokens of its own.
    schema = json.dumps(request.schema, ensure_ascii=False) if request.schema else ""
    usual, most = (30, 150) if request.schema else (60, 400)
    fields = len(request._choice.fields) if request._choice else 0
    usual, most = usual + 20 * fields, longest_reply or most + 60 * fields
    return (
        Size(rough_tokens(prompt, 7), 1),
        Size(rough_tokens(prompt) + 10, min(usual, most)),
        Size(rough_tokens(prompt + schema, 2) + 40, most),
    )
