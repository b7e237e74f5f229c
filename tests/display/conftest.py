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


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 1200})
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    yield page
    page.close()


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The address and token of one JupyterLab, which serves every test's `tmp_path`."""
    pytest.importorskip("jupyterlab", reason="run make test-browser")
    home, root = tmp_path_factory.mktemp("lab"), tmp_path_factory.getbasetemp()
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    env |= {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    env["WFKIT_CACHE_DIR"] = str(home / "cache")
    # With this, `page.emulate_media(color_scheme="dark")` gives JupyterLab's dark theme.
    settings = home / "lab" / "user-settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    flags += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *flags]
    with subprocess.Popen(command, cwd=root, env=env) as server:
        try:
            while not (home / f"jpserver-{server.pid}-open.html").exists():
                assert server.poll() is None
                time.sleep(0.1)
            yield json.loads((home / f"jpserver-{server.pid}.json").read_text())
        finally:
            server.terminate()


@pytest.fixture
def run_in_lab(lab, page, tmp_path):
    """Runs a cell on `page`, in a kernel and a workspace of this test's own, in `tmp_path`."""

    def run(code):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb")
        place = f"workspaces/{tmp_path.name}/tree/{tmp_path.name}/n.ipynb"
        page.goto(f"{lab['url']}lab/{place}?token={lab['token']}")
        page.locator("#jp-main-statusbar", has_text="| Idle").wait_for(timeout=60_000)
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")

    return run
