"""The personal data behind placeholders such as [EMAIL], which code gives back to tools."""

import re
from collections import Counter
from threading import Lock
from typing import Any

from wfkit._errors import InputError
from wfkit.agents._guards import masked
from wfkit.engine.store._values import as_text
from wfkit.tickets._mask import mask_with

_PLACEHOLDER = re.compile(r"\[(EMAIL|PHONE|CARD|ID)(_\d+)?\]")
_NOT_IN_FREE_TEXT = ("CARD", "ID")
_CONTEXT, _MOST_CHOICES = 50, 10


class Placeholders:
    """What the placeholders of one conversation stand for. Pass it to `Agent.run` in each turn.

    entries: a dict in which to keep the personal data, such as one in the state. It is added to.
    numbered: whether a model reads [EMAIL_1] and [EMAIL_2], or [EMAIL] for both.
    """

    def __init__(self, entries: dict[str, Any] | None = None, *, numbered: bool = True) -> None:
        self.entries: dict[str, dict[str, Any]] = {} if entries is None else entries
        """Each placeholder's `value`, or None if that is unknown, and its `context` at first."""
        self.numbered = numbered
        self._names = {entry["value"]: name for name, entry in self.entries.items()}
        self._counts: Counter[str] = Counter()
        self._lock = Lock()

    def mask(self, value: Any) -> Any:
        """Text or JSON values with placeholders for their personal data, which is kept here.

        A placeholder that it holds already was made elsewhere, and is never restored.
        """
        with self._lock:
            for found in _PLACEHOLDER.finditer(as_text(value)):
                self.entries.setdefault(found[0], {"value": None})
        return self._mask_again(value)

    def _mask_again(self, value: Any) -> Any:
        """For a value whose placeholders were made here."""
        with self._lock:
            numbered = masked(value, lambda text: mask_with(text, self._name_of))
            text = as_text(numbered)
            for found in _PLACEHOLDER.finditer(text):
                around = text[max(0, found.start() - _CONTEXT) : found.end() + _CONTEXT]
                self.entries.get(found[0], {}).setdefault("context", around)
        return numbered if self.numbered else masked(value)

    def _name_of(self, kind: str, value: str) -> str:
        while value not in self._names:
            self._counts[kind] += 1
            if (name := f"[{kind}_{self._counts[kind]}]") not in self.entries:
                self.entries[name], self._names[value] = {"value": value}, name
        return self._names[value]

    def _restored(self, argument: Any, within_text: bool) -> Any:
        """A tool's argument with the real values. InputError tells the model of an unclear one."""
        if isinstance(argument, dict):
            return {key: self._restored(item, within_text) for key, item in argument.items()}
        if isinstance(argument, list):
            return [self._restored(item, within_text) for item in argument]
        if not isinstance(argument, str):
            return argument
        if whole := _PLACEHOLDER.fullmatch(argument.strip()):
            return self._value_of(whole) or self._unresolved(whole)

        def in_text(found: re.Match[str]) -> str:
            if (value := self._value_of(found)) is None:
                return found[0]
            if within_text and found[1] not in _NOT_IN_FREE_TEXT:
                return value
            return f"[{found[1]}]"  # Its number would mean another value in a later conversation.

        return _PLACEHOLDER.sub(in_text, argument)

    def _of_kind(self, kind: str) -> dict[str, dict[str, Any]]:
        with self._lock:
            return {name: e for name, e in self.entries.items() if name.startswith(f"[{kind}")}

    def _value_of(self, found: re.Match[str]) -> str | None:
        """Without a number, it has a value only if nothing else of its kind has been seen."""
        fitting = [self.entries.get(found[0], {})] if found[2] else self._of_kind(found[1]).values()
        values = [entry.get("value") for entry in fitting]
        return values[0] if len(values) == 1 else None

    def _unresolved(self, found: re.Match[str]) -> str:
        """Refuse it, unless it is plain text of a conversation in which nothing was masked."""
        choices = [
            f'{name}, as in "{entry["context"]}"'
            for name, entry in self._of_kind(found[1]).items()
            if entry["value"]
        ]
        if choices:
            listed = "\n".join(choices[-_MOST_CHOICES:])
            raise InputError(
                f"It is unclear what {found[0]} stands for. Call again with one of these, or ask "
                f"the user:\n{listed}"
            )
        if self.numbered:
            raise InputError(f"The value of {found[0]} is not known. Ask the user for it.")
        return found.string
