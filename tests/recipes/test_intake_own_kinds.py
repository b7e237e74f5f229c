"""Intake at a letting agency, whose kinds share nothing with the sample's."""

import json
from datetime import date
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field

import wfkit as wk

KINDS = Path(__file__).parents[1] / "fixtures" / "kinds-format-1.yaml"
PRIORITIES = ["emergency", "soon", "routine"]


class Repair(BaseModel):
    """Something in the flat is broken or leaks."""

    flat: str | None = Field(description="The flat's number")
    trade: Literal["plumber", "electrician", "locksmith"]
    danger: bool
    days: int | None

    copied: ClassVar = ["flat"]
    priority_rules: ClassVar = {
        "emergency": [
            {"danger": True},
            {"trade": ["plumber", "locksmith"], "days": {"at_least": 3}},
        ],
        "soon": {"flat": {"given": True}},
    }


class Notice(BaseModel):
    """租客要搬走。"""

    leaves: date | None = Field(alias="搬出日期")
    deposit: float | None = Field(alias="押金")

    copied: ClassVar = ["押金"]
    default_priority: ClassVar = "soon"
    priority_rules: ClassVar = {
        "emergency": {"搬出日期": {"below": date(2031, 1, 1)}, "押金": {"above": 5000}}
    }


MODELS = {"repair": Repair, "退租": Notice, "thanks": "The tenant is pleased, and wants nothing."}
TAP = {"flat": "4B", "trade": "plumber", "danger": False, "days": 1}
DRIP = "The tap in 4B has dripped since yesterday."
MESSAGES = [
    (DRIP, "repair", TAP, "soon"),
    ("No water in 4B for 3 days.", "repair", TAP | {"days": 3}, "emergency"),
    ("插座冒火花", "repair", TAP | {"flat": None, "danger": True}, "emergency"),
    ("A tap is stiff.", "repair", TAP | {"flat": None, "days": None}, "routine"),
    (
        "2030年5月1日搬，押金６,０００元",
        "退租",
        {"搬出日期": "2030-05-01", "押金": 6000},
        "emergency",
    ),
    ("2031年5月1日搬，押金6000元", "退租", {"搬出日期": "2031-05-01", "押金": 6000}, "soon"),
    ("我想退租", "退租", {"搬出日期": None, "押金": None}, "soon"),
    ("Thank you for the new door!", "thanks", {}, "routine"),
]
RIGHT = {"label": "right", "confidence": 0.8}
CASES = [
    {"id": f"T{n}", "text": text, "label": kind, "script": {"extract": fields, "check": RIGHT}}
    | {"expected": {"priority": priority, "fields": fields}}
    for n, (text, kind, fields, priority) in enumerate(MESSAGES)
]
SURE, UNSURE = ({"label": "repair", "confidence": confidence} for confidence in (0.9, 0.3))


@pytest.fixture
def office(tmp_path):
    return wk.recipes.Office(tmp_path / "office")


def filed(office, replies, *answers, text=DRIP, kinds=KINDS, **arguments):
    """The questions that a stored run asked, and the ticket's row."""
    flow, store = wk.recipes.intake(office, kinds, **arguments), office.folder.parent / "runs.db"
    asked = []
    with wk.ScriptedLLM(replies) as llm:
        run = flow.run({"text": text}, llm=llm, store=store)
        for answer in answers:
            asked.append(run.questions[0].text)
            run = flow.resume(run.id, store=store, answer=answer, llm=llm)
    assert run.status == "completed", run
    ticket = office.table("tickets")[-1]
    return asked, ticket | {"fields": json.loads(ticket["fields"] or "null")}


@pytest.mark.parametrize("prompts", ["standard", "guided"])
@pytest.mark.parametrize("own", [{"kinds": KINDS}, {"kinds": MODELS, "priorities": PRIORITIES}])
def test_each_message_is_filed_with_the_users_kind_fields_and_priority(office, own, prompts):
    flow = wk.recipes.intake(office, **own, threshold=0, prompts=prompts)
    llm = wk.model("mock-agent", cases=CASES, accuracy=1, bad_arguments=0, wrong_value=0)
    for case in CASES:
        assert flow.run({"text": case["text"]}, llm=llm).status == "completed"
    rows = office.table("tickets")
    assert [
        (r["text"], r["kind"], json.loads(r["fields"]), r["priority"]) for r in rows
    ] == MESSAGES
    assert {row["status"] for row in rows} == {"filed"}


def test_the_model_is_shown_the_users_descriptions_and_nothing_of_the_sample(office):
    with wk.ScriptedLLM([SURE, TAP]) as llm:
        run = wk.recipes.intake(office, KINDS).run({"text": DRIP}, llm=llm)
    sent = str([event.data["messages"] for event in run.events if event.kind == "llm"])
    assert "租客要搬走。" in sent and "Someone could be hurt" in sent and "complaint" not in sent
    assert run.status == "waiting"


@pytest.mark.parametrize("guess", [UNSURE, {"label": "repair"}])
def test_under_the_threshold_a_person_names_the_kind_and_confirms(office, guess):
    asked, ticket = filed(office, [guess], "thanks", "confirm", threshold=0.6)
    assert asked[0] == "What kind of message is this?"
    assert (ticket["kind"], ticket["status"]) == ("thanks", "confirmed")


def test_fields_that_fail_their_check_go_to_a_person_however_sure_the_model_is(office):
    invented = TAP | {"flat": "9Z"}
    asked, ticket = filed(office, [SURE, invented], "confirm", threshold=0.6)
    assert "9Z" in asked[0] and "9Z" not in str(ticket["fields"])


@pytest.mark.parametrize(
    "verdict", [RIGHT | {"confidence": 0.05}, {"label": "right"}, RIGHT | {"label": "wrong"}]
)
def test_fields_that_the_check_doubts_go_to_a_person(office, verdict):
    asked, ticket = filed(office, [SURE, TAP, (DRIP, verdict)], "确认", threshold=0.6)
    assert "not sure that the fields are right" in asked[0] and ticket["status"] == "confirmed"


def test_the_check_of_the_fields_can_be_left_out(office):
    flow = wk.recipes.intake(office, KINDS, threshold=0.6)
    flow.params["fields_threshold"] = None
    with wk.ScriptedLLM([SURE, TAP]) as llm:
        assert flow.run({"text": DRIP}, llm=llm).state["status"] == "filed"


def test_the_users_examples_are_shown_as_earlier_turns(office, tmp_path):
    example = "    examples:\n      Sparks in 2A: {flat: 2A, trade: electrician, danger: true}\n"
    file = tmp_path / "kinds.yaml"
    file.write_text(KINDS.read_text("utf-8").replace("  退租:", f"{example}  退租:"), "utf-8")
    with wk.ScriptedLLM([SURE, TAP]) as llm:
        run = wk.recipes.intake(office, file).run({"text": DRIP}, llm=llm)
    naming, filling = (event.data["messages"] for event in run.events if event.kind == "llm")
    shown, fields, asked = (message["content"] for message in filling[1:])
    assert "Sparks in 2A" in str(naming) and (shown, asked) == ("Sparks in 2A", DRIP)
    assert json.loads(fields) == {
        "flat": "2A",
        "trade": "electrician",
        "danger": True,
        "days": None,
    }


@pytest.mark.parametrize(
    "answer",
    ["danger: yes; flat = null", "Danger：是；flat：无", {"danger": True, "flat": None}],
)
def test_a_persons_correction_needs_no_model_and_sets_the_priority_again(office, answer):
    _, ticket = filed(office, [SURE, TAP], "send back", answer, "confirm")
    assert ticket["fields"] == TAP | {"danger": True, "flat": None}
    assert ticket["priority"] == "emergency"


def test_a_person_gives_the_users_own_kind_and_priority(office):
    answers = ["退回", "退租。", "cancel", "Routine", "通过"]
    _, ticket = filed(office, [SURE, TAP, {"搬出日期": None, "押金": None}], *answers)
    assert (ticket["kind"], ticket["priority"]) == ("退租", "routine")


def test_a_listed_model_is_named_by_its_class(office):
    replies = [SURE | {"label": "Repair"}, TAP, RIGHT]
    own = {"priorities": PRIORITIES, "threshold": 0.6}
    _, ticket = filed(office, replies, kinds=[Repair, Notice], **own)
    assert (ticket["kind"], ticket["priority"]) == ("Repair", "soon")


def test_a_negative_number_counts_as_copied(office):
    fields = {"搬出日期": None, "押金": -20}
    replies = [SURE | {"label": "退租"}, fields, RIGHT]
    _, ticket = filed(office, replies, text="押金-20元", threshold=0.6)
    assert ticket["fields"] == fields


def test_the_thresholds_of_the_kind_and_of_the_fields_can_be_swept():
    guesses = [{"label": "thanks", "confidence": 0.3}, {"label": "repair", "confidence": 0.9}]
    cases = [
        CASES[0] | {"id": str(n), "script": CASES[0]["script"] | {"classify": guess}}
        for n, guess in enumerate(guesses)
    ]
    llm = wk.model("mock-agent", cases=cases, bad_arguments=0, wrong_value=0)
    flow = wk.recipes.intake(kinds=KINDS)
    grid = {"fields_threshold": [0.7, 0.9], "threshold": [0.2, 0.6, 1]}
    table = wk.sweep(flow, pd.DataFrame(cases), llm=llm, grid=grid).table
    assert list(table.sort_values(list(grid))["auto_rate"]) == [1, 0.5, 0, 0.5, 0, 0]


@pytest.mark.parametrize("arguments", [{}, {"kinds": str(KINDS)}])
def test_a_suite_runs_intake_on_a_file_with_other_labels(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(CASES)[["text", "label"]].to_csv("their.csv", index=False)
    suite = {"tickets": "their.csv", "workflow": "intake", "arguments": arguments}
    Path("suite.yaml").write_text(json.dumps(suite | {"threshold": 0}))
    llm = wk.model("mock-agent", cases=CASES, accuracy=1, bad_arguments=0, wrong_value=0)
    [result] = wk.run_suite("suite.yaml", llm).evaluations.values()
    assert (result.metrics["accuracy"], result.metrics["auto_rate"]) == (1, 1)
    assert result.run("1").state["fields"] == (TAP if arguments else {})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "line 2: The file has format 2, which needs a newer wfkit"),
        ("kinds:", "kind:", 'line 4: There is no setting "kind". Did you mean "kinds"'),
        ("soon, routine]", "soon, Soon]", "line 3: priorities is a list of different names"),
        ("[emergency, soon, routine]", "a, b", 'line 3: "priorities:" has .*Expected a list'),
        ("type: integer", "type: interger", 'line 11: "days" has the unknown type.*"integer"'),
        ("搬出日期: date", "搬出日期: []", 'line 20: "choices:" is missing or empty'),
        ("type: number,", "type: date,", 'line 21: "押金" cannot be copied'),
        ("{danger: true}", "{dangr: true}", 'line 5: .*unknown field "dangr". Did you mean'),
        ("{danger: true}", "danger == true", "line 5: .*A rule gives fields and their values"),
        ("[plumber, locksmith]", "roofer", "line 5: .*\"trade\" is never 'roofer'"),
        ("at_least", "atleast", 'line 5: .*no comparison "atleast". Did you mean "at_least"'),
        ("given: true", "above: 3", 'line 5: .*"above" compares numbers or dates'),
        ("priority: soon", "priority: P1", 'line 17: .*"P1" is not among the priorities'),
        ("default_priority: soon", "examples: {Bye: {押: 1}}", 'line 17: .*unknown field "押"'),
        ("default_priority: soon", "examples: {Bye: {押金: all}}", 'line 17: .*"Bye", 押金'),
        ("  thanks:", "  repair:", "line 25: This is not valid YAML: found duplicate key"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(tmp_path, old, new, message):
    file = tmp_path / "kinds.yaml"
    file.write_text(KINDS.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(wk.InputError, match=f"kinds.yaml, {message}"):
        wk.recipes.intake(kinds=file)


def test_a_type_may_be_typed_in_capitals_or_full_width(office, tmp_path):
    file = tmp_path / "kinds.yaml"
    file.write_text(KINDS.read_text("utf-8").replace("integer", "Ｉnteger"), "utf-8")
    assert filed(office, [SURE, TAP], "confirm", kinds=file)[1]["fields"] == TAP


class Forgetful(BaseModel):
    priority_rules: dict = {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kinds": "absent.yaml"}, "Cannot read absent.yaml"),
        ({"kinds": []}, "at least one kind"),
        ({"kinds": {"a": dict}}, "a pydantic model or a description"),
        ({"kinds": [Repair]}, 'Kind "Repair": "emergency" is not among the priorities'),
        ({"kinds": [Forgetful]}, "Write priority_rules: ClassVar"),
        ({"kinds": KINDS, "labels": ["repairs"]}, 'none of the kinds. Did you mean "repair"'),
        ({"office": KINDS}, "Give kinds as kinds="),
        ({"prompts": "better"}, '"standard" or "guided"'),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(wk.InputError, match=message):
        wk.recipes.intake(**arguments)
