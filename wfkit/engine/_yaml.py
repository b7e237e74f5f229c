"""A workflow from a YAML file that names importable functions.

docs/guides/workflows.md gives the format.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, check_format, suggestion
from wfkit._yaml_file import read_yaml
from wfkit.engine._graph import END, Graph
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._signals import explained
from wfkit.models._imports import module_in

_FORMAT = 1
_NAMES = (str, list)
_SETTINGS: dict[str, tuple[type, ...]] = {
    "format": (int,),
    "name": (str,),
    "params": (dict,),
    "max_steps": (int,),
    "deadline": (int, float),
    "routes": (dict,),
    "world": (str,),
    "sandbox": (str,),
    "hooks": (list,),
    "notify": (str,),
    "nodes": (dict,),
}
_NODE_SETTINGS: dict[str, tuple[type, ...]] = {
    "run": (str,),
    "to": _NAMES,
    "after": _NAMES,
    "writes": _NAMES,
    "optional": (bool,),
    "on_error": (str,),
    "retries": (int,),
    "timeout": (int, float),
}
_BLAMED = {"comes after": "after", "exits to": "to", "falls back to": "on_error"}
_MISTYPED = re.compile(r'unknown node "(?:[^"]*[,，][^"]*|[Ee]nd)"')
_LIST_HINT = " Write several as [a, b], and the end as END."
_WORDS = {int: "a whole number", float: "a fraction", str: "text", list: "a list",
          dict: "a mapping", bool: "true or false"}  # fmt: skip


def load_workflow(path: str | os.PathLike[str]) -> Workflow:
    """The workflow in a YAML file. It imports the modules that the file names, so trust it."""
    return _Reader(Path(path).expanduser()).workflow()


class _Reader:
    """Builds a workflow from a YAML file, and names the line of any fault."""

    def __init__(self, file: Path) -> None:
        self._file = file
        read = read_yaml(file, "a workflow")
        self._document, self._at = read.document, read.at

    def _section(
        self, found: object, known: Mapping[str, tuple[type, ...]], needed: str, *keys: str
    ) -> dict[str, Any]:
        given = {k: v for k, v in found.items() if v is not None} if isinstance(found, dict) else {}
        for key, value in given.items():
            with self._at(*keys, key):
                if key not in known:
                    raise InputError(f'There is no setting "{key}". {suggestion(key, known)}')
                if type(value) not in known[key]:
                    raise InputError(
                        f"{key} must be {' or '.join(map(_WORDS.__getitem__, known[key]))}."
                    )
        with self._at(*keys):
            if not given.get(needed):
                raise InputError(f'"{needed}:" is missing or empty.')
        return given

    def workflow(self) -> Workflow:
        with self._at("format"):
            version = self._document.get("format") if isinstance(self._document, dict) else None
            if type(version) is int:
                check_format("The file", version, _FORMAT)
        settings = self._section(self._document, _SETTINGS, "nodes")
        flow = Workflow(self._file.stem)
        for key, value in settings.items():
            with self._at(key):
                if key not in ("format", "nodes"):
                    setattr(flow, key, self._setting(key, value))
                    flow._check_settings()
        for name, node in settings["nodes"].items():
            self._declare(flow, name, node)
        for name, problem in Graph(flow._nodes).problems():
            # An unknown name is best shown where it is written.
            key = next((key for words, key in _BLAMED.items() if words in problem), "")
            with self._at("nodes", name, key):
                raise InputError(problem + _LIST_HINT if _MISTYPED.search(problem) else problem)
        return flow

    def _setting(self, key: str, value: Any) -> Any:
        if key == "routes":
            # A label such as 404 is text in a table of tickets.
            if all(type(name) in (str, int) for pair in value.items() for name in pair):
                return {str(label): str(route) for label, route in value.items()}
            raise InputError("Under routes, each line has a label and its route, both as text.")
        if key == "hooks":
            return [self._function(str(path)) for path in value]
        if key == "sandbox" or (key == "notify" and "://" not in value):
            return self._function(value)
        return self._imported(value) if key == "world" else value

    def _declare(self, flow: Workflow, name: object, node: object) -> None:
        with self._at("nodes", name):
            if not isinstance(name, str) or name == "END":
                raise InputError(f"A node cannot be named {name}. Its name is text other than END.")
        short = {"run": node} if isinstance(node, str) else node
        options = self._section(short, _NODE_SETTINGS, "run", "nodes", name)
        with self._at("nodes", name, "run"):
            fn = self._function(options.pop("run"))
        for key in options.keys() & {"to", "on_error"}:
            value = options[key]
            ends = [
                END if x == "END" else x for x in ([value] if isinstance(value, str) else value)
            ]
            options[key] = ends if key == "to" else ends[0]
        with self._at("nodes", name):
            flow.node(name=name, **options)(fn)

    def _function(self, path: str) -> Any:
        if not callable(found := self._imported(path)):
            raise InputError(f'"{path}" is no function.')
        return found

    def _imported(self, path: str) -> Any:
        module_name, _, name = path.rpartition(":")
        if not module_name:
            raise InputError(f'Write MODULE:NAME, such as "steps:classify", not "{path}".')
        try:
            module = module_in(self._file.parent, module_name)
        except Exception as error:
            raise InputError(f'Cannot import "{module_name}". {explained(error)}') from error
        beside = self._file.parent / f"{module_name.removesuffix('.py')}.py"
        if (
            beside.exists()
            and beside.resolve() != Path(vars(module).get("__file__") or "").resolve()
        ):
            raise InputError(
                f'Another module named "{module.__name__}" is already loaded. Rename {beside}.'
            )
        if not hasattr(module, name):
            public = [key for key in vars(module) if not key.startswith("_")]
            raise InputError(f'{module_name} has no "{name}". {suggestion(name, public)}')
        return getattr(module, name)
