"""A person's corrections to a ticket's fields, which code applies without a model."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from wfkit.recipes._intake._kinds import Kind
from wfkit.recipes._intake._rules import folded

_PAIR = re.compile(r"\s*(.+?)\s*[:：=]\s*(.*?)\s*")
_WORDS = {"": None, "null": None, "none": None, "无": None}
_BOOLEANS = {"是": True, "否": False}


def corrected(kind: Kind, fields: Mapping[str, Any] | None, answer: Any) -> dict[str, Any] | None:
    """The fields with the answer's values, or None if it is a note or its values do not fit."""
    names = {folded(name): name for name in kind.types}
    given = {folded(str(name)): value for name, value in _values_in(answer).items()}
    if not given or given.keys() - names.keys():
        return None
    changes = {names[name]: _read(value, kind, names[name]) for name, value in given.items()}
    try:
        return kind.stored(kind.model.model_validate({**(fields or {}), **changes}))
    except ValidationError:
        return None


def _values_in(answer: Any) -> Mapping[Any, Any]:
    """From a dict, a JSON object at the end of a text, or NAME: VALUE between semicolons."""
    if isinstance(answer, Mapping):
        return answer
    text = str(answer)
    with suppress(ValueError, RecursionError):
        return dict(json.loads(text[text.index("{") :]))
    pairs = [_PAIR.fullmatch(part) for part in re.split("[;；\n]", text) if part.strip()]
    return {pair[1]: pair[2] for pair in pairs if pair} if all(pairs) else {}


def _read(value: Any, kind: Kind, name: str) -> Any:
    """The first meaning of a typed word that fits the field."""
    if not isinstance(value, str):
        return value
    word = folded(value)
    meanings = [_WORDS[word]] if word in _WORDS else []
    for meant in [*meanings, value, _BOOLEANS.get(word, word)]:
        with suppress(ValidationError):
            return kind.types[name].validate_python(meant)
    return value
