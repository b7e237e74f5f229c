"""A reply as JSON values, for the cache and for recordings."""

from collections.abc import Mapping
from math import inf
from typing import Any

from wfkit.models._protocol import SHORTENED, Reply

_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cost", "seconds")
_FIELDS = ("text", "finish_reason", *_COUNTS, "logprobs")


def reply_fields(reply: Reply) -> dict[str, Any]:
    fields = {name: getattr(reply, name) for name in _FIELDS}
    marks = {"message": reply._message, "shortened": reply._note == SHORTENED}
    return fields | {name: mark for name, mark in marks.items() if mark}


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
    except KeyError as error:
        raise ValueError(f'"{error.args[0]}" is missing') from None
    except TypeError:
        raise ValueError("it is no reply") from None
    note = SHORTENED if fields.get("shortened") else ""
    return Reply(**known, logprobs=logprobs, cached=True, _sent=0, _message=message, _note=note)
