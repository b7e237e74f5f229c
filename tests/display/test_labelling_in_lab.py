"""Labelling with a real keyboard, in JupyterLab."""

import json

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
pytestmark = pytest.mark.browser
expect = playwright.expect
expect.set_options(timeout=60_000)

LABELLING = """
import pandas as pd, wfkit as wk
labels = [f"{a}_{b}" for a in "card cash loan top_up transfer".split() for b in range(100, 130)]
labels += ["退款申请", "退货", "<b>other</b>"]
texts = [f"<img src=x> costs $5 or $6. 我要退款，订单号 {n}" for n in range(300)]
tickets = wk.load_tickets(pd.DataFrame({"text": texts}), unlabelled=True)
llm = wk.classifier(lambda text: ("退货", int(text.split()[-1]) / 300), name="mine")
flow = wk.recipes.triage(labels, reply=False)
wk.label(flow, tickets, llm, "labels.jsonl", max_error=0.3).widget()"""


def test_fast_typing_gives_each_ticket_the_label_that_was_typed(page, run_in_lab, tmp_path):
    run_in_lab(LABELLING)
    view = page.locator(".jp-OutputArea")
    expect(view).to_contain_text("<img src=x> costs $5 or $6")
    expect(view).to_contain_text("<b>other</b>")
    view.locator("textarea").focus()

    def enter(keys, news):
        page.keyboard.type(f"{keys}\n")
        expect(view.get_by_role("status")).to_contain_text(news)
        expect(view.locator("textarea")).to_have_value("")

    enter("transfer 127", "Saved: transfer_127")
    enter("退款", "Saved: 退款申请")
    enter("nothing", "No label matches")
    enter("？", "Skipped")
    enter("2", "Saved: card_100")
    enter("<", "Back one ticket")
    enter("cash_129", "Saved: cash_129")
    saved = {}
    for line in (tmp_path / "labels.jsonl").read_text("utf-8").splitlines():
        saved |= json.loads(line).get("answers", {})
    assert list(saved.values()) == ["transfer_127", "退款申请", None, "cash_129"]
