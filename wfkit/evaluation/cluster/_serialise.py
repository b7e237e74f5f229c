"""Packing workflows, models and results for the wire. None of this is ever written to a file."""

import pickle
import sys
import sysconfig
import traceback
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from threading import Lock, RLock
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from wfkit.evaluation.cluster._split_model import WorkerModel, is_shared, outline
from wfkit.evaluation.storage._trace_store import without_traceback
from wfkit.models._protocol import Model

_LOCKS: dict[type, Any] = {type(Lock()): Lock, type(RLock()): RLock}
_registry = RLock()
"""For cloudpickle's list of the modules that go by value."""


class Unsendable(str):
    """The `repr` of an object that could not leave its worker."""


@cache
def _is_users_own(file: str) -> bool:
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"}.intersection(path.parts) or any(
        path.is_relative_to(Path(folder).resolve())
        for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2])
    )
    return path.suffix == ".py" and not installed


class _WirePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the user's own modules by value, and leaves shared wrappers behind."""

    own_modules: set[ModuleType]

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _LOCKS:  # It guards an object of which the worker gets its own copy.
            return _LOCKS[type(value)], ()
        if isinstance(value, Model) and is_shared(value):
            return WorkerModel, (outline(value),)
        if isinstance(value, ModuleType):
            self._send_whole(value)
        elif isinstance(value, FunctionType | type):
            self._send_whole(sys.modules.get(value.__module__))
        return super().reducer_override(value)

    def _send_whole(self, module: ModuleType | None) -> None:
        """Workers have the installed packages, but not the files beside a notebook or a suite."""
        file = getattr(module, "__file__", None)
        if module and file and _is_users_own(file):
            known = cloudpickle.list_registry_pickle_by_value()
            if module.__name__ in sys.modules and module.__name__ not in known:
                cloudpickle.register_pickle_by_value(module)
                self.own_modules.add(module)


def packed(value: object) -> bytes:
    packer = _WirePickler(content := BytesIO())
    packer.own_modules = set()
    with _registry:
        try:
            packer.dump(value)
        finally:
            for module in packer.own_modules:
                cloudpickle.unregister_pickle_by_value(module)
    return content.getvalue()


def unpacked(content: bytes) -> Any:
    return pickle.loads(content)


def sendable(value: object) -> object:
    """The value if it can travel, and else something that reads the same."""
    if isinstance(value, BaseException):
        return sendable_error(value)
    try:
        unpacked(packed(value))
    except Exception:
        return Unsendable(repr(value))
    return value


def sendable_error(error: BaseException) -> BaseException:
    """Without its causes, which may quote an API key, and with its traceback as a note."""
    if error.__traceback__ and type(error).__module__ != "wfkit._errors":
        error.add_note("".join(["On a worker:\n", *traceback.format_tb(error.__traceback__, -5)]))
    without_traceback(error)
    with suppress(Exception):
        if str(unpacked(packed(error))) == str(error):
            return error
    namesake: type[Exception] = type(type(error).__name__, (Exception,), {})
    return namesake(str(error))
