"""Run the named notebooks, each in an empty folder, and save their outputs in them."""

import sys
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path: str) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
    with TemporaryDirectory() as folder:
        client.execute(cwd=folder)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # With no kernel, JupyterLab would show an error here and not the widget's picture.
            output.get("data", {}).pop(LIVE_WIDGET, None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        refresh(path)
        print(f"Refreshed {path}")
