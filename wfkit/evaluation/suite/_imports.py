"""Finding a workflow, a scorer or a reviewer by its import path."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, WfkitError, suggestion
from wfkit.engine._workflow import Workflow
from wfkit.engine._yaml import load_workflow
from wfkit.models._imports import module_in

_RECIPES = "wfkit.recipes"


def import_workflow(path: str, folder: Path, offered: Mapping[str, Any]) -> Workflow:
    """The workflow at `MODULE:NAME` or in a YAML file, or the recipe of that name.

    Modules and files in `folder` are found. A function that builds a workflow is called with those
    of `offered` that it has arguments for.
    """
    if path.lower().endswith((".yaml", ".yml")):
        return load_workflow(folder / Path(path).expanduser())
    module_name, _, name = path.rpartition(":")
    module_name = module_name or _RECIPES
    try:
        module = module_in(folder, module_name)
        found = getattr(module, name, None)
        if callable(found):
            wanted = inspect.signature(found).parameters
            found = found(**{key: value for key, value in offered.items() if key in wanted})
    except WfkitError:
        raise
    except Exception as error:
        raise InputError(
            f'Cannot load workflow "{path}": {type(error).__name__}: {error}'
        ) from error
    if not isinstance(found, Workflow):
        names = [key for key, value in vars(module).items() if isinstance(value, Workflow)]
        hint = suggestion(name, names or getattr(module, "__all__", []))
        raise InputError(f'{module_name} has no workflow "{name}". {hint} Give MODULE:NAME.')
    return found


def imported(what: str, path: str, folder: Path) -> Any:
    """The function or dict at `MODULE:NAME`, or that of this name among the recipes."""
    module_name, _, name = path.rpartition(":")
    try:
        found = getattr(module_in(folder, module_name or _RECIPES), name)
    except Exception as error:
        raise InputError(f'Cannot load {what} "{path}": {error}. Give MODULE:NAME.') from error
    if not (callable(found) or isinstance(found, Mapping)):
        raise InputError(f'The {what} "{path}" is no function.')
    return found
