"""A reply as JSON values, for the cache and for recordings."""

from collections.abc import Mapping
from math import inf
from typing import Any

from wfkit.models._protocol import CUT_BY_SERVER, SHORTENED, Reply, Served

_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cost", "seconds")
_FIELDS = ("text", "finish_reason", *_COUNTS, "logprobs")
_NOTES = {"shortened": SHORTENED, "cut": CUT_BY_SERVER}


def reply_fields(reply: Reply) -> dict[str, Any]:
    fields = {name: getattr(reply, name) for name in _FIELDS}
    marks = {"message": reply._message, "served": reply._served, "token_sizes": reply._token_sizes}
    notes = {name: note in reply._note for name, note in _NOTES.items()}
    return fields | {name: mark for name, mark in (marks | notes).items() if mark}


def stored_reply(fields: Mapping[str, Any]) -> Reply:
    """The reply that `reply_fields` gave. ValueError if they are damaged."""
    try:
        known = {name: fields[name] for name in _FIELDS}
        logprobs = known.pop("logprobs")
        for name in ("text", "finish_reason"):
            if type(known[name]) is not str:
                raise ValueError(f'"{name}" is wrong')
        for name in _COUNTS:
            is_count = isinstance(known[name], int | float) and 0 <= known[name] < inf
            if not (is_count or (known[name] is None and name not in ("cached_tokens", "seconds"))):
                raise ValueError(f'"{name}" is wrong')
        if logprobs is not None:
            if type(logprobs) is not list:
                raise ValueError('"logprobs" is wrong')
            logprobs = tuple((str(token), float(logprob)) for token, logprob in logprobs)
        message = dict(fields["message"]) if "message" in fields else None
        served = _served(fields["served"]) if "served" in fields else None
        sizes = tuple(map(int, fields.get("token_sizes", ()))) or None
    except KeyError as error:
        raise ValueError(f'"{error.args[0]}" is missing') from None
    except (TypeError, OverflowError):
        raise ValueError("it is no reply") from None
    return Reply(
        **known,
        logprobs=logprobs,
        cached=True,
        _sent=0,
        _message=message,
        _note=" ".join(note for name, note in _NOTES.items() if fields.get(name)),
        _served=served,
        _token_sizes=sizes,
    )


def _served(fields: Mapping[str, Any]) -> Served:
    if not (0 <= fields["time"] < 1e11 and fields["cache_write_tokens"] >= 0):
        raise ValueError('"served" is wrong')
    return Served(
        model=str(fields["model"]),
        time=fields["time"],
        service_tier=str(fields["service_tier"]),
        cache_write_tokens=int(fields["cache_write_tokens"]),
    )
