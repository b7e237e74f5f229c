"""A reply as JSON values, for the cache and for recordings."""

import hashlib
import json
from collections.abc import Mapping
from math import inf
from operator import itemgetter
from typing import Any

from wfkit.models._protocol import SHORTENED, Reply, new_reply

_NUMBERS = (int, float)
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cost", "seconds")
_FIELDS = ("text", "finish_reason", *_COUNTS, "logprobs")
_values = itemgetter(*_FIELDS)
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: object) -> str:
    """The SHA-256 of canonical JSON."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def reply_fields(reply: Reply) -> dict[str, Any]:
    fields = {name: getattr(reply, name) for name in _FIELDS}
    marks = {"message": reply._message, "shortened": reply._note == SHORTENED}
    return fields | {name: mark for name, mark in marks.items() if mark}


def stored_reply(fields: Mapping[str, Any]) -> Reply:
    """The reply that `reply_fields` gave. ValueError if they are damaged."""
    try:
        text, finish, *counts, logprobs = _values(fields)
        for name, value in ("text", text), ("finish_reason", finish):
            if type(value) is not str:
                raise ValueError(f'"{name}" is wrong')
        for name, value in zip(_COUNTS, counts, strict=True):
            known = isinstance(value, _NUMBERS) and 0 <= value < inf
            if not (known or (value is None and name not in ("cached_tokens", "seconds"))):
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
    inputs, outputs, reused, cost, seconds = counts
    return new_reply(
        text,
        finish,
        inputs,
        outputs,
        reused,
        cost,
        seconds,
        logprobs,
        True,
        None,
        0,
        message,
        None,
        note,
    )
