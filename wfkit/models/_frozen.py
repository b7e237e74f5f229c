"""Frozen dataclasses that every model call makes."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields, make_dataclass
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


def quickly(frozen: Callable[_P, _T]) -> Callable[_P, _T]:
    """The same call as that of the class, which has slots, in a quarter of the time.

    A frozen class sets each field through `object.__setattr__`. This fills in a twin that is not
    frozen, and then changes its class.
    """
    kind: Any = frozen

    def freeze(self: object) -> None:
        self.__class__ = kind

    own = [(field.name, field.type, copy(field)) for field in fields(kind)]
    hook = {"__post_init__": freeze}
    return make_dataclass(kind.__name__, own, namespace=hook, repr=False, eq=False, slots=True)
