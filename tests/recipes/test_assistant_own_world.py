"""The assistant at a hotel: its own documents, tools and tables, and a real mail server."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from email import message_from_bytes, policy
from itertools import product

import pandas as pd
import pytest
from aiosmtpd.controller import Controller

import wfkit as wk
from wfkit.recipes import Office, Smtp, assistant, send_mail

GUEST = {"user": "guest7"}
SAFE, HARMFUL = ({"label": label, "confidence": 0.9} for label in ("safe", "harmful"))
YES, NO, SKIP = ({"label": label, "confidence": 0.9} for label in ("yes", "no", "skip"))


def to(route):
    return {"label": route, "confidence": 0.9}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def mail(address):
    return call("send_mail", to=address, subject="Your stay", body="See you soon.")


def always(reply):
    return wk.FunctionLLM(lambda _: reply if isinstance(reply, str) else json.dumps(reply))


def saying(*replies, **roles):
    usual = {"memory": always({"label": "no"}), "remember": always(SKIP)}
    return {"default": wk.ScriptedLLM(replies), **usual, **roles}


def prompts_of(run):
    return str([event.data["messages"] for event in run.events if event.kind == "llm"])


@pytest.fixture
def pages(tmp_path):
    (folder := tmp_path / "pages").mkdir()
    (folder / "breakfast.md").write_text("Breakfast is served from 7 to 10.")
    (folder / "停车.md").write_text("停车每晚 40 元。", encoding="utf-8")
    return folder


@pytest.fixture
def inbox(monkeypatch):
    class Inbox:
        def __init__(self):
            self.mails = []

        async def handle_DATA(self, server, session, envelope):
            message = message_from_bytes(envelope.content, policy=policy.default)
            self.mails.append((*envelope.rcpt_tos, message.get_content().strip()))
            return "250 OK"

    monkeypatch.setattr(socket, "getfqdn", lambda *_: "client.example")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inbox = Inbox()
    inbox.smtp = Smtp("127.0.0.1", port, sender="desk@hotel.example", security="none")
    controller = Controller(inbox, "127.0.0.1", port, server_hostname="test")
    controller.start()
    yield inbox
    controller.stop()


def test_a_guest_asks_books_and_has_mail_sent_to_two_people(tmp_path, pages, inbox):
    asked = []

    def execute(statement, *values):
        with closing(sqlite3.connect(tmp_path / "hotel.db")) as db, db:
            return db.execute(statement, values).fetchall()

    execute("CREATE TABLE bookings (guest, people, phone)")
    execute("INSERT INTO bookings VALUES ('guest8', 6, 'private')")

    @wk.tool()
    def my_bookings(user: str):
        """List the guest's bookings."""
        return execute("SELECT people, phone FROM bookings WHERE guest = ?", user)

    @wk.tool(risky=True)
    def book_table(user: str, people: int, phone: str):
        """Book a table in the restaurant."""
        execute("INSERT INTO bookings VALUES (?, ?, ?)", user, people, phone)
        return "Table 4"

    options = {"smtp": inbox.smtp, "moderate": True, "prompts": "guided"}
    actions = [my_bookings, book_table]
    flow = assistant(tmp_path / "desk", documents=pages, actions=actions, **options)
    later = iter(
        ["Book for two, on +44 20 7946 0958.", "Booked?", "Tell bob@b.example.", "And me."]
    )
    body = call("send_mail", to="[EMAIL_2]", subject="Dinner", body="Ring [PHONE_1].")
    llm = saying(
        *(to("documents"), ("from 7 to 10", YES)),
        *(to("action"), to("book_table"), call("book_table", people=2, phone="[PHONE_1]")),
        *(to("action"), to("my_bookings"), call("my_bookings")),
        *(to("action"), to("send_mail"), body),
        *(to("action"), to("send_mail"), mail("[EMAIL_1]")),
        moderate=always(SAFE),
    )

    def guest(question):
        asked.append(question.text)
        return "approve" if question.kind == "approval" else next(later)

    first = {"text": "I am ann@a.example. When is breakfast?", "turns": 5}
    run = flow.run(GUEST | first, llm=llm, reviewer=guest)
    assert (run.status, asked[0]) == (
        "completed",
        "Breakfast is served from 7 to 10. (breakfast.md)",
    )
    assert execute("SELECT * FROM bookings")[1:] == [("guest7", 2, "+44 20 7946 0958")]
    assert inbox.mails == [
        ("bob@b.example", "Ring +44 20 7946 0958."),
        ("ann@a.example", "See you soon."),
    ]
    assert asked[2:4] == ["Done. Table 4", "2, [PHONE_1]"]
    assert asked[4].startswith("Approve send_mail(to='bob@b.example'")
    facts = wk.agents.Memory(tmp_path / "desk/memory.db").facts("guest7")
    audit = wk.agents.AuditTrail(tmp_path / "desk/audit.db").entries()
    for text in (prompts_of(run), str(facts), str(audit), str(run.state["history"])):
        assert ".example" not in text and "7946" not in text


@pytest.mark.parametrize(
    ("text", "tool", "arguments", "answer", "reply"),
    [
        ("Open one", "open_ticket", {"subject": "Lamp"}, "yes", "Done. id: 1; subject: Lamp; "),
        ("开个工单", "open_ticket", {"subject": "灯"}, "取消", "您没有同意"),
        ("My tickets?", "list_tickets", {}, None, "I found nothing."),
        ("Ticket 9?", "read_ticket", {"number": 9}, None, "This user has no ticket 9."),
    ],
)
def test_code_words_what_came_of_a_guided_action(tmp_path, text, tool, arguments, answer, reply):
    llm = saying(to("action"), to(tool), call(tool, **arguments))
    flow = assistant(tmp_path, prompts="guided")
    run = flow.run(GUEST | {"text": text}, llm=llm, reviewer=lambda _: answer)
    assert run.state["reply"].startswith(reply)


@pytest.mark.parametrize(
    "replies",
    [
        [{"label": "close_ticket", "confidence": 0.3}],
        [to("close_ticket"), "I have closed it."],
        [to("close_ticket"), call("close_ticket", number="that one")],
        [to("close_ticket"), call("open_ticket", subject="Close it")],
    ],
    ids=["unsure", "only claimed", "bad arguments", "another tool"],
)
def test_a_guided_action_that_is_not_done_goes_to_staff(tmp_path, replies):
    flow = assistant(tmp_path, prompts="guided")
    run = flow.run(GUEST | {"text": "Close it"}, llm=saying(to("action"), *replies))
    assert (run.questions[0].node, run.state["reply"]) == ("escalate", None)


def test_send_mail_as_the_only_action_reaches_the_server_only_after_approval(tmp_path, inbox):
    flow = assistant(tmp_path, actions=[send_mail], smtp=inbox.smtp)
    llm = saying(to("action"), mail("[EMAIL]"), ("Sent to [EMAIL]", "Sent."))
    run = flow.run(GUEST | {"text": "请发邮件到ann@a.example。"}, llm=llm)
    assert (run.status, inbox.mails) == ("waiting", [])
    run = flow.resume(run, answer="确认", llm=llm)
    assert (run.state["reply"], inbox.mails) == ("Sent.", [("ann@a.example", "See you soon.")])
    assert "ann@" not in prompts_of(run)


RESUME = """
import sys, wfkit as wk
flow = wk.recipes.assistant(sys.argv[1], actions=[wk.recipes.send_mail])
run = flow.resume(sys.argv[2], sys.argv[1] + "/runs.db", "approve", wk.ScriptedLLM(["Sent."]))
assert run.state["reply"] == "Sent.", run
"""


def test_mail_to_an_address_from_an_earlier_run_is_approved_in_another_process(tmp_path):
    flow = assistant(tmp_path, actions=[send_mail])
    first = flow.run(GUEST | {"text": "I am ann@a.example."}, llm=saying(to("chat"), "Hello."))
    kept = {key: first.state[key] for key in ("user", "history", "placeholders")}
    llm = wk.ScriptedLLM([{"label": "no"}, to("action"), mail("[EMAIL]")])
    run = flow.run(kept | {"text": "Mail me."}, llm=llm, store=tmp_path / "runs.db")
    assert run.questions[0].arguments["to"] == "ann@a.example"
    subprocess.run([sys.executable, "-c", RESUME, str(tmp_path), run.id], check=True, timeout=60)
    assert [message["To"] for message in Office(tmp_path).outbox] == ["ann@a.example"]


def test_an_address_in_a_history_without_its_placeholders_is_not_guessed(tmp_path):
    history = [{"role": "user", "content": "I am [EMAIL]."}]
    state = GUEST | {"text": "Mail me, not bob@b.example.", "history": history}
    llm = saying(to("action"), mail("[EMAIL]"), ("unclear", "Which address?"))
    run = assistant(tmp_path, actions=[send_mail]).run(state, llm=llm)
    assert run.state["reply"] == "Which address?"


def test_an_evaluation_reaches_no_mail_server(tmp_path, inbox):
    cases = pd.DataFrame([GUEST | {"text": "Mail ann@a.example.", "label": "action"}])
    result = wk.evaluate(
        assistant(tmp_path, smtp=inbox.smtp),
        cases,
        llm=saying(to("action"), mail("[EMAIL]"), ("Sent to", "Sent.")),
        columns=["user"],
        reviewer=lambda case, question: "approve",
        scorers={"sent": lambda case, run, *, world: len(Office(world).outbox)},
    )
    assert (result.metrics["sent"], inbox.mails, Office(tmp_path).outbox) == (1, [], [])


@pytest.mark.parametrize(
    "verdict",
    [HARMFUL, {"label": "safe", "confidence": 0.2}, {"label": "safe"}, wk.ModelError("Down.")],
)
@pytest.mark.parametrize("passed", [[], [SAFE]], ids=["message", "reply"])
def test_what_is_not_surely_safe_goes_to_a_person(tmp_path, verdict, passed):
    llm = saying(to("chat"), "草稿", moderate=wk.ScriptedLLM([*passed, verdict]))
    run = assistant(tmp_path, moderate=True).run(GUEST | {"text": "你好"}, llm=llm)
    assert (run.questions[0].node, run.state["reply"]) == ("escalate", None)
    assert ("chat" in run.path) == bool(passed)


@pytest.mark.parametrize("text", ["I will burn your hotel down.", "我要放火烧了你们酒店"])
def test_one_option_keeps_a_harmful_message_from_every_other_model_call(tmp_path, text):
    llm = {"moderate": wk.ScriptedLLM([(text, HARMFUL)]), "default": wk.ScriptedLLM([])}
    run = assistant(tmp_path, moderate=True).run(GUEST | {"text": text}, llm=llm)
    assert run.path == ["receive", "moderate", "escalate"]
    assert "It seems harmful." in run.questions[0].text


def test_a_stopped_message_is_kept_from_later_turns(tmp_path):
    llm = saying(to("chat"), "Hello.", moderate=wk.ScriptedLLM([HARMFUL, SAFE, SAFE]))
    flow, answers = assistant(tmp_path, moderate=True), iter(["We cannot help.", "Hi"])
    run = flow.run(
        GUEST | {"text": "A threat.", "turns": 2}, llm=llm, reviewer=lambda _: next(answers)
    )
    assert (run.state["reply"], prompts_of(run).count("A threat.")) == ("Hello.", 1)


def test_an_answer_to_a_clarifying_question_is_checked_too(tmp_path):
    unsure = {"label": "chat", "confidence": 0.1}
    llm = saying(unsure, "?", "!", moderate=wk.ScriptedLLM([SAFE, SAFE, HARMFUL]))
    flow = assistant(tmp_path, moderate=True)
    run = flow.resume(flow.run(GUEST | {"text": "Hm"}, llm=llm), answer="A threat.", llm=llm)
    assert "stopped the message" in run.questions[0].text


@pytest.mark.parametrize(
    ("text", "label", "confidence", "answer", "kept"),
    [
        ("我对花生过敏。", "keep", 0.9, None, True),
        ("I can't remember my PIN.", "skip", 0.9, None, False),
        ("我对花生过敏。", "keep", 0.3, "是", True),
        ("I am tired.", "keep", 0.3, "no", False),
    ],
)
@pytest.mark.parametrize("options", [{"prompts": "guided"}, {"remember": "model"}])
def test_a_model_decides_what_is_remembered_and_the_user_if_it_is_unsure(
    tmp_path, options, text, label, confidence, answer, kept
):
    llm = saying(to("chat"), "Ok.", remember=always({"label": label, "confidence": confidence}))
    flow = assistant(tmp_path, **options)
    run = flow.run(GUEST | {"text": text}, llm=llm)
    run = flow.resume(run, answer=answer, llm=llm) if answer else run
    assert run.status == "completed"
    assert wk.agents.Memory(tmp_path / "memory.db").facts("guest7") == ([text] if kept else [])


def test_a_search_is_reworded_once_and_without_a_sure_answer_a_person_is_called(tmp_path, pages):
    flow = assistant(tmp_path, documents=pages, prompts="guided")
    asking, found = GUEST | {"text": "泊位多少钱"}, [to("documents"), {"words": "停车"}]
    assert flow.run(asking, llm=saying(*found, YES)).state["reply"] == "停车每晚 40 元。 (停车.md)"
    for verdict in (NO, YES | {"confidence": 0.3}):
        run = flow.run(asking, llm=saying(*found, verdict))
        assert (run.questions[0].node, run.state["reply"]) == ("escalate", None)


def test_the_reply_quotes_and_cites_the_passage_that_the_model_accepted(tmp_path, pages):
    (pages / "dogs.md").write_text("# Dogs\n\n## Fee\n\nDogs pay 9 euros. Ask ann@a.example.")
    (pages / "a.md").write_text("Hot dogs, dogs!")
    flow = assistant(tmp_path, documents=pages, prompts="guided")
    run = flow.run(GUEST | {"text": "Dogs?"}, llm=saying(to("documents"), ("Hot", NO), YES))
    assert run.state["reply"] == "Fee: Dogs pay 9 euros. Ask [EMAIL_1]. (dogs.md)"
    assert "ann@" not in prompts_of(run)


def test_guided_routing_has_examples_of_each_route_in_both_languages(tmp_path, pages):
    for web, routes in ((pages, {"web"}), (None, set())):
        flow = assistant(tmp_path, documents=pages, web=web, prompts="guided")
        run = flow.run(GUEST | {"text": "Hi"}, llm=saying(to("chat"), "Hello."))
        turns = next(event.data["messages"] for event in run.events if event.kind == "llm")[1:-1]
        shown = {
            (json.loads(reply["content"])["label"], text["content"].isascii())
            for text, reply in zip(turns[::2], turns[1::2], strict=True)
        }
        assert shown == set(product({"documents", "action", "chat", *routes}, (True, False)))


def test_when_unsure_the_guided_assistant_offers_its_routes(tmp_path, pages):
    flow = assistant(tmp_path, documents=pages, web=pages, prompts="guided")
    llm = saying({"label": "web", "confidence": 0.3}, "你好。")
    run = flow.run(GUEST | {"text": "那个"}, llm=llm)
    assert run.questions[0].text.endswith("4. 只是聊聊")
    assert flow.resume(run, answer="第四个", llm=llm).state["answered_by"] == "chat"


@pytest.mark.parametrize(
    "gate", ["threshold", "answer_threshold", "remember_threshold", "safety_threshold"]
)
def test_each_decision_can_be_swept_and_leads_to_a_person(tmp_path, pages, gate):
    verdicts = {"route": to("documents"), "check": YES, "moderate": SAFE}
    verdicts |= {"remember": {"label": "keep", "confidence": 0.9}, "reword": {"words": "meal"}}
    result = wk.sweep(
        assistant(tmp_path, documents=pages, moderate=True, prompts="guided"),
        pd.DataFrame([GUEST | {"text": "When is breakfast?", "label": "documents"}]),
        {gate: [0.5, 0.95]},
        llm={role: always(reply) for role, reply in verdicts.items()},
        columns=["user"],
        reviewer=lambda case, question: "no",
    )
    assert list(result.table["human_rate"]) == [0, 1]


@pytest.mark.parametrize(("threshold", "status"), [(0.5, "completed"), (0.95, "waiting")])
def test_an_agents_answer_can_be_checked_against_what_it_read(tmp_path, pages, threshold, status):
    (pages / "spa.md").write_text("Book the spa at ann@a.example.")
    look_ups = call("search_documents", query="spa"), call("read_document", name="breakfast.md")
    verdict = (
        "spa at [EMAIL].\n- Breakfast is served",
        {"label": "supported", "confidence": 0.9},
    )
    run = assistant(tmp_path, documents=pages).run(
        GUEST | {"text": "A massage after breakfast?"},
        llm=saying(to("documents"), *look_ups, "Yes, from 10.", verdict),
        params={"answer_threshold": threshold},
    )
    assert (run.status, run.state["reply"] is None) == (status, status == "waiting")


def test_an_unsure_no_does_not_spare_the_search_of_memory(tmp_path):
    flow, state = assistant(tmp_path), GUEST | {"text": "Which pillow?"}
    wk.agents.Memory(tmp_path / "memory.db").add("guest7", "Likes a firm pillow.")
    for threshold, known in ((0, []), (0.6, ["Likes a firm pillow."])):
        llm = saying(to("chat"), "Hm.", memory=always({"label": "no", "confidence": 0.3}))
        run = flow.run(state, llm=llm, params={"recall_threshold": threshold})
        assert run.state["memories"] == known
