"""Whether a JSON Schema is within the limits of OpenAI's strict mode, which refuses all others."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_MOST_DEPTH, _MOST_PROPERTIES, _MOST_CHARS = 10, 5000, 120_000
_MOST_ENUM_VALUES, _LARGE_ENUM, _MOST_CHARS_IN_A_LARGE_ENUM = 1000, 250, 15_000
_UNSUPPORTED = {"allOf", "oneOf", "not", "if", "patternProperties", "uniqueItems", "prefixItems"}
_NEEDS_AN_ESCAPE = re.compile(r'["\\\x00-\x1f]')


def fits_strict_mode(schema: Mapping[str, Any]) -> bool:
    properties = enum_values = chars = 0
    for part, depth in _parts(schema, 0):
        names, values = [*part.get("properties", ())], part.get("enum", ())
        texts = [v for v in (*names, *values, part.get("const")) if isinstance(v, str)]
        size = sum(map(len, [*texts, *part.get("$defs", ())]))
        if (
            depth > _MOST_DEPTH
            or _is_open(part)
            or part.keys() & _UNSUPPORTED
            or ("$ref" in part and len(part) > 1)
            or (len(values) > _LARGE_ENUM and size > _MOST_CHARS_IN_A_LARGE_ENUM)
            or any(map(_NEEDS_AN_ESCAPE.search, texts))
        ):
            return False
        properties += len(names)
        enum_values += len(values)
        chars += size
    return (
        properties <= _MOST_PROPERTIES and enum_values <= _MOST_ENUM_VALUES and chars <= _MOST_CHARS
    )


def has_optional_fields(schema: Mapping[str, Any]) -> bool:
    return any(_optional(part) for part, _ in _parts(schema, 0))


def _optional(part: Mapping[str, Any]) -> set[str]:
    return set(part.get("properties", ())).difference(part.get("required", ()))


def _is_open(part: Mapping[str, Any]) -> bool:
    """Each object must require all its fields, and allow no others."""
    allows_more = part.get("additionalProperties", True)
    return part.get("type") == "object" and bool(_optional(part) or allows_more)


def _parts(part: object, depth: int) -> Iterator[tuple[Mapping[str, Any], int]]:
    """The schema and each one inside it, with the number of objects around it."""
    if isinstance(part, Mapping):
        yield part, depth
        for inner in part.get("properties", {}).values():
            yield from _parts(inner, depth + 1)
        for inner in (part.get("items"), *part.get("anyOf", ()), *part.get("$defs", {}).values()):
            yield from _parts(inner, depth)
