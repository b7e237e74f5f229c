import json
from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk

FIXTURE = Path(__file__).parents[1] / "fixtures" / "result-format-1.jsonl"


@pytest.fixture
def swept():
    tickets = wk.load_tickets("bundled")[::4]
    flow = wk.recipes.triage(tickets.label, out_of_scope="out_of_scope")
    options = {"columns": ["amount"], "out_of_scope": "out_of_scope"}
    scorers = {"steps": lambda ticket, run: len(run.path)}
    return wk.sweep(flow, tickets, llm=wk.MockLLM(tickets, 0.95), scorers=scorers, **options)


@pytest.mark.parametrize("name", ["sweep.jsonl", "sweep.jsonl.gz"])
def test_a_loaded_sweep_answers_as_the_live_one(swept, tmp_path, name):
    swept.recommend(0.1, per_class=True)  # It also stops some tickets with a confidence of 1.
    swept.save(tmp_path / name)
    loaded = wk.load_result(tmp_path / name)
    pd.testing.assert_frame_equal(loaded.table, swept.table)
    assert str(loaded) == str(swept) and loaded.requests_sent == swept.requests_sent
    for goal in ({}, {"per_class": True, "max_error": 0.1}, {"least_cost": True}):
        assert loaded.recommend(**goal).policy == swept.recommend(**goal).policy
    here, there = (result.at(threshold=0.775) for result in (loaded, swept))
    for view in (lambda e: e.tickets, lambda e: e.by("language"), lambda e: e.by_node()):
        pd.testing.assert_frame_equal(view(here), view(there))
    assert here.draw().mermaid == there.draw().mermaid
    traces = ([(e.kind, json.dumps(e.data)) for e in r.run("T005").events] for r in (here, there))
    assert next(traces) == next(traces)
    assert loaded.explore()._repr_html_() == swept.explore()._repr_html_()


def test_a_loaded_result_never_runs_anything(flow, make_tickets, tmp_path):
    wk.sweep(flow, make_tickets(30), {"threshold": [0]}, wk.model("mock")).save(tmp_path / "r")
    loaded = wk.load_result(tmp_path / "r")
    with pytest.raises(wk.InputError, match="no run at that setting"):
        loaded.at(threshold=0.95)
    with pytest.raises(wk.InputError, match="cannot be repeated"):
        loaded.at(threshold=0).repeats(2)
    with pytest.raises(wk.InputError, match="cannot make a recording"):
        loaded.save_recording(tmp_path / "replies")


def test_rescoring_equals_evaluating_under_the_new_assumptions(flow, make_tickets, tmp_path):
    tickets = make_tickets(60)
    wk.evaluate(flow, tickets, wk.MockLLM(tickets)).save(tmp_path / "r.jsonl")
    loaded = wk.load_result(tmp_path / "r.jsonl")
    fixed = tickets.assign(label=["standard", "refund", *tickets.label[2:]])
    new = {"human_cost": 3, "error_cost": 40, "routes": {"refund": "x", "standard": "x"}}
    new["scorers"] = {"refunds": lambda ticket, run: ticket["label"] == "refund"}
    fresh = wk.evaluate(flow, fixed, wk.MockLLM(tickets, price=(2, 8)), **new)
    for labels in (fixed[::-1], {"t0": "standard", "t1": "refund"}):
        again = loaded.rescore(price=(2, 8), labels=labels, **new)
        assert again.metrics == pytest.approx(fresh.metrics)
    assert again.by_node().llm_cost.sum() == pytest.approx(60 * fresh.metrics["llm_cost"])
    assert loaded.metrics["llm_cost"] < again.metrics["llm_cost"]
    again.save(tmp_path / "again.jsonl")
    assert wk.load_result(tmp_path / "again.jsonl").metrics == again.metrics


def test_a_price_can_be_given_afterwards_with_no_request(flow, make_tickets, server):
    swept = wk.sweep(flow, make_tickets(4), llm=server.model(cache=False))
    assert swept.table.llm_cost.isna().all()
    priced = swept.rescore(price={"default": (1, 10)})
    assert set(priced.table.llm_cost) == {0.002} and len(server.requests) == 4
    assert "unknown" not in " ".join(priced.notes)
    with pytest.raises(wk.InputError, match="no model or role"):
        swept.rescore(price={"big": (1, 1)})


def test_a_partial_result_stays_partial(flow, make_tickets, tmp_path):
    llm = wk.FunctionLLM(lambda _: '{"label": "refund", "confidence": 1}', price_per_call=1)
    result = wk.evaluate(flow, make_tickets(10), llm, budget=4)
    result.save(tmp_path / "r")
    loaded = wk.load_result(tmp_path / "r")
    assert loaded.partial and loaded.rescore(human_cost=2).partial
    live, saved = "Running it again starts from the beginning.", "Evaluate again to finish it."
    assert str(loaded) == str(result).replace(live, saved)


def test_any_state_can_be_saved(make_tickets, tmp_path):
    flow = wk.Workflow("odd", {"limit": float("inf")})

    @flow.node()
    def start(ctx):
        ctx.state.update(
            label="a\u2028\ud83d", thing={1}, tag={"$number": "x"}, n=ctx.params["limit"]
        )

    wk.evaluate(flow, make_tickets(2).assign(when=pd.Timestamp("2024-01-01"))).save(tmp_path / "r")
    state = wk.load_result(tmp_path / "r").run("t0").state
    assert state["label"] == "a\u2028\ud83d" and state["thing"] == "{1}"
    assert state["tag"] == {"$number": "x"} and state["n"] == float("inf")


def test_format_1_opens(tmp_path):
    (tmp_path / "r").write_text(FIXTURE.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    for path in (FIXTURE, tmp_path / "r"):
        loaded = wk.load_result(path)
        assert loaded.table.auto_rate.tolist() == [1, 0] and loaded.table.steps.tolist() == [2, 3]
        assert loaded.at(threshold=0).run("t1").events[1].data["messages"][1]["content"] == "退款"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format":1', '"format":2'), "needs a newer wfkit"),
        (lambda text: text[: text.rindex('{"cells"')], "cut short"),
        (lambda text: text[:-40], "damaged at line 3"),
        (lambda text: text.replace('"events"', '"evens"'), "is damaged"),
        (lambda text: "id,text", "is no saved result"),
    ],
)
def test_a_bad_file_is_named(change, message, tmp_path):
    (tmp_path / "r").write_text(change(FIXTURE.read_text("utf-8")), "utf-8")
    with pytest.raises(wk.InputError, match=message):
        wk.load_result(tmp_path / "r")


def test_a_loaded_coarse_sweep_recommends_from_its_grid(flow, make_tickets, tmp_path):
    tickets, scorers = make_tickets(300), {"one": lambda ticket, run: 1}
    llm = wk.MockLLM(tickets, 0.93)
    wk.sweep(flow, tickets, {"threshold": [0.7, 0.9]}, llm, scorers=scorers).save(tmp_path / "r")
    loaded = wk.load_result(tmp_path / "r")
    assert loaded.recommend(0.1).threshold == 0.7
    loaded.save_report(tmp_path / "report.html")
    corrected = loaded.rescore(labels={"t0": "Standard "})
    assert "saw the old labels" in str(corrected)
    assert set(corrected.at(threshold=0.7).tickets.label) == {"refund", "standard"}
