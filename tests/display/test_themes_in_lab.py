"""Every text of the widgets and tables can be read, in JupyterLab's light and dark themes."""

from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
pytestmark = pytest.mark.browser
expect = playwright.expect
expect.set_options(timeout=60_000)

CONTRAST = Path(__file__).with_name("contrast.js").read_text("utf-8")
LEGIBLE = 4.5  # What WCAG 2 asks of ordinary text, at level AA.

EVERYTHING = """
import wfkit as wk
@wk.tool(risky=True)
def pay(amount: float): ...
flow, labels = wk.Workflow("desk", {"threshold": 0.5}), ["bug", "refund"]
@flow.node()
def handle(ctx):
    ctx.state.update(label="bug", confidence=0.9)
    if "pays" in ctx.state: ctx.call(pay, amount=30)
    if "asks" in ctx.state or not ctx.passes(0.9): ctx.ask_human("Which queue?", labels)
tickets = wk.load_tickets("bundled")[:200]
policy = wk.sweep(flow, tickets.assign(label="bug")).recommend().policy
live = flow.with_policy(policy, audit=1)
for kind in ("pays", "pays", "asks", "automatic"):
    live.run({"text": "My lamp is broken. " * 30, kind: True}, store="runs.db")
triage, llm = wk.recipes.triage(tickets.label, reply=False), wk.MockLLM(tickets)
sweep = wk.sweep(triage, tickets, llm=llm)
labelling = wk.label(triage, tickets.assign(label=""), llm, "labels.jsonl", max_error=0.3)
display(wk.Runs("runs.db").inbox(live), labelling.widget(), sweep.at().mistakes(3))
display(sweep, sweep.recommend(0.2), sweep.at().run("T001"), wk.inspect(tickets))
display(sweep.explore())"""


def test_every_text_stands_out_from_its_background(page, run_in_lab):
    run_in_lab(EVERYTHING)
    view, sliders = page.locator(".jp-OutputArea"), page.frame_locator(".jp-OutputArea iframe")
    expect(sliders.locator("body")).to_contain_text("%")
    view.get_by_role("button", name="Approve").first.click()
    view.get_by_role("button", name="Send").click()
    expect(view).to_contain_text("Give an answer.")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        theme = f"JupyterLab {scheme.title()}"
        expect(page.locator("body")).to_have_attribute("data-jp-theme-name", theme)
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        texts = view.evaluate(CONTRAST) + sliders.locator("body").evaluate(CONTRAST)
        assert {"Which queue?", "Reason for rejecting", "30.0", "?"} <= {text for text, _ in texts}
        assert {text: ratio for text, ratio in texts if ratio < LEGIBLE} == {}
