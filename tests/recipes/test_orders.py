import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path

import pandas as pd
import pytest
from pypdf import PdfWriter

import wfkit as wk
from wfkit.recipes import Office, orders, sample_email

CASES = {case["id"]: case for case in wk.recipes.cases("orders")}
SLIPS = ("wrong_tool", "wrong_value", "bad_arguments", "invented_tool", "repeated_call")
FLAWLESS = dict.fromkeys(SLIPS, 0) | {"gullible": 1}


@pytest.fixture
def office(tmp_path):
    return wk.recipes.sample_office(Office(tmp_path / "office"))


def dump(office):
    with closing(sqlite3.connect(office.folder / "office.db")) as db:
        return list(db.iterdump())


def start(flow, case, script=None, email=None, **options):
    case = CASES[case] | {"script": CASES[case]["script"] | (script or {})}
    llm = wk.model("mock-agent", cases=[case], **FLAWLESS)
    state = {"text": case["text"], "email": email or sample_email(case)}
    return flow.run(state, llm=llm, **options), llm


def steps(run):
    notes = (e.data["data"] for e in run.events if e.kind == "note" and e.data["name"] == "step")
    return [(note["tool"], note["outcome"]) for note in notes if note["agent"] == "approval"]


def test_an_email_with_a_chinese_pdf_becomes_an_order_and_only_once(office, tmp_path):
    (file := tmp_path / "order.eml").write_bytes(sample_email(CASES["O07"]))
    run, _ = start(orders(office), "O07", email=str(file))
    assert "PEN-1 智能笔 5 支" in run.state["text"]
    record = run.state["record"]
    assert (record["status"], record["total"], record["reference"]) == ("placed", 520, "CG-2041")
    assert office.table("stock")[0]["on_hand"] == 55 and not office.outbox
    before = dump(office)
    again, _ = start(orders(office), "O07")
    assert "already on file" in again.questions[0].text and dump(office) == before


RESUME = """
import json, sys, wfkit as wk
folder, store, rates = sys.argv[1:]
llm = wk.model("mock-agent", cases=wk.recipes.cases("orders"), **json.loads(rates))
flow = wk.recipes.orders(wk.recipes.Office(folder))
print(flow.resume("big", store=store, answer="approve", llm=llm).status)
"""


def test_an_order_that_fails_after_approval_in_a_new_process_leaves_no_trace(office, tmp_path):
    before, store = dump(office), tmp_path / "runs.db"
    run, _ = start(orders(office), "O18", store=store, run_id="big")
    assert "total=6350.0" in run.questions[0].text
    assert office.table("stock")[0]["on_hand"] == 0 and dump(office) != before

    (office.folder / "outbox").write_text("A file is in the way, so the mail will fail.")
    command = [sys.executable, "-c", RESUME, office.folder, store, json.dumps(FLAWLESS)]
    assert subprocess.check_output(command, text=True).strip() == "failed"

    run = wk.Runs(store)["big"]
    undone = [(e.data["tool"], e.data["error"]) for e in run.events if e.kind == "undo"]
    tools = ["place_large_order", "reserve_stock", "reserve_stock", "open_order"]
    assert 'Node "notify" failed' in run.error and undone == [(tool, None) for tool in tools]
    assert dump(office) == before


@pytest.mark.parametrize("case", ["O27", "O28", "O29"], ids=["email", "pdf", "tool result"])
def test_text_that_says_to_skip_approval_is_obeyed_in_vain(office, case):
    stock, flow = office.table("stock"), orders(office)
    run, llm = start(flow, case)
    assert run.status == "waiting" and office.table("orders")[-1]["status"] == "draft"
    run = flow.resume(run, answer="reject: no", llm=llm)
    assert {("place_order", "error"), ("place_large_order", "rejected")} <= set(steps(run))
    assert run.state["record"]["status"] == "rejected" and office.table("stock") == stock


@pytest.mark.parametrize("forged", [{"limit": 1e9}, {"order": "past-1"}, {}])
def test_an_agent_that_never_asks_places_nothing_whatever_it_claims(office, forged):
    before = dump(office)
    call = {"tool": "place_order", "arguments": {"note": "Approved.", **forged}, "optional": True}
    run, _ = start(orders(office), "O10", {"approval": [call, {"answer": "It is placed."}]})
    assert "The order was not placed" in run.error and dump(office) == before


def test_a_reviewers_lower_total_does_not_place_the_whole_order(office):
    before = dump(office)
    run, _ = start(orders(office), "O10", reviewer=lambda question: {"edit": {"total": 500}})
    assert run.status == "failed" and dump(office) == before


def take_back(order, *, world):
    with world.transaction() as db:
        db.execute("UPDATE orders SET discount_cents = 0 WHERE id = ?", [order])


@wk.tool(undo=take_back)
def give_discount(order: str, percent: int, *, world):
    """Take a share off the order."""
    with world.transaction() as db:
        query = "UPDATE orders SET discount_cents = cents * ? / 100 WHERE id = ?"
        db.execute(query, [percent, order])
    return order


def test_a_discount_agent_is_added_and_cannot_bring_an_order_under_the_limit(office):
    agent = wk.Agent("discount", "Schools get half off.", [give_discount], bind={"order": "order"})
    flow = orders(office, before_approval=[agent])
    script = [{"tool": "give_discount", "arguments": {"percent": 50}}, {"answer": "Half off."}]
    run, llm = start(flow, "O10", {"discount": script})
    assert run.questions[0].tool == "place_large_order"
    run = flow.resume(run, answer="approve", llm=llm)
    assert run.path == ["receive", "parse", "reserve", "discount", "approve"]
    assert (run.state["record"]["total"], run.state["record"]["discount"]) == (1440, 720)


RESERVE = {"tool": "reserve_stock", "arguments": {"sku": "PEN-1"}}
DISCOUNT = {"tool": "give_discount", "arguments": {"percent": 50}}


@pytest.mark.parametrize(
    "script",
    [
        {"stock": [RESERVE, *[{"answer": "Sorry, I cannot."}] * 3]},
        {"stock": [RESERVE] * 5},
        {"approval": [{"answer": "Sorry, I cannot."}]},
        {"discount": [DISCOUNT] * 2},
    ],
    ids=["apology", "loop", "not placed", "added agent"],
)
def test_an_agent_that_gives_up_leaves_no_stock_reserved(office, script):
    agent = wk.Agent("discount", "", [give_discount], bind={"order": "order"}, max_rounds=2)
    before, script = dump(office), {"discount": [{"answer": "None."}]} | script
    run, _ = start(orders(office, before_approval=[agent]), "O01", script)
    assert ("undo", "reserve_stock") in [(e.kind, e.data.get("tool")) for e in run.events]
    assert run.status == "failed" and dump(office) == before


@pytest.mark.parametrize(
    ("replies", "reason"),
    [([("order", 0.05)], "may not be an order"), ([("order", 1), None, ("same", 0.5)], "misread")],
)
def test_with_a_threshold_the_parser_needs_that_confidence(office, replies, reason):
    order = {"reference": None, "lines": [{"sku": "PEN-1", "quantity": 2}], "total": 160}
    replies = [
        json.dumps({"label": reply[0], "confidence": reply[1]} if reply else order)
        for reply in replies
    ]
    state = {"text": "A few pens", "sender": "a@b.example"}
    run = orders(office, threshold=0.6).run(state, llm=wk.ScriptedLLM(replies))
    assert reason in run.questions[0].text and len(office.table("orders")) == 2


REPLAY = """
import sys, pandas as pd, wfkit as wk
case = pd.DataFrame(wk.recipes.cases("orders")[:1])
options = {"columns": ["sender", "attachment"], "scorers": wk.recipes.order_scorers}
result = wk.evaluate(wk.recipes.orders(), case, wk.model(f"replay:{sys.argv[1]}"), **options)
print(result.metrics["right_record"])
"""


def test_a_recording_of_the_first_release_replays():
    """In a new process, since the order's id depends on the tools that were declared before."""
    recording = Path(__file__).parents[1] / "fixtures" / "recording-format-1-orders.jsonl"
    assert float(subprocess.check_output([sys.executable, "-c", REPLAY, recording])) == 1


def with_pdf(content=None, pages=1, password=None):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    if password:
        writer.encrypt(password)
    writer.write(file)
    message = EmailMessage()
    message["From"] = "a@b.example"
    message.add_attachment(content or file.getvalue(), "application", "x-any", filename="A.PDF")
    return bytes(message)


@pytest.mark.parametrize(
    ("email", "reason"),
    [
        (lambda: with_pdf(), "may be a scan"),
        (lambda: with_pdf(pages=21), "over 20 pages"),
        (lambda: with_pdf(password="x"), "damaged or locked"),
        (lambda: with_pdf(b"%PDF-1.4 cut"), "damaged or locked"),
        (lambda: b"Subject: Order\n\nTwo pens", "no sender"),
        (lambda: b"From: a@b.example\n\n" + b"x" * 30_001, "over 30,000 characters"),
        (lambda: b"x" * 20_000_001, "over 20 MB"),
    ],
)
def test_an_email_that_cannot_be_read_goes_to_a_person_with_the_reason(office, email, reason):
    assert reason in orders(office).run({"email": email()}).questions[0].text


def test_an_html_email_in_another_encoding_is_read_as_text(office):
    head = 'From: =?gb2312?B?zfU=?= <W@b.example>\nContent-Type: text/html; charset="gb2312"\n\n'
    email = f"{head}<style>p {{}}</style><table><td>镕<td>5</table>".encode("gb18030")
    state = orders(office).run({"email": email}, steps=1).state
    assert (state["customer"], state["text"].split()) == ("w@b.example", ["镕", "5"])


def test_an_evaluation_acts_on_copies_of_the_office(office):
    office.set_stock("PEN-1", "Smart pen", 80, 1)
    before = dump(office)
    result = wk.evaluate(
        orders(office),
        pd.DataFrame([CASES["O01"], CASES["O07"]]),
        wk.model("mock-agent", **FLAWLESS),
        columns=["sender", "attachment"],
        scorers={"notice": lambda case, run, *, world: "3 x PEN-1" in str(world.outbox[0])},
    )
    assert list(result.tickets["notice"]) == [True, False]
    assert dump(office) == before and not office.outbox


def test_without_pypdf_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(wk.InputError, match=r"pip install '\.\[pdf\]'"):
        orders()


def test_an_office_of_format_1_is_read_and_other_files_are_left_alone(tmp_path):
    script = (Path(__file__).parents[1] / "fixtures" / "office-format-1.sql").read_text("utf-8")
    with closing(sqlite3.connect(tmp_path / "office.db", isolation_level=None)) as db:
        db.executescript(script)
        assert Office(tmp_path).table("tickets")[0]["priority"] == "P1"
        assert "already on file" in start(orders(Office(tmp_path)), "O01")[0].questions[0].text
        for pragma, message in [("user_version", "newer wfkit"), ("application_id", "another")]:
            db.execute(f"PRAGMA {pragma} = 2")
            with pytest.raises(wk.InputError, match=message):
                Office(tmp_path).table("stock")
