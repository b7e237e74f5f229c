"""Triage in a bicycle hire shop, with its own labels, documents and needs."""

import json

import pandas as pd
import pytest

import wfkit as wk

LABELS = {"hire": "a question about hiring", "damage": "a bicycle is broken", "refund": None}
NEEDS = {
    "damage": {
        "bike": {"en": "the bicycle's number", "zh": "车辆编号", "pattern": r"B-\d{3}"},
        "station": {"en": "the station where it is", "zh": "所在站点"},
    }
}
SUPPORTED, GIVEN = ({"label": label, "confidence": 0.9} for label in ("supported", "given"))
HIRE, DAMAGE = ({"label": label, "confidence": 0.9} for label in ("hire", "damage"))
ANSWER = {"sources": [1], "answer": "Helmets are free."}
REPLY = ["We will fetch it.", {"label": "pass"}]


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "help").mkdir()
    (tmp_path / "help/helmets.md").write_text("# Helmets\n\nA helmet comes free with each hire.")
    (tmp_path / "help/押金.md").write_text("# 押金\n\n押金为200元，还车后三天内退还。", "utf-8")

    def build(**options):
        usual = {"documents": tmp_path / "help", "document_routes": ["hire"], "needs": NEEDS}
        return wk.recipes.triage(LABELS, **usual | options)

    return build


def run(flow, text, script, **state):
    with wk.ScriptedLLM(script) as llm:
        return flow.run({"text": text, **state}, llm=llm)


@pytest.mark.parametrize(
    ("text", "passage", "ending"),
    [
        ("Do I pay for a helmet?", "comes free", "Sources:\n[1] helmets.md"),
        ("押金什么时候退？", "三天内", "来源：\n[1] 押金.md"),
    ],
)
def test_an_answer_cites_the_passage_that_was_retrieved(shop, text, passage, ending):
    result = run(shop(), text, [HIRE, (passage, ANSWER), (passage, SUPPORTED)])
    assert (result.status, result.path[-2:]) == ("completed", ["handle:hire", "archive"])
    assert result.state["reply"] == f"Helmets are free.\n\n{ending}"
    assert [passage in cited["text"] for cited in result.state["citations"]] == [True]


@pytest.mark.parametrize(
    ("text", "script", "why"),
    [
        ("Tandems?", [], "nothing on this"),
        ("Helmet?", [ANSWER | {"sources": []}], "found no answer"),
        ("Helmet?", [ANSWER | {"sources": [2]}] * 2, "no passage 2"),
        ("Helmet?", [ANSWER | {"sources": [0]}] * 2, "no passage 0"),
        ("Helmet?", [ANSWER | {"answer": "Free [7]."}] * 2, "no passage 7"),
        ("Helmet?", [ANSWER, {"label": "unsupported", "confidence": 1}], "do not support"),
        ("Helmet?", [ANSWER, SUPPORTED | {"confidence": 0.05}], "not sure"),
        ("Helmet?", [ANSWER, "supported"], "not sure"),
    ],
)
def test_an_answer_without_sure_support_goes_to_a_person(shop, text, script, why):
    result = run(shop(), text, [HIRE, *script])
    assert (result.questions[0].node, result.state["reply"]) == ("escalate", None)
    assert why in result.questions[0].text and "citations" not in result.state


@pytest.mark.parametrize(
    ("text", "question", "answer", "station"),
    [
        (
            "The chain is off.",
            "To go on, please tell us the bicycle's number; the station where it is.",
            "B-204, at Mill Lane",
            "Mill Lane",
        ),
        (
            "链条掉了",
            "为了继续处理，请提供：车辆编号、所在站点。",
            "编号Ｂ－２０４，在西湖站",
            "西湖站",
        ),
    ],
)
def test_a_stored_run_waits_for_the_customer_and_goes_on(
    shop, tmp_path, text, question, answer, station
):
    store = tmp_path / "runs.db"
    script = [DAMAGE, {"station": None}, {"station": station}, GIVEN, (answer, REPLY[0]), REPLY[1]]
    with wk.ScriptedLLM(script) as llm:
        shop().run({"text": text}, llm=llm, store=store)
        (asked,) = wk.Runs(store).pending()
        assert (asked.kind, asked.text) == ("customer", question)
        wk.Runs(store).answer(asked.run_id, answer)
        result = shop().resume(asked.run_id, store, llm=llm)
    assert (result.status, result.state["reply"]) == ("completed", REPLY[0])
    assert result.state["details"] == {"bike": "B-204", "station": station}


def test_a_ticket_whose_text_and_columns_have_it_all_is_not_asked(shop):
    result = run(shop(), "B-204 has no chain", [DAMAGE, *REPLY], Station="Mill Lane")
    assert (result.status, result.state["missing"]) == ("completed", [])


@pytest.mark.parametrize(
    "script",
    [
        [{"station": "Invented Road"}],
        [{"station": "the park"}, GIVEN | {"confidence": 0.05}],
        [{"station": "the park"}, GIVEN | {"label": "missing"}],
        ["junk"],
    ],
)
def test_an_invented_or_doubtful_detail_is_asked_for(shop, script):
    result = run(shop(), "B-204 broke in the park", [DAMAGE, *script])
    assert result.questions[0].text == "To go on, please tell us the station where it is."


@pytest.mark.parametrize("name", ["reason", "Reason"])
def test_a_detail_is_not_read_from_what_triage_itself_wrote(shop, name):
    script = [DAMAGE | {"reason": "broken"}, {name: None}]
    assert run(shop(needs={"damage": [name]}), "Hi", script).state["missing"] == [name]


def test_after_two_questions_a_person_takes_over(shop):
    flow, asked = shop(), []

    def answer(question):
        asked.append(question.kind)
        return "No idea" if question.kind == "customer" else "damage"

    state = {"text": "It broke", "station": "Mill Lane"}
    result = flow.run(state, llm=wk.ScriptedLLM([DAMAGE]), reviewer=answer)
    assert (asked, result.status) == (["customer", "customer", "question"], "completed")
    assert result.state["escalation"].endswith("we still lack: bike.")


@pytest.mark.parametrize(("answers", "reached"), [(None, "ask_customer"), ("B-204", "check")])
def test_in_an_evaluation_the_customer_is_no_reviewer_and_knows_no_label(shop, answers, reached):
    ticket = {"id": "1", "text": "It broke", "label": "damage", "station": "Mill Lane"}
    tickets = pd.DataFrame([ticket | {"answers": {"ask_customer": answers}}])
    llm = wk.MockLLM(accuracy=1, qa_false_alarm=0)
    result = wk.evaluate(shop(), tickets, llm, columns=["station"], scripted=True)
    assert (result.metrics["auto_rate"], result.metrics["loop_rate"]) == (1, 0)
    trace = result.run("1")
    assert [e.data["answer"] for e in trace.events if e.kind == "customer"] == [answers]
    assert trace.path[-2] == reached


def test_a_suite_reaches_both_branches_and_the_answers_gate_can_be_swept(shop, tmp_path):
    texts = {"hire": "Is helmet {} free?", "damage": "Number {} broke"}
    rows = [{"text": t.format(n), "label": label} for label, t in texts.items() for n in range(10)]
    pd.DataFrame(rows).to_csv(tmp_path / "tickets.csv", index=False)
    arguments = {"documents": str(tmp_path / "help"), "document_routes": "hire", "needs": NEEDS}
    suite = {"format": 1, "tickets": "tickets.csv", "workflow": "triage", "arguments": arguments}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    llm = wk.MockLLM(accuracy=1)
    (result,) = wk.run_suite(tmp_path / "suite.yaml", llm).evaluations.values()
    assert result.metrics["auto_rate"] == 1
    swept = wk.sweep(shop(), pd.DataFrame(rows), {"answer_threshold": [1, 1.01]}, llm)
    assert swept.table["auto_rate"].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"needs": {"damge": ["bike"]}}, '"damge" is not a label'),
        ({"needs": ["bike"]}, "maps each label"),
        ({"needs": {"damage": 5}}, "names or a mapping"),
        ({"needs": {"damage": {"bike": {"regex": "x"}}}}, '"pattern"'),
        ({"needs": {"damage": {"bike": {"pattern": "("}}}}, "not valid"),
        ({"document_routes": ["refund"]}, "hire, damage"),
        ({"documents": None}, "needs a folder"),
        ({"reply": False}, "leave documents out"),
        ({"fields": {"details": ["a", "b"]}}, "Rename the field"),
    ],
)
def test_a_slip_in_the_options_is_named(shop, options, message):
    with pytest.raises(wk.InputError, match=message):
        shop(**options)


def test_the_invariants_hold_with_both_branches_and_fields(shop):
    flow = shop(document_routes=None, fields={"priority": ["P1", "P2"]}, cascade=True)
    assert wk.testing.check(flow, examples=12).crashes == {}
