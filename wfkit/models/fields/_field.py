"""What a field is, and how users spell one. docs/guides/fields.md shows the spellings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from wfkit._errors import InputError, listing
from wfkit.tickets._duplicates import normalise

FieldValue = str | list[str]
"""One of a field's values, or a list of its tags."""
Fields = Mapping[str, Any] | Iterable["str | TicketField"] | None

_KINDS = ("ordered", "tags")
_RESERVED = ("id", "text", "label", "confidence", "reason", "route", "alternatives", "all_fields")
_BETWEEN_TAGS = re.compile(r"[,;|\n，；、]")


@dataclass(frozen=True)
class TicketField:
    """A column to predict besides the label."""

    name: str
    values: Mapping[str, str]
    """Each value with its description, which may be empty. With none, the column gives them."""
    kind: Literal["choice", "ordered", "tags"] = "choice"

    @classmethod
    def parse(cls, fields: Fields) -> tuple[Self, ...]:
        """The fields in a list of names, or in a mapping from each name to its values.

        The values are a list, a mapping to descriptions, or either of those under the one key
        "ordered" or "tags". None, or the word "tags", leaves them to the tickets' column.
        """
        if isinstance(fields, Mapping):
            parsed = [cls._of(name, spec) for name, spec in fields.items()]
        elif isinstance(fields, Iterable | None):
            items = [fields] if isinstance(fields, str) else () if fields is None else fields
            parsed = [item if isinstance(item, cls) else cls._of(item, None) for item in items]
        else:
            raise InputError(f'fields is like {{"priority": ["P1", "P2"]}}, not {fields!r:.60}.')
        taken = set(_RESERVED)
        for field in parsed:
            for key in (field.name.lower(), f"{field.name.lower()}_confidence"):
                if key in taken:
                    raise InputError(
                        f'The field "{field.name}" needs the name "{key}", which wfkit or another '
                        "field already uses. Name each field once, or rename the column."
                    )
                taken.add(key)
        return tuple(parsed)

    @classmethod
    def _of(cls, name: object, spec: object) -> Self:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"A field has the name of a column, not {name!r:.60}.")
        kind: Any = "choice"
        if isinstance(spec, str) and spec in _KINDS:
            kind, spec = spec, None
        elif isinstance(spec, Mapping) and len(spec) == 1:
            [(key, inner)] = spec.items()
            if key in _KINDS and not isinstance(inner, str):
                kind, spec = key, inner
        if spec is None and kind != "ordered":
            return cls(name, {}, kind)
        if spec is None or (isinstance(spec, set | frozenset) and kind == "ordered"):
            raise InputError(f'The ordered field "{name}" needs a list of its values, in order.')
        return cls(name, _described(name, spec, kind), kind)

    def read(self, answer: object) -> FieldValue | None:
        """A cell or an answer in the field's own spelling, or None if it is blank.

        Tags come from a list, or from a text with commas between them. They are returned sorted.
        What is not one of the values stays as it is written.
        """
        if self.kind != "tags":
            return self._spelt(_text(answer)) or None
        if isinstance(answer, Iterable) and not isinstance(answer, str):
            tags = list(map(_text, answer))
        elif text := _text(answer):
            tags = self._tags_in(text)
        else:
            return None
        return sorted({self._spelt(tag) for tag in tags if tag})

    def _tags_in(self, text: str) -> list[str]:
        if normalise(text) in self._spellings:
            return [text]
        if text.startswith("[") and text.endswith("]"):
            return [part.strip().strip("'\"") for part in text[1:-1].split(",")]
        tags: list[str] = []
        for part in _BETWEEN_TAGS.split(text):
            # Zendesk puts only spaces between tags.
            is_several = normalise(part) not in self._spellings and any(
                normalise(word) in self._spellings for word in part.split()
            )
            tags += part.split() if is_several else [part.strip()]
        return tags

    def _spelt(self, text: str) -> str:
        return text if text in self.values else self._spellings.get(normalise(text), text)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {normalise(value): value for value in self.values}


def _described(name: str, spec: object, kind: str) -> dict[str, str]:
    if isinstance(spec, Mapping):
        if odd := [key for key, text in spec.items() if not isinstance(text, str | None)]:
            raise InputError(
                f'The field "{name}" has the key {listing(odd[:1])}. Give it a list of values, '
                '{"ordered": [...]}, {"tags": [...]}, or a description for each value.'
            )
        values = {_text(value): text or "" for value, text in spec.items()}
    elif isinstance(spec, Iterable) and not isinstance(spec, str):
        texts = list(map(_text, spec))
        # The order of a set or a column is chance, and would change the prompt and its cache key.
        has_order = isinstance(spec, list | tuple) or kind == "ordered"
        values = dict.fromkeys(texts if has_order else sorted(texts), "")
    else:
        raise InputError(f'The field "{name}" takes a list of values, not {spec!r:.60}.')
    values.pop("", None)
    if not values:
        raise InputError(f'The field "{name}" needs at least one value.')
    return values


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    # Imported here, so that running a workflow does not load pandas.
    from wfkit.tickets._columns import cell_text

    return cell_text(value)
