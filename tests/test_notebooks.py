"""The example notebooks, run in a real kernel and as they are committed."""

import os
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PUBLIC_SET = r'load_tickets\("(banking77|cfpb)'
each_notebook = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all the notebooks, since importing the libraries takes longer than most of them."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    env["WFKIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(env=env)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.fixture
def execute(kernel, tmp_path):
    """Runs a notebook in `tmp_path` with no names left from another, and gives its outputs."""

    def execute(notebook):
        start = f"import os; os.chdir({str(tmp_path)!r})\n%reset -f"
        notebook.cells.insert(0, nbformat.v4.new_code_cell(start))
        client = NotebookClient(notebook, km=kernel, timeout=300)
        try:
            return outputs_of(client.execute())
        finally:
            client.kc.stop_channels()

    return execute


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def check_pictures_and_nothing_red(outputs):
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", {}))
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]


@each_notebook
def test_a_notebook_runs_and_shows_pictures(path, execute, request):
    notebook = nbformat.read(path, as_version=4)
    if any(re.search(PUBLIC_SET, c.source) for c in notebook.cells if c.cell_type == "code"):
        request.getfixturevalue("data_dir")  # It would else download the data set.
    check_pictures_and_nothing_red(execute(notebook))


@each_notebook
def test_a_notebook_is_committed_with_its_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    check_pictures_and_nothing_red(outputs_of(notebook))
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "widget-view" not in path.read_text("utf-8")  # It shows an error until the cell is run.


def test_your_own_tickets_take_one_changed_path(execute, data_dir, tmp_path):
    """An export with other columns, mostly blank texts, and too few tickets to certify."""
    complaints = pd.read_csv(data_dir / "cfpb" / "complaints_sample.csv", dtype=str)
    complaints.sample(500, random_state=0).to_csv(tmp_path / "export.csv", index=False)
    notebook = nbformat.read(ROOT / "notebooks" / "02-your-own-tickets.ipynb", as_version=4)
    [cell] = [cell for cell in notebook.cells if '"bundled"' in cell.source]
    cell.source = cell.source.replace('"bundled"', '"export.csv"')
    outputs = execute(notebook)
    check_pictures_and_nothing_red(outputs)
    shown = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert 'the text is "Consumer complaint narrative", the label is "Product"' in shown
    assert re.search(r"^threshold +accuracy +auto .*\n0\.00 +\d+\.\d% +100\.0%", shown, re.M)
