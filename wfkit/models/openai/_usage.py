"""What a response says besides its text: its counts, its tokens, and how it was served."""

import codecs
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from wfkit.models._protocol import Reply, Served

_CACHE_READS = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_CACHE_WRITES = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")


def with_usage(reply: Reply, response: Mapping[str, Any], inputs: str, outputs: str) -> Reply:
    """`inputs` and `outputs` are the API's names for the two counts."""
    usage = response.get("usage") or {}
    details = usage.get(f"{inputs}_details") or {}
    sent, received, total = (_count(usage.get(name)) for name in (inputs, outputs, "total_tokens"))
    if sent is not None and total is not None and total > sent:
        # OpenAI's output count holds the thinking tokens. Others add them only to the total.
        received = max(received or 0, total - sent)

    def part(names: Iterable[str]) -> int:
        return max(_count(place.get(name)) or 0 for name in names for place in (details, usage))

    created = _count(response.get("created") or response.get("created_at")) or 0
    served = Served(
        model=str(response.get("model") or ""),
        time=created if 1e9 < created < 1e10 else round(time.time()),
        service_tier=str(response.get("service_tier") or ""),
        cache_write_tokens=part(_CACHE_WRITES),
    )
    return replace(
        reply,
        input_tokens=sent,
        output_tokens=received,
        cached_tokens=part(_CACHE_READS),
        _served=served,
    )


def _count(value: object) -> int | None:
    """A count that makes no sense is unknown."""
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None


def with_logprobs(reply: Reply, items: list[Mapping[str, Any]]) -> Reply:
    """A Chinese character can span tokens. Its text goes to the token that completes it."""
    pieces = [bytes(item.get("bytes") or item["token"].encode(errors="replace")) for item in items]
    texts = list(map(codecs.getincrementaldecoder("utf-8")("replace").decode, pieces))
    values = [-9999.0 if item.get("logprob") is None else float(item["logprob"]) for item in items]
    encoded = [text.encode() for text in texts]
    is_split = encoded != pieces and b"".join(encoded) == b"".join(pieces)
    return replace(
        reply,
        logprobs=tuple(zip(texts, values, strict=True)),
        _token_sizes=tuple(map(len, pieces)) if is_split else None,
    )
