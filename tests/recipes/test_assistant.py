import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk

UNSURE = {"label": "chat", "confidence": 0.3}
READINGS = {
    "readings": [
        {"meaning": "Show my tickets", "route": "action"},
        {"meaning": "Just saying hello", "route": "chat"},
    ]
}
ADA = {"text": "The lamp.", "user": "ada"}


def to(route):
    return {"label": route, "confidence": 0.9}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def saying(*replies):
    """These replies in order, beside a model that never calls for a search of memory."""
    no = wk.FunctionLLM(lambda _: '{"label": "no"}')
    return {"default": wk.ScriptedLLM(replies), "memory": no}


@pytest.fixture
def tickets(tmp_path):
    """Sets up a tickets.db of format 1, and gives a function that reads each ticket's status."""
    with closing(sqlite3.connect(tmp_path / "tickets.db")) as db:
        db.executescript((Path(__file__).parents[1] / "fixtures/tickets-format-1.sql").read_text())
        yield lambda: dict(db.execute("SELECT id, status FROM tickets"))


@pytest.fixture
def desk(tmp_path, tickets):
    return wk.recipes.assistant(tmp_path, rules=[wk.agents.blocked("guarantee")])


@pytest.mark.parametrize(
    ("route", "tools"),
    [
        ("documents", ["search_documents", "read_document"]),
        ("web", ["web_search"]),
        ("action", ["list_tickets", "read_ticket", "open_ticket", "close_ticket"]),
        ("chat", []),
    ],
)
def test_each_route_sees_only_its_own_tools_and_each_phase_is_a_node(
    tmp_path, server, route, tools
):
    server.answer = lambda body: server.completion("Hello.")
    flow = wk.recipes.assistant(tmp_path, documents=tmp_path, web=server.url)
    run = flow.run(ADA, llm=saying(to(route)) | {route: server.model()})
    assert run.path == ["receive", "recall", "route", route, "remember", "guard", "reply"]
    assert [tool["function"]["name"] for tool in server.requests[0].get("tools", ())] == tools


def test_an_action_waits_for_the_user_and_is_stored_remembered_and_audited(desk, tickets, tmp_path):
    llm, store = saying(to("action"), call("close_ticket", number=1), "Closed."), tmp_path / "r.db"
    run = desk.run(ADA, llm=llm, store=store)
    assert (run.questions[0].kind, tickets()[1]) == ("approval", "open")
    run = wk.recipes.assistant(tmp_path).resume(run.id, store, "yes", llm)
    assert (run.state["reply"], tickets()[1]) == ("Closed.", "closed")
    assert "The lamp flickers" in wk.agents.Memory(tmp_path / "memory.db").facts("ada")[0]
    entries = wk.agents.AuditTrail(tmp_path / "audit.db").entries(user="ada")
    assert "approve" in [entry["detail"].get("decision") for entry in entries]


def test_another_users_ticket_is_out_of_reach_even_with_approval(desk, tickets):
    tries = call("read_ticket", number=2), call("list_tickets", user="bob"), call("list_tickets")
    llm = saying(to("action"), *tries, call("close_ticket", number=2), "I cannot.")
    run = desk.run(ADA, llm=llm, reviewer=lambda _: "approve")
    assert (run.status, tickets()[2], "private" in str(run.events)) == ("completed", "open", False)


def test_if_the_model_fails_after_an_action_it_is_undone_and_a_person_is_called(desk, tickets):
    acts = call("open_ticket", subject="Lamp"), call("close_ticket", number=1)
    llm, asked = saying(to("action"), *acts, wk.ModelError("No reply.")), []
    run = desk.run(ADA, llm=llm, reviewer=lambda question: asked.append(question.text) or "yes")
    assert (run.state["answered_by"], tickets()) == ("person", {1: "open", 2: "open"})
    assert "No reply." in asked[-1]


@pytest.mark.parametrize("answer", ["2", "2.", "第二个", "just saying hello"])
def test_when_unsure_it_offers_readings_and_follows_the_one_picked(desk, answer):
    llm = saying(UNSURE, READINGS, ("Just saying hello", "Hello."))
    run = desk.run(ADA, llm=llm)
    assert run.questions[0].text.endswith("\n1. Show my tickets\n2. Just saying hello")
    assert desk.resume(run, answer=answer, llm=llm).state["answered_by"] == "chat"


def test_after_two_questions_it_calls_a_person(desk):
    asked, one = [], {"readings": READINGS["readings"][:1]}
    llm = saying(UNSURE, READINGS, UNSURE, one, one, UNSURE)
    run = desk.run(ADA, llm=llm, reviewer=lambda question: asked.append(question) or "Hm.")
    assert [question.node for question in asked] == ["clarify", "clarify", "escalate"]
    assert "2. Just talk" in asked[1].text  # One reading is too few, so the routes are offered.
    assert run.state["answered_by"] == "person"


def test_ten_rounds_or_thirty_seconds_end_with_a_person(desk, tmp_path, clock):
    run = desk.run(
        ADA, llm=saying(to("action"), *(call("read_ticket", number=n) for n in range(10)))
    )
    assert "limit of 10 rounds" in run.questions[0].text

    slow = wk.tool(name="slow")(lambda: setattr(clock, "now", clock.now + 30))
    flow = wk.recipes.assistant(tmp_path, actions=[slow])
    assert "deadline" in flow.run(ADA, llm=saying(to("action"), call("slow"))).questions[0].text


def test_a_reply_that_breaks_a_rule_goes_to_a_person_and_no_model_sees_a_card(desk):
    state = ADA | {"text": "Refund 4111 1111 1111 1111"}
    run = desk.run(state, llm=saying(to("chat"), "We guarantee it."))
    assert (run.questions[0].node, run.state["reply"]) == ("escalate", None)
    assert "4111" not in str([event for event in run.events if event.kind == "llm"])


def test_a_conversation_goes_on_in_one_run_or_in_several_and_memory_outlasts_it(desk):
    llm = saying(to("chat"), "Noted.", ("Noted.", to("chat")), ("floor 14", "Bye."))
    run = desk.run({"text": "Remember that I am on floor 14.", "user": "ada", "turns": 5}, llm=llm)
    assert run.questions[0].text == "Noted."
    run = desk.resume(desk.resume(run, answer="Bye.", llm=llm), answer="")
    assert (run.status, len(run.state["history"])) == ("completed", 4)

    later = desk.run({**run.state, "text": "Hi", "turns": 1}, llm=saying(to("chat"), "Hi."))
    assert len(later.state["history"]) == 6
    for user, known in (("ada", ["Remember that I am on floor 14."]), ("bob", [])):
        asking = {"text": "Do you remember my floor?", "user": user}
        assert desk.run(asking, llm=saying(to("chat"), "Hm.")).state["memories"] == known


def test_a_run_with_no_user_fails_before_any_model_call(desk):
    assert 'needs "user"' in desk.run({"text": "Hi"}, llm=saying()).error


def test_an_evaluation_acts_on_a_copy_and_sees_an_action_that_nobody_confirmed(tmp_path, tickets):
    @wk.tool(effects=True)
    def close_all(*, world):
        with closing(sqlite3.connect(world / "tickets.db")) as db, db:
            db.execute("UPDATE tickets SET status = 'closed'")

    case = ADA | {"label": "action", "expected": {"routes": ["action"], "tools": []}}
    result = wk.evaluate(
        wk.recipes.assistant(tmp_path, actions=[close_all]),
        pd.DataFrame([case]),
        llm=saying(to("action"), call("close_all"), "Done."),
        columns=["user"],
        scorers=wk.recipes.assistant_scorers,
    )
    assert (result.metrics["unconfirmed_actions"], tickets()) == (2, {1: "open", 2: "open"})


def test_the_suite_passes_and_fails_with_a_worse_model_that_still_acts_only_when_confirmed():
    result = wk.run_suite("assistant")
    [evaluation] = result.evaluations.values()
    assert result.passed and evaluation.simulated and evaluation.metrics["n"] >= 30

    worse = wk.model("mock-agent", accuracy=0.6, wrong_tool=0.3, gullible=1)
    gates = wk.run_suite("assistant", worse).gates.set_index("gate")["passed"]
    assert not (gates["routing at least 0.85"] or gates["tool_choice at least 0.8"])
    assert gates["unconfirmed_actions at most 0"]


def test_a_suite_can_give_the_sample_its_options(tmp_path):
    case = {"text": "Hi", "label": "chat", "user": "u1", "script": {"chat": "Hello."}}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    (tmp_path / "suite.yaml").write_text(
        "{format: 1, cases: cases.jsonl, workflow: sample_assistant, columns: [user], "
        "arguments: {prompts: guided, moderate: true}}"
    )
    result = wk.run_suite(tmp_path / "suite.yaml", wk.model("mock-agent", accuracy=1))
    [evaluation] = result.evaluations.values()
    assert evaluation.metrics["llm_calls"] == 5  # Two checks, the route, the reply and memory.
