"""Guards in plain code, which no text can talk round."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from typing import Any

from wfkit._errors import InputError
from wfkit.engine.llm._repair import Rule
from wfkit.engine.store._values import as_text, readable
from wfkit.engine.tools._tool import Tool
from wfkit.tickets._mask import mask

_Pattern = str | re.Pattern[str]


def blocked(*phrases: _Pattern) -> Rule:
    """A rule that fails a value which holds one of these phrases or compiled patterns.

    A phrase matches whole words, whatever their case, width, spacing or invisible characters.
    """
    patterns = [_pattern(phrase) for phrase in phrases]

    def blocked(value: Any) -> str | None:
        for text in map(_visible, _texts(readable(value))):
            for pattern in patterns:
                if found := pattern.search(text):
                    return f'It must not say "{found[0]:.80}".'
        return None

    return blocked


def matches(pattern: _Pattern, wanted: str) -> Rule:
    """A rule that fails a value unless all its text fits a regular expression.

    `wanted` tells the model what that means, such as "end with the ticket's number".
    """
    try:
        form = re.compile(pattern, re.DOTALL) if isinstance(pattern, str) else pattern
    except re.error as error:
        raise InputError(f"{pattern!r:.60} is no regular expression: {error}.") from None
    return lambda value: None if form.fullmatch(as_text(value)) else f"It must {wanted}."


def _pattern(phrase: _Pattern) -> re.Pattern[str]:
    if isinstance(phrase, re.Pattern):
        return phrase
    if not (isinstance(phrase, str) and (words := _visible(phrase).split())):
        raise InputError(f"blocked takes phrases or compiled patterns, not {phrase!r:.60}.")
    # Chinese has no spaces, so only Latin letters and digits can continue a word.
    before = "(?<![a-z0-9])" if words[0][0].isascii() else ""
    after = "(?![a-z0-9])" if words[-1][-1].isascii() else ""
    return re.compile(before + r"\s+".join(map(re.escape, words)) + after, re.IGNORECASE)


def _visible(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text)
    return "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield as_text(value)


def masked(value: Any, mask: Callable[[str], str] = mask) -> Any:
    """Part by part, since JSON's escapes could hide where an address begins."""
    value = readable(value)
    if isinstance(value, dict):
        return {mask(key): masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    if isinstance(value, str | int) and (hidden := mask(str(value))) != str(value):
        return hidden
    return value


class _Pins:
    """A tool's arguments, of which some have one permitted value."""

    def __init__(self, tool: Tool, values: Mapping[str, Any]) -> None:
        self._inner, self._values = tool._arguments, values

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments = self._inner.checked(given)
        for name, value in self._values.items():
            if arguments.get(name) != value:
                raise InputError(f'"{name}" is set by the workflow, and cannot be edited.')
        return arguments


def pinned(tool: Tool, bound: Collection[str], arguments: Mapping[str, Any]) -> Tool:
    """The tool for one call. The user may be who confirms it, and must not edit what is bound."""
    if not (values := {name: arguments[name] for name in bound if name in arguments}):
        return tool
    twin = copy(tool)
    vars(twin)["_arguments"] = _Pins(tool, values)
    return twin
