"""A signature and docstring as JSON Schema, and arguments checked against it."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo

from wfkit._errors import InputError, suggestion

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Returns|Raises):?$|:param |:return)", re.M)


class Arguments:
    """What a tool takes."""

    def __init__(self, tool: str, fn: Callable[..., Any], hidden: Collection[str]) -> None:
        self._tool, self._hidden = tool, hidden
        self._doc = inspect.getdoc(fn) or ""
        self.summary = _SECTION.split(self._doc)[0].strip()
        parameters = inspect.signature(fn).parameters.values()
        self._named = {
            f"field_{number}": p  # Any name is then safe from those that pydantic keeps.
            for number, p in enumerate(parameters)
            if p.name not in hidden and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        self._open = any(p.kind is p.VAR_KEYWORD for p in parameters)
        names = getattr(inspect.unwrap(fn), "__globals__", {})
        fields: dict[str, Any] = {
            field: (
                Annotated[_type(p, names), Field(alias=p.name, **self._described(p.name))],
                ... if p.default is p.empty else p.default,
            )
            for field, p in self._named.items()
        }
        # An amount of NaN is over no limit.
        config = ConfigDict(
            arbitrary_types_allowed=True, coerce_numbers_to_str=True, allow_inf_nan=False
        )
        self._model: type[BaseModel] = create_model(tool, __config__=config, **fields)

    def _described(self, name: str) -> dict[str, Any]:
        """From a docstring in the Google, Sphinx or NumPy style."""
        more = r"(?:\n\1 +.*)*"
        numpy = rf"^( *){name} :.*\n(\1 +.*{more})"
        inline = rf"^( *)(?::param (?:\S+ )?)?{name}(?: \(.*?\))?:\s(.*{more})"
        found = re.search(numpy, self._doc, re.M) or re.search(inline, self._doc, re.M)
        return {"description": " ".join(found[2].split())} if found else {}

    def schema(self) -> dict[str, Any]:
        try:
            schema = self._model.model_json_schema()
        except PydanticUserError as error:
            cause = error.message.partition("\n")[0]
            raise InputError(f"{self._tool} has no JSON Schema: {cause}.") from None
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return schema | {"additionalProperties": self._open}

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the types that the signature names, in its order."""
        known = [p.name for p in self._named.values()]
        extra = {name: given[name] for name in sorted(given) if name not in known}
        for name in extra:
            if name == "world" if name in self._hidden else not self._open:
                raise InputError(
                    f'{self._tool} has no argument "{name}". {suggestion(name, known)}'
                )
        try:
            values = self._model.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{self._tool} got bad arguments: {faults(error)}.") from None
        # Defaults are left to the function, which could not read a pydantic Field.
        return {
            p.name: getattr(values, field)
            for field, p in self._named.items()
            if p.name in given or isinstance(p.default, FieldInfo)
        } | extra


def _type(parameter: inspect.Parameter, names: dict[str, Any]) -> Any:
    """Any, if it is not given or names a type that only a type checker can see."""
    hint = parameter.annotation
    if isinstance(hint, str):
        with suppress(NameError):
            return eval(hint, names)
    return Any if isinstance(hint, str) or hint is parameter.empty else hint


def faults(error: ValidationError) -> str:
    """What was wrong, in words that a model can act on."""
    found = []
    for fault in error.errors()[:5]:
        place = ".".join(map(str, fault["loc"])) or "the value"
        if fault["type"] == "missing":
            found.append(f"{place} is missing")
        else:
            found.append(f"{place} is {fault['input']!r:.60} ({fault['msg']})")
    return "; ".join(found)
