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


def slide(view, sweep, threshold):
    """The recommendation has a position of its own among the grid's."""
    position = round(100 * threshold) + (
        threshold > sweep.recommend().threshold and off_grid(sweep)
    )
    view.get_by_role("slider", name="threshold").fill(str(position))


def off_grid(sweep):
    return sweep.recommend().threshold not in set(sweep.table.threshold)


def advised(sweep):
    return sweep.at(threshold=sweep.recommend().threshold)


def check_figures(view, result):
    for name in ("auto_rate", "human_rate", "auto_error", "loop_rate", "total_cost"):
        shown = format(result.metrics[name], ".3f" if name == "total_cost" else ".1%")
        expect(view.locator(f"[data-metric={name}]")).to_have_text(shown)


def check_sliders(view, sweep):
    view.get_by_label("Moved by the slider").check()
    for threshold, human, error in ((0.6, 1, 5), (0.9, 1, 5), (0.9, 3, 20), (0, 3, 20)):
        slide(view, sweep, threshold)
        view.get_by_role("slider", name="cost of a review").fill(str(human))
        view.get_by_role("slider", name="cost of an error").fill(str(error))
        result = sweep.at(threshold=threshold).rescore(human_cost=human, error_cost=error)
        check_figures(view, result)
        to_review = result.tickets.path.str.contains("gate → review").sum()
        edge = view.locator(".graph g.edge", has_text="n3->n4")
        assert int(edge.locator("text").text_content()) == to_review
        moved = (result.tickets.handled != advised(sweep).tickets.handled).sum()
        expect(view.locator(".count")).to_contain_text(f"{moved} tickets at threshold {threshold}")
    expect(view.locator(".ticket").first).to_contain_text("<img src=x")


@pytest.fixture(scope="module")
def report(sweep, tmp_path_factory):
    path = tmp_path_factory.mktemp("sliders") / "report.html"
    sweep.save_report(path)
    return path.as_uri()


def test_the_reports_sliders_show_the_sweeps_figures(page, sweep, report):
    page.goto(report)
    check_sliders(page, sweep)
    assert not page.locator("img[src=x]").count()


def test_the_slider_starts_on_the_recommendation_and_says_its_value(page, sweep, report):
    page.goto(report)
    slider, threshold = page.get_by_role("slider", name="threshold"), sweep.recommend().threshold
    check_figures(page, advised(sweep))
    expect(page.locator(".mark")).to_contain_text(f": {threshold}")
    expect(slider).to_have_attribute("aria-valuetext", re.compile(rf"^{threshold}, "))
    slider.press("Home")
    expect(slider).to_have_attribute("aria-valuetext", re.compile("^0: "))
    page.get_by_role("button", name="Reset").click()
    check_figures(page, advised(sweep))


def test_the_figures_agree_with_the_slider_after_back(page, sweep, report):
    page.goto(report)
    slider = page.get_by_role("slider", name="threshold")
    slider.press("Home")
    page.goto("about:blank")
    page.go_back()
    was_restored = slider.input_value() == "0"
    check_figures(page, sweep.at(threshold=0) if was_restored else advised(sweep))


def test_the_sliders_follow_costs_by_label_on_the_labelled_tickets(page, sweep):
    labels = dict.fromkeys(sweep.at().tickets.id[::2], "")
    sweep = sweep.rescore(labels=labels, error_cost={"refund": 50, "*": 2})
    page.set_content(sweep.explore()._repr_html_())
    view = page.frame_locator("iframe")
    view.get_by_role("slider", name="threshold").press("Home")
    view.locator("input[name=error_cost]").fill("3")
    metrics = sweep.rescore(error_cost={"refund": 150, "*": 6}).at(threshold=0).metrics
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
