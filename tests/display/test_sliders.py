"""The sliders in a real browser. `make test-browser` installs what they need, except Chromium."""

import re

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


def test_the_sliders_follow_costs_by_label_on_the_labelled_tickets(page, sweep):
    labels = dict.fromkeys(sweep.at().tickets.id[::2], "")
    sweep = sweep.rescore(labels=labels, error_cost={"refund": 50, "*": 2})
    page.set_content(sweep.explore()._repr_html_())
    view = page.frame_locator("iframe")
    view.locator("input[name=error_cost]").fill("3")
    metrics = sweep.rescore(error_cost={"refund": 150, "*": 6}).at().metrics
    expect(view.locator("[data-metric=total_cost]")).to_have_text(f"{metrics['total_cost']:.3f}")
    expect(view.locator("[data-metric=auto_error]")).to_have_text(f"{metrics['auto_error']:.1%}")


def test_the_sliders_show_no_error_without_labels(page, sweep):
    sweep = sweep.rescore(labels=dict.fromkeys(sweep.at().tickets.id, ""))
    page.set_content(sweep.explore()._repr_html_())
    view, cost = page.frame_locator("iframe"), sweep.at().metrics["running_cost"]
    expect(view.locator("[data-metric=auto_error]")).to_have_text("unknown")
    expect(view.locator("[data-metric=total_cost]")).to_have_text(f"{cost:.3f}")
    assert not view.locator("input[name=error_cost]").count()


def test_the_sliders_work_in_jupyterlab(page, sweep, run_in_lab):
    run_in_lab(SWEEP + "sweep.explore()")
    view = page.frame_locator(".jp-OutputArea iframe")
    expect(view.locator("[data-metric=auto_rate]")).to_contain_text("%")
    check_sliders(view, sweep)
