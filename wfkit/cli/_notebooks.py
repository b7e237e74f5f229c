"""`wfkit notebooks`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from wfkit._paths import BUNDLED_NOTEBOOKS, writable


def notebooks_command(
    folder: Annotated[Path, Argument(help="Where they go.")] = Path("wfkit-notebooks"),
) -> None:
    """Copy the example notebooks to a folder. One that is there already is kept."""
    for notebook in sorted(BUNDLED_NOTEBOOKS.glob("*.ipynb")):
        target = folder.expanduser() / notebook.name
        if target.exists():
            print(f"Kept {target}")
            continue
        with writable(target, "a notebook") as draft:
            draft.write_bytes(notebook.read_bytes())
        print(f"Wrote {target}")
    print("Open them with jupyter lab. For it and all they need, run in wfkit's clone:")
    print("pip install '.[lab]'")
