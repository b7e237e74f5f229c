"""A real browser and JupyterLab. `make test-browser` installs what they need, except Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import pytest


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
        browser.close()


@pytest.fixture
def run_in_lab(page, tmp_path):
    """Runs a cell on `page`, in a JupyterLab of this test's own that works in `tmp_path`."""
    pytest.importorskip("jupyterlab", reason="run make test-browser")

    def run(code):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb")
        info = json.loads((tmp_path / f"jpserver-{server.pid}.json").read_text())
        page.goto(f"{info['url']}lab/tree/n.ipynb?token={info['token']}")
        page.locator("#jp-main-statusbar", has_text="| Idle").wait_for(timeout=60_000)
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")

    homes = {f"JUPYTER_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "DATA", "RUNTIME")}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    flags += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *flags]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | homes) as server:
        try:
            while not (tmp_path / f"jpserver-{server.pid}-open.html").exists():
                assert server.poll() is None
                time.sleep(0.1)
            yield run
        finally:
            server.terminate()
