"""Kinds from a YAML file, as pydantic models. docs/recipes/intake.md has the format."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model

from wfkit import InputError
from wfkit._errors import check_format, suggestion
from wfkit._yaml_file import YamlFile, read_yaml
from wfkit.recipes._intake._kinds import Kinds
from wfkit.recipes._intake._rules import folded

_FORMAT = 1
_TYPES: dict[str, Any] = {
    "text": str,
    "number": Annotated[float, Field(allow_inf_nan=False)],
    "integer": int,
    "boolean": bool,
    "date": date,
}
_EXPECTED = {"dict_type": "a mapping", "list_type": "a list, such as [a, b]", "string_type": "text"}


class _KindsPart(BaseModel):
    """A part of the file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _FieldEntry(_KindsPart):
    """One field of a kind."""

    type: Annotated[str, AfterValidator(folded)] = "text"
    choices: list[str] | None = Field(None, min_length=1)
    description: str | None = None
    required: bool | None = None
    copied: bool = False


class _KindEntry(_KindsPart):
    """One kind."""

    description: str | None = None
    fields: dict[Any, Any] = {}
    priority_rules: dict[Any, Any] = {}
    default_priority: str | None = None
    examples: dict[Any, Any] = {}


class _FileEntry(_KindsPart):
    """The whole file."""

    format: int = _FORMAT
    priorities: list[str] | None = None
    kinds: dict[Any, Any] = Field(min_length=1)


_E = TypeVar("_E", bound=_KindsPart)


def read_kinds(path: Path) -> Kinds:
    file = read_yaml(path.expanduser(), "a file of kinds")
    with file.at("format"):
        if isinstance(file.document, dict) and type(file.document.get("format")) is int:
            check_format("The file", file.document["format"], _FORMAT)
    whole = _entry(file, _FileEntry, file.document)
    with file.at("priorities"):
        kinds = Kinds(whole.priorities)
    for name, given in whole.kinds.items():
        model = _model(file, name, given)
        with file.at("kinds", name):
            kinds.add(str(name), model)
    return kinds


def _model(file: YamlFile, name: object, given: object) -> type[BaseModel]:
    place = "kinds", name
    described = {"description": given} if isinstance(given, str | None) else given
    kind = _entry(file, _KindEntry, described, *place)
    definitions, copied = {}, []
    for number, (key, value) in enumerate(kind.fields.items()):
        field = _entry(file, _FieldEntry, _in_full(value), *place, "fields", key)
        with file.at(*place, "fields", key):
            # The name is an alias, since not every text can be a pydantic model's attribute.
            definitions[f"field_{number}"] = _definition(str(key), field)
        if field.copied:
            copied.append(str(key))
    config = ConfigDict(coerce_numbers_to_str=True)
    model: Any = create_model(str(name), __doc__=kind.description, __config__=config, **definitions)
    model.copied, model.examples = copied, kind.examples
    model.priority_rules, model.default_priority = kind.priority_rules, kind.default_priority
    return model  # type: ignore[no-any-return]


def _in_full(field: object) -> object:
    """A field may be given as only its type, or only its choices."""
    if isinstance(field, list):
        return {"choices": field}
    return {"type": field} if isinstance(field, str | None) else field


def _definition(name: str, field: _FieldEntry) -> Any:
    if field.type not in _TYPES:
        hint = suggestion(field.type, _TYPES)
        raise InputError(f'"{name}" has the unknown type "{field.type}". {hint}')
    if field.choices and field.type != "text":
        raise InputError(f'"{name}" has choices, which are text. Leave its type out.')
    if field.copied and (field.choices or field.type in ("boolean", "date")):
        raise InputError(f'"{name}" cannot be copied. Only free text and numbers can.')
    annotation: Any = Literal[tuple(field.choices)] if field.choices else _TYPES[field.type]
    closed = bool(field.choices) or field.type == "boolean"
    if closed if field.required is None else field.required:
        return annotation, Field(alias=name, description=field.description)
    return annotation | None, Field(None, alias=name, description=field.description)


def _entry(file: YamlFile, shape: type[_E], given: object, *place: object) -> _E:
    known = shape.model_fields
    if not isinstance(given, Mapping):
        with file.at(*place):
            raise InputError(f"Expected a mapping with any of: {', '.join(known)}.")
    for key in given:
        if key not in known:
            with file.at(*place, key):
                raise InputError(f'There is no setting "{key}". {suggestion(key, known)}')
    try:
        return shape.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
    key = fault["loc"][0]
    with file.at(*place, key):
        if fault["type"] in ("missing", "too_short"):
            raise InputError(f'"{key}:" is missing or empty.')
        expected = _EXPECTED.get(fault["type"])
        hint = f"Expected {expected}" if expected else fault["msg"]
        raise InputError(f'"{key}:" has {fault["input"]!r:.40}. {hint}.')
