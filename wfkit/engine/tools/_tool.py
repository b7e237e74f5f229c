"""`@wk.tool`: a function with a schema, limits, and a statement of what it does to the world."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cached_property, update_wrapper
from itertools import count
from types import MethodType
from typing import TYPE_CHECKING, Any, overload

from wfkit._errors import InputError, check_number
from wfkit.engine.store._names import stored_name
from wfkit.engine.tools._caller import CALLER, may_serve_an_evaluation

if TYPE_CHECKING:
    from wfkit.engine.tools._schema import Arguments

_Fn = Callable[..., Any]
_Errors = type[Exception] | tuple[type[Exception], ...]
_serials = count(1)


class Tool:
    """A function that nodes run with `ctx.call`. It has `.name`, `.description` and `.schema`."""

    def __init__(
        self,
        fn: _Fn,
        *,
        effects: bool | None = None,
        risky: bool = False,
        undo: _Fn | None = None,
        idempotent: bool = False,
        stand_in: Any = None,
        timeout: float | None = 30,
        retries: int = 2,
        transient: _Errors = (),
        name: str | None = None,
        description: str | None = None,
        schema: dict[str, Any] | None = None,
    ) -> None:
        update_wrapper(self, fn, updated=())
        self.name: str = name or getattr(fn, "__name__", type(fn).__name__)
        self.effects = bool(risky or undo) if effects is None else effects
        self.risky, self.idempotent = risky, idempotent
        if timeout is not None:
            check_number("timeout", timeout)
        check_number("retries", retries, whole=True, zero=True)
        if undo is not None and not (callable(undo) and self.effects):
            raise InputError(f"undo is a function of the result, for a tool with effects: {self}.")
        self._fn, self._home = fn, stored_name(fn)
        self._undo: _Fn | None = undo._fn if isinstance(undo, Tool) else undo
        self._stand_in, self._timeout, self._transient = stand_in, timeout, transient
        self._retries = retries if idempotent or not self.effects else 0
        self._description, self._schema = description, schema
        self._supplied = supplied_to(fn)
        if self._undo and "world" in self._supplied - supplied_to(self._undo):
            raise InputError(f"{self.name} takes world, so its undo needs (result, *, world) too.")
        if self._undo:
            _check_undo(self.name, self._undo)
        # Tools from one factory share a name. One made by a node is new in every run.
        self._serial = 0 if CALLER.get() else next(_serials)

    def __get__(self, instance: object, owner: type) -> Tool:
        """As a method it is bound to its object, and so is an undo that is a method too."""
        if instance is None or not _is_method(self._fn):
            return self
        bound = copy(self)
        bound._arguments = self._arguments
        bound._fn = MethodType(self._fn, instance)
        if self._undo and _is_method(self._undo):
            bound._undo = MethodType(self._undo, instance)
        # No import path leads to the object.
        bound._home, bound._serial = "", hash((self._serial, id(instance)))
        return bound

    @cached_property
    def _arguments(self) -> Arguments:
        from wfkit.engine.tools._schema import Arguments

        hidden = self._supplied | {"self"} if _is_method(self._fn) else self._supplied
        return Arguments(self.name, self._fn, hidden)

    @property
    def description(self) -> str:
        """The docstring, up to its list of arguments."""
        return self._description or self._arguments.summary

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        return self._schema or self._arguments.schema()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The plain function. In a run, a side effect cannot get round its approval this way."""
        caller = CALLER.get()
        if caller and (
            (self.effects and not caller.may_act) or (self.risky and not caller.may_risk)
        ):
            caller.trace.add("bypass", {"tool": self.name})
            raise InputError(
                f"{self.name} was called directly, which would skip its approval, journal and "
                f"stand-in. In a node, write ctx.call({self.name}, ...)."
            )
        if caller is None and self.effects and may_serve_an_evaluation():
            raise InputError(
                f"{self.name} was called directly on a worker thread while an evaluation runs, "
                f"which must cause no side effect. In a node, write ctx.call({self.name}, ...)."
            )
        return self._fn(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


def _is_method(fn: _Fn) -> bool:
    """Whether it is a function whose first parameter is `self`."""
    return inspect.isfunction(fn) and next(iter(inspect.signature(fn).parameters), "") == "self"


def _check_undo(tool: str, undo: _Fn) -> None:
    """Now, and not when a run has failed and needs it."""
    try:
        with suppress(ValueError):  # Some built-ins have no signature.
            given = [None, None] if _is_method(undo) else [None]
            inspect.signature(undo).bind(*given, **dict.fromkeys(supplied_to(undo)))
    except TypeError:
        raise InputError(f"The undo of {tool} must take one argument: the tool's result.") from None


def supplied_to(fn: _Fn) -> frozenset[str]:
    """The parameters that the engine fills in."""
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # Some built-ins have no signature.
        return frozenset()
    return frozenset(
        p.name
        for p in parameters
        if p.name == "idempotency_key" or (p.name == "world" and p.kind is p.KEYWORD_ONLY)
    )


@overload
def tool(fn: _Fn, /) -> Tool: ...
@overload
def tool(
    *,
    effects: bool | None = ...,
    risky: bool = ...,
    undo: _Fn | None = ...,
    idempotent: bool = ...,
    stand_in: Any = ...,
    timeout: float | None = ...,
    retries: int = ...,
    transient: _Errors = ...,
    name: str | None = ...,
    description: str | None = ...,
    schema: dict[str, Any] | None = ...,
) -> Callable[[_Fn], Tool]: ...
def tool(fn: _Fn | None = None, /, **options: Any) -> Tool | Callable[[_Fn], Tool]:
    """Declare a function, sync or async, as a tool.

    effects: it changes the world. `risky` and `undo` imply this.
    risky: a person must approve each call.
    undo: a function of the result that reverses it, if the run fails.
    idempotent: repeating it under the same `idempotency_key` is harmless.
    stand_in: its result in an evaluation, or a function of the arguments that gives one.
    timeout: seconds for one attempt, 30 by default. With None it runs on the caller's thread.
    retries: after transient errors, 2 by default. A side effect has none unless it is idempotent.
    transient: error types to retry besides TimeoutError and ConnectionError.
    name, description, schema: in place of those from the signature and the docstring.

    A parameter `idempotency_key`, and a keyword-only one named `world`, are filled in by the run.
    """
    return (lambda fn: Tool(fn, **options)) if fn is None else Tool(fn, **options)
