"""What a report holds. tests/display has the tests that need a browser."""

import json
import re

import pandas as pd

import wfkit as wk
from wfkit.evaluation.report import _html


def written(sweep, tmp_path, **options):
    sweep.save_report(tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text("utf-8")


def test_a_page_that_cannot_hold_all_keeps_the_mistakes_and_says_so(
    flow, make_tickets, tmp_path, monkeypatch
):
    limits = _html.IN_REPORT._replace(ticket_characters=3000, traces=5)
    monkeypatch.setattr(_html, "IN_REPORT", limits)
    tickets = make_tickets(60)
    sweep = wk.sweep(flow, tickets, llm=wk.MockLLM(tickets, accuracy=0.8))
    page = written(sweep, tmp_path, threshold=0)
    data = json.loads(re.findall(r'application/json">(.*?)</script>', page)[-1])
    assert set(sweep.at(threshold=0).mistakes(None).id) < set(data["ids"])
    assert f"lists {len(data['ids'])} of the 60 tickets" in page
    assert "traces are kept for 5 tickets" in page


def test_the_diagnosis_does_not_argue_with_the_recommendation_or_the_notes(
    flow, make_tickets, tmp_path
):
    tickets = make_tickets(300)
    sweep = wk.sweep(flow, tickets, llm=wk.MockLLM(tickets, accuracy=0.93, malformed=0.03))
    assert "Lower the threshold" in str(sweep.at(threshold=1).diagnose(rivals=[]))
    sent, page = sweep.requests_sent, written(sweep, tmp_path, threshold=1)
    assert "could not be used" in page and "no fault" not in page
    assert "Lower the threshold" not in page and sweep.requests_sent == sent


def test_the_most_confused_labels_include_the_worst_and_stay_apart():
    stem = "A very long name that all of the labels begin with, number "
    rows = [(f"{stem}{n}", f"{stem}{n}") for n in range(30) for _ in range(6)]
    rows += [(f"{stem}{n}", f"{stem}{29 - n}") for n in range(12) for _ in range(2)]
    rows += [(f"rare {n}", f"{stem}0") for n in range(8)]
    tickets = pd.DataFrame(rows, columns=["label", "text"])
    flow = wk.Workflow("echo")
    flow.node(name="say")(lambda ctx: ctx.state.update(label=ctx.state["text"]))
    result = wk.evaluate(flow, tickets)
    names = [name.get_text() for name in result.plot_confusion().axes[0].get_yticklabels()]
    assert set(result.by_label().index[:8]) <= set(names) and len(set(names)) == 20


def test_a_trace_shows_a_long_prompt_whole_or_says_how_much_is_left_out(flow):
    for length, is_cut in ((5000, False), (200_000, True)):
        run = flow.run(
            {"text": f"{'x' * length} the end"}, llm=wk.MockLLM(), params={"threshold": 0}
        )
        assert "the end" in run._repr_html_()
        assert ("characters are left out" in run._repr_html_()) == is_cut
