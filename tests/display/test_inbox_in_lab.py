"""The inbox under a real pointer, in JupyterLab."""

import pytest

import wfkit as wk

playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
pytestmark = pytest.mark.browser
expect = playwright.expect
expect.set_options(timeout=60_000)

INBOX = """
import wfkit as wk
@wk.tool(risky=True)
def pay(amount: float): ...
flow = wk.Workflow("desk")
flow.node(name="refund")(lambda ctx: ctx.call(pay, amount=30))
state = {f"key{n}": f"value {n}" for n in range(13)} | {"text": "<img src=x> costs $5 or $6"}
for n in range(14):
    flow.run(state, store="runs.db", run_id=f"r{n}")
wk.Runs("runs.db").inbox(flow)"""


def test_a_double_click_approves_one_run_and_nothing_is_hidden(page, run_in_lab, tmp_path):
    run_in_lab(INBOX)
    view = page.locator(".jp-OutputArea")
    expect(view).to_contain_text("14 open questions, showing 10")
    expect(view.get_by_text("<img src=x> costs $5 or $6").first).to_be_visible()
    view.get_by_text("The rest of the state (2)").first.click()
    expect(view.get_by_text("value 12").first).to_be_visible()

    runs, approve = wk.Runs(tmp_path / "runs.db"), view.get_by_role("button", name="Approve")
    for number, gap in enumerate((0, 250, 320, 400, 470)):
        approve.first.hover()
        below = approve.nth(1).bounding_box()
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            page.wait_for_timeout(gap)
        expect(view).to_contain_text(f"Run r{number} completed")
        assert approve.first.bounding_box() == pytest.approx(below, abs=1)

    # The kernel takes clicks in order, so this answer comes after any stray one.
    view.locator("textarea:enabled").first.fill("true")
    approve.first.click()
    expect(view).to_contain_text("amount must be a number, not true")
    assert {row["id"] for row in runs.list("completed")} == {f"r{n}" for n in range(5)}


AUDITS = """
import wfkit as wk
flow = wk.recipes.triage(["billing", "bug"], reply=False)
llm = wk.classifier(lambda text: ("bug", 0.987), name="mine")
tickets = wk.load_tickets("bundled")[:100].assign(label="bug")
live = flow.with_policy(wk.sweep(flow, tickets, llm=llm).recommend().policy, audit=1)
for n in range(2):
    text = f"<b>我要退款</b> $5 or $6, number {n}"
    live.run({"text": text}, llm, store="runs.db", run_id=f"r{n}")
wk.Runs("runs.db").inbox(live)"""


def test_an_audit_hides_the_models_answer_and_takes_a_listed_or_a_new_label(
    page, run_in_lab, tmp_path
):
    run_in_lab(AUDITS)
    view = page.locator(".jp-OutputArea")
    expect(view.get_by_text("<b>我要退款</b> $5 or $6, number 0")).to_be_visible()
    expect(view).not_to_contain_text("0.987")
    choice, send = view.locator("select").first, view.get_by_role("button", name="Send").first
    expect(choice).to_have_value("")

    send.click()
    expect(view).to_contain_text("Give an answer.")
    choice.select_option(label="billing")
    send.click()
    expect(view).to_contain_text('You answered "billing".')
    view.get_by_placeholder("Or a new label").fill("退款")
    send.click()
    expect(view).to_contain_text("0 open questions")
    assert wk.Runs(tmp_path / "runs.db").labelled()["label"].tolist() == ["billing", "退款"]
