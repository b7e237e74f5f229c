"""Importing a user's own module."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def module_in(folder: Path, name: str) -> Any:
    """The module of this name or .py file. Those in `folder` are found."""
    if name.endswith(".py"):
        folder, name = (folder / name).parent, Path(name).stem
    if name.partition(".")[0] != "wfkit" and str(folder.absolute()) not in sys.path:
        sys.path.insert(0, str(folder.absolute()))
    return import_module(name)
