"""Values as strict JSON, for files that keep results. What JSON cannot hold is kept as text."""

from collections.abc import Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any

_NUMBER = "$number"


def to_plain(value: object) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Mapping):
        # A user's own key of this kind gets one more sign, so that it cannot pass for the tag.
        return {"$" * str(k).startswith("$") + str(k): to_plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if isfinite(value) else {_NUMBER: str(float(value))}
    return str(value)


def from_plain(value: Any) -> Any:
    if isinstance(value, dict):
        if _NUMBER in value:
            return float(value[_NUMBER])
        return {key.removeprefix("$"): from_plain(item) for key, item in value.items()}
    return [from_plain(item) for item in value] if isinstance(value, list) else value
