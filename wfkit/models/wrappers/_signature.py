"""A tool as a function's signature, which takes far fewer tokens than its JSON Schema."""

import json
from collections.abc import Mapping
from typing import Any

_Schema = Mapping[str, Any]


def signature(tool: _Schema) -> str:
    """Such as `find(words: string, most?: integer): Search the catalogue.`"""
    parameters = tool["parameters"]
    arguments = _fields(parameters, parameters.get("$defs", {}))
    return f"{tool['name']}({arguments}): {tool.get('description', '')}".removesuffix(": ")


def field_lines(schema: _Schema) -> str:
    """An object's fields as a list, such as `- most (integer): How many to find.`"""
    definitions = schema.get("$defs", {})
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    return "\n".join(
        f"- {name} ({_type(part, definitions)}): {part.get('description', '')}".removesuffix(": ")
        for name, part in schema["properties"].items()
    )


def _fields(schema: _Schema, definitions: _Schema) -> str:
    fields = []
    for name, part in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        field = f"{name}{mark}: {_type(part, definitions)}"
        if isinstance(part, Mapping) and part.get("description"):
            field += f" ({part['description']})"
        fields.append(field)
    return ", ".join(fields)


def _type(schema: object, definitions: _Schema) -> str:
    if not isinstance(schema, Mapping):
        return "any"
    if "$ref" in schema:
        # Within itself, a type that holds itself is only named.
        name = schema["$ref"].rpartition("/")[2]
        others = {key: part for key, part in definitions.items() if key != name}
        return _type(definitions[name], others) if name in definitions else str(name)
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(_type(choice, definitions) for choice in choices)
    if "properties" in schema:
        return f"{{{_fields(schema, definitions)}}}"
    if "items" in schema:
        return f"[{_type(schema['items'], definitions)}]"
    kind = schema.get("format") or schema.get("type", "any")
    return " | ".join(kind) if isinstance(kind, list) else str(kind)
