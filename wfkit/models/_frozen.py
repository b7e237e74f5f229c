"""Frozen dataclasses that every model call makes."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any, ParamSpec, TypeVar, cast

_P = ParamSpec("_P")
_T = TypeVar("_T")


def quickly(frozen: Callable[_P, _T]) -> Callable[_P, _T]:
    """A function that makes what the class does, several times as fast. The class has slots.

    A frozen class sets each field through `object.__setattr__`. This fills in a twin that is not
    frozen, and then changes its class. Like `dataclass`, it compiles a function for the fields.
    """
    kind: Any = frozen
    names = [field.name for field in fields(kind)]
    scope: dict[str, Any] = {"Frozen": kind, "Twin": type("Twin", (), {"__slots__": names})}
    filling = "".join(f"made.{name} = {name}; " for name in names)
    body = f"made = Twin(); {filling}made.__class__ = Frozen; return made"
    exec(f"def make({', '.join(names)}): {body}", scope)
    defaults = [field.default for field in fields(kind)]
    scope["make"].__defaults__ = tuple(x for x in defaults if x is not MISSING)
    return cast(Callable[_P, _T], scope["make"])
