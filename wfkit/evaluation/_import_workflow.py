"""Finding a workflow by its import path."""

import inspect
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, WfkitError, suggestion
from wfkit.engine._workflow import Workflow

_RECIPES = "wfkit.recipes"


def import_workflow(path: str, folder: Path, offered: Mapping[str, Any]) -> Workflow:
    """The workflow at `MODULE:NAME`, or the recipe of that name. Modules in `folder` are found.

    A function that builds a workflow is called with those of `offered` that it has arguments for.
    """
    module_name, _, name = path.rpartition(":")
    module_name = module_name or _RECIPES
    if module_name.endswith(".py"):
        folder, module_name = (folder / module_name).parent, Path(module_name).stem
    if module_name != _RECIPES and str(folder.absolute()) not in sys.path:
        sys.path.insert(0, str(folder.absolute()))
    try:
        module = import_module(module_name)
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
        hint = suggestion(name, names or getattr(module, "__all__", ()))
        raise InputError(f'{module_name} has no workflow "{name}". {hint} Give MODULE:NAME.')
    return found
