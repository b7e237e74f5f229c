"""How tickets are read: the options that Python, suites and flags share."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from wfkit._errors import InputError

Messages = Literal["opening", "first", "customer", "all"]


def _as_name(value: object) -> object:
    """A position, or an author's id, may be given as a number."""
    return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def _as_list(value: object) -> object:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


_Name = Annotated[str, BeforeValidator(_as_name)]
_Names = Annotated[list[_Name], BeforeValidator(_as_list)]


class ReadOptions(BaseModel):
    """The arguments of `load_tickets` after the source, which are described there."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    text: _Names | None = None
    label: _Names | None = None
    """The label's column, then those of any fields."""
    id: _Name | None = None
    sheet: str | int | None = None
    mask: bool = False
    header: bool | None = None
    encoding: str | None = None
    unlabelled: bool = False
    thread: _Name | None = None
    author: _Name | None = None
    staff: _Names | None = None
    messages: Messages = "opening"
    strip_quotes: bool = False

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """The options among a function's arguments."""
        given = {name: arguments.get(name) for name in cls.model_fields}
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise InputError(f"{name} cannot be {given[name]!r}. {fault['msg']}.") from None

    @property
    def wanted(self) -> list[str]:
        """The columns that were given by name, which help to find the header."""
        names = [*(self.text or ()), *(self.label or ()), self.id, self.thread]
        return [name for name in names if name and not name.isdecimal()]

    def for_training(self) -> Self:
        """The options for a second file of the same kind, whose labelled tickets are learnt."""
        return self.model_copy(update={"id": None, "sheet": None, "unlabelled": False})
