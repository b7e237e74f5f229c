"""Reading a model's reply. Wrapping is forgiven; content is never guessed."""

import json
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from wfkit.models._protocol import MOST_ALTERNATIVES

_THOUGHTS = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")
_AS_ASKED = re.compile(
    r'\{"label": ?"([^"\\]*+)", ?"confidence": ?(0\.[0-9]++|1\.0)(?:, ?"reason": ?"([^"\\]*+)")?\}'
).fullmatch
_MOST_BRACES = 100


class BadReply(Exception):
    """The reply cannot be used. The message tells the model why."""


def verdict_in(
    text: str, labels: Collection[str]
) -> tuple[str, float | None, bool, str, tuple[str, ...]]:
    """The label, the confidence, whether that was a percentage, the reason and any runners-up."""
    # Nearly all replies are exactly as asked, and this reads them in a quarter of the time.
    if found := _AS_ASKED(text):
        name, confidence, reason = found.groups("")
        if name in labels:
            return name, float(confidence), False, reason, ()
    text = text if text.startswith("{") else without_thoughts(text)
    answers = answers_in(text)
    if not answers:
        if listed_label(text, labels) is None:
            raise BadReply('it holds no JSON object with a "label"')
        answers = [{"label": text}]
    first = answers[0]
    label = listed_label(first["label"], labels)
    stated = stated_confidence(first.get("confidence"))
    for other in answers[1:]:
        if listed_label(other["label"], labels) != label:
            raise BadReply("it gives more than one label")
        if stated_confidence(other.get("confidence")) != stated:
            stated = None, False
    if label is None:
        raise BadReply(f"{first['label']!r:.60} is not one of the labels")
    reason = str(answers[-1].get("reason") or "")
    return label, *stated, reason, _alternatives(first.get("alternatives"), label, labels)


def answers_in(text: str) -> list[dict[str, Any]]:
    """Each JSON object that gives a label, with its keys in lower case."""
    text = text if text.startswith("{") else without_thoughts(text)
    return [answer for answer in json_objects(text) if "label" in answer]


def _alternatives(said: object, label: str, labels: Collection[str]) -> tuple[str, ...]:
    listed = (listed_label(other, labels) for other in said) if isinstance(said, list) else ()
    others = dict.fromkeys(other for other in listed if other and other != label)
    return tuple(others)[:MOST_ALTERNATIVES]


def without_thoughts(text: str) -> str:
    return _THOUGHTS.sub("", text).strip()


def json_objects(text: str, fold: bool = True) -> Iterator[dict[str, Any]]:
    """Each JSON object amid fences or prose, and none that is cut off. `fold` lowers the keys."""
    decoder = _DECODERS[fold]
    end = 0
    for _ in range(_MOST_BRACES):
        if (start := text.find("{", end)) < 0:
            return
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            sloppy = _FLAT_OBJECT.match(text, start)
            found, end = (_repaired(sloppy[0], fold), sloppy.end()) if sloppy else (None, start + 1)
        if found:
            yield found


def _unambiguous(fold: bool, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = key.lower() if fold else key
        if fields.setdefault(name, value) is not value and fields[name] != value:
            raise BadReply(f'it gives "{key}" twice')
    return fields


_DECODERS = {
    fold: json.JSONDecoder(object_pairs_hook=partial(_unambiguous, fold), strict=False)
    for fold in (False, True)
}


def _repaired(text: str, fold: bool) -> dict[str, Any] | None:
    """An object with single quotes, bare words or a trailing comma, mended."""
    from json_repair import loads

    # The repair would keep one of two labels and drop the other without a word.
    alternatives = r"label\W?\s*:\s*(['\"])[^'\"]*\1\s*(?:[^\s,}]|,\s*['\"][^'\"]*['\"]\s*[,}])"
    if len(re.findall(r"label\W?\s*:", text)) > 1 or re.search(alternatives, text):
        raise BadReply("it does not give exactly one label")
    found = loads(text)
    return _unambiguous(fold, list(found.items())) if isinstance(found, dict) else None


def listed_label(value: object, labels: Collection[str]) -> str | None:
    """The label that `value` spells, forgiving only case and outer spaces."""
    if isinstance(value, int) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        return None
    if value in labels:
        return value
    alike = [label for label in labels if label.strip().casefold() == value.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def stated_confidence(value: object) -> tuple[float | None, bool]:
    """A confidence from 0 to 1, or None if unclear; and whether it was given as a percentage."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        return None, False
    if text.endswith("%") or number >= 2:
        return (round(number / 100, 12), True) if 0 <= number <= 100 else (None, False)
    return (number if 0 <= number <= 1 else None), False
