"""A case's script: what a flawless model would say in each role.

docs/recipes/README.md gives the form.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from wfkit.models.wrappers._json_actions import INPUTS, PROBLEM

_BLANK = re.compile(r"\{\{(.+?)(?: ~ (.+?))?\}\}(?!\})")


class Unseen(LookupError):
    """The script quotes something that the conversation does not hold."""


def task_of(messages: Sequence[Mapping[str, Any]]) -> tuple[int, str]:
    """The latest thing that the user said, with its position."""
    for position in reversed(range(len(messages))):
        text = str(messages[position].get("content") or "")
        if messages[position].get("role") == "user" and not text.startswith(PROBLEM):
            return position, text
    return -1, ""


def part_for(script: Mapping[str, Any], role: str, task: str) -> Any:
    """The entry "ROLE: WORDS" whose words end latest in the task, or else the entry "ROLE"."""
    asked, found = task.partition(INPUTS)[0], []
    for key, part in script.items():
        name, _, words = key.partition(": ")
        if name == role and words in asked:
            found.append((asked.rfind(words) + len(words) if words else -1, len(words), part))
    return max(found, key=lambda item: item[:2])[2] if found else None


def seen_in(messages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The task, its inputs, and each tool's latest result."""
    task = task_of(messages)[1]
    seen = {"task": task, "inputs": _parsed(task.rpartition(INPUTS)[2])}
    names: dict[str, str] = {}
    for message in messages:
        names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or ()}
        if message.get("role") == "tool" and not message["content"].startswith(PROBLEM):
            seen[names.get(message["tool_call_id"], "")] = _parsed(message["content"])
    return seen


def filled(value: Any, seen: Mapping[str, Any]) -> Any:
    """The value with each {{name.path}} and {{name.path ~ pattern}} taken from what was seen."""
    if isinstance(value, Mapping):
        return {key: filled(item, seen) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, seen) for item in value]
    if not isinstance(value, str):
        return value
    if (whole := _BLANK.match(value)) and whole.end() == len(value):
        return _quoted(whole, seen)
    return _BLANK.sub(lambda blank: as_text(_quoted(blank, seen)), value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _quoted(blank: re.Match[str], seen: Mapping[str, Any]) -> Any:
    value: Any = seen
    try:
        for step in blank[1].strip().split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        raise Unseen(blank[1]) from None
    if blank[2] is None:
        return value
    if (found := re.search(blank[2], as_text(value))) is None:
        raise Unseen(blank[1])
    return found[found.lastindex or 0]


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text
