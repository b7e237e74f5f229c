"""The sliders in a real browser. `make test-browser` installs what they need, except Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
pytestmark = pytest.mark.browser
expect = playwright.expect
expect.set_options(timeout=60_000)

SWEEP = """
import wfkit as wk
tickets = wk.load_tickets("bundled")[:300]
tickets["text"] = "<img src=x onerror=alert(1)></script>" + tickets["text"]
sweep = wk.sweep(wk.recipes.triage(tickets.label), tickets, llm=wk.MockLLM(tickets))
"""


@pytest.fixture(scope="module")
def sweep():
    names = {}
    exec(SWEEP, names)
    return names["sweep"]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
        browser.close()


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a JupyterLab of this test's own."""
    pytest.importorskip("jupyterlab", reason="run make test-browser")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(SWEEP + "sweep.explore()")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb")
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
            info = json.loads((tmp_path / f"jpserver-{server.pid}.json").read_text())
            yield f"{info['url']}lab/tree/n.ipynb?token={info['token']}"
        finally:
            server.terminate()


def check_sliders(view, sweep):
    for threshold, human, error in ((0.6, 1, 5), (0.9, 1, 5), (0.9, 3, 20), (0, 3, 20)):
        settings = {"threshold": round(100 * threshold), "human_cost": human, "error_cost": error}
        for name, value in settings.items():
            view.locator(f"input[name={name}]").fill(str(value))
        result = sweep.at(threshold=threshold).rescore(human_cost=human, error_cost=error)
        for name in ("auto_rate", "human_rate", "auto_error", "loop_rate", "total_cost"):
            shown = format(result.metrics[name], ".3f" if name == "total_cost" else ".1%")
            expect(view.locator(f"[data-metric={name}]")).to_have_text(shown)
        edges = [view.locator(".graph g.edge text").all_text_contents()]
        edges.append(re.findall(r"\|(\d+)\|", result.draw().mermaid))
        shown, drawn = (sorted(filter(None, map(int, counts))) for counts in edges)
        assert shown == drawn and len(drawn) > 10
        moved = (result.tickets.handled != sweep.at().tickets.handled).sum()
        if moved:
            expect(view.locator(".affected")).to_contain_text(f"{moved} tickets moved")
    expect(view.locator(".tickets td").first).to_contain_text("<img src=x")


def test_the_reports_sliders_show_the_sweeps_figures(page, sweep, tmp_path):
    sweep.save_report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    check_sliders(page, sweep)
    assert not page.locator("img[src=x]").count()


def test_the_sliders_work_in_jupyterlab(page, sweep, lab):
    page.goto(lab)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.press("Control+Enter")
    view = page.frame_locator(".jp-OutputArea iframe")
    expect(view.locator("[data-metric=auto_rate]")).to_contain_text("%")
    check_sliders(view, sweep)
