import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"


def restore(name, store):
    with closing(sqlite3.connect(store)) as database:
        database.executescript((FIXTURES / f"runs-format-{name}.sql").read_text("utf-8"))


def test_a_share_is_drawn_whatever_the_model_answers(desk, tmp_path):
    desk.run(100, audit=0.2)
    first = desk.runs.audits()
    assert list(first) == ["run_id", "text"] and 10 <= len(first) <= 30
    other = type(desk)(tmp_path / "other.db")
    other.run(100, "fraud", 0.6, audit=0.2)
    assert other.runs.audits()["run_id"].equals(first["run_id"])


def test_only_automatic_runs_under_the_policy_are_audited(desk):
    desk.promise(out_of_scope="fraud")
    [automatic] = desk.run()
    desk.run(confidence=0.1)
    desk.run(confidence=0.1, reviewer=lambda _: "bug")
    desk.run(given="fraud")
    desk.run(params={"threshold": 0.2})
    desk.run(audit=None)
    desk.flow.with_policy(desk.policy, audit=1).fork(automatic, "gate", store=desk.store)
    [edited] = desk.run(steps=1)
    desk.flow.resume(edited, desk.store, edit={"label": "refund"})
    assert list(desk.runs.audits()["run_id"]) == [automatic]


def test_a_resume_keeps_the_draw(desk):
    [drawn], [passed_over] = desk.run(steps=1), desk.run(steps=1, audit=0)
    assert desk.runs.audits().empty
    desk.flow.resume(drawn, desk.store)
    desk.flow.with_policy(desk.policy, audit=1).resume(passed_over, desk.store)
    assert list(desk.runs.audits()["run_id"]) == [drawn]


def test_mending_a_run_does_not_hide_its_error(desk):
    [run_id] = desk.run(truth="fraud")
    desk.flow.resume(run_id, desk.store, again=True, edit={"label": "fraud"})
    assert desk.monitor().table["wrong"].tolist() == [1]


@pytest.mark.parametrize("rate", [5, -0.1, "5%", True, float("nan")])
def test_the_rate_is_a_share(desk, rate):
    with pytest.raises(wk.InputError, match="audit is a share"):
        desk.run(audit=rate)


def test_a_bad_correction_is_explained_and_leaves_the_audit_open(desk):
    [run_id], [waiting] = desk.run(), desk.run(confidence=0.1)
    for arguments, message in [
        (("r99", "bug"), "has no run"),
        ((run_id, "refnud"), 'Did you mean "refund"'),
        ((run_id, " "), "empty label"),
        ((run_id, None), "Give the true label"),
        ((waiting, "bug"), "has not finished"),
    ]:
        with pytest.raises(wk.InputError, match=message):
            desk.runs.correct(*arguments)
    assert len(desk.runs.audits()) == 1


def test_a_new_label_is_confirmed_once(desk):
    first, second = desk.run(2)
    desk.runs.correct(first, "outage", new_label=True)
    desk.runs.correct(second, "Outage ")
    assert list(desk.runs.labelled()["label"]) == ["outage", "outage"]


def test_of_two_answers_the_first_counts_until_it_is_replaced(desk):
    [run_id] = desk.run(truth="bug")
    desk.runs.correct(run_id, "bug")
    with pytest.raises(wk.InputError, match='already has the label "bug"'):
        desk.runs.correct(run_id, "fraud")
    assert list(desk.runs.labelled()["label"]) == ["bug"]
    assert "1 audit got answers that differ." in desk.monitor().notes
    desk.runs.correct(run_id, "fraud", replace=True)
    assert list(desk.runs.labelled()["label"]) == ["fraud"]


def test_labels_for_tuning_keep_the_random_sample_apart(desk):
    desk.run(truth="refund")
    desk.run(confidence=0.1, reviewer=lambda _: "fraud")
    desk.run(audit=0, truth="bug")
    assert list(desk.runs.labelled(sample=True)["label"]) == ["refund", "fraud"]
    assert list(desk.runs.labelled(sample=False)["label"]) == ["bug"]
    desk.run()
    with pytest.warns(UserWarning, match="lacks 1 run of 3"):
        desk.runs.labelled(sample=True)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_sheet_comes_back_sorted_with_rows_deleted_and_repeated(desk, tmp_path, ending):
    desk.run(5)
    path = tmp_path / f"audits.{ending}"
    assert desk.runs.export_audits(path) == 5
    sheet = pd.read_csv(path) if ending == "csv" else pd.read_excel(path, engine="calamine")
    assert list(sheet) == ["run_id", "text", "label"] and sheet["label"].isna().all()
    sheet["label"] = ["bug", "Fraud", "nonsense", None, "bug"]
    wk.save_tickets(sheet.iloc[[3, 2, 1, 1, 0]], path)
    with pytest.raises(wk.InputError, match=r'(?s)answers to 2 audits.*"r2".*"nonsense"'):
        desk.runs.import_audits(path)
    assert list(desk.runs.audits()["run_id"]) == ["r2", "r3", "r4"]
    assert desk.runs.import_audits(path, new_label=True) == 1


def test_a_sheet_asks_for_the_fields_that_the_policy_bounds(desk, tmp_path):
    desk.promise(error="all_fields", fields=("priority", "tags"))
    desk.run(3)
    desk.runs.export_audits(path := tmp_path / "audits.csv")
    answers = {"label": "bug", "priority": ["p2", "P1", None], "tags": "b, a"}
    wk.save_tickets(pd.read_csv(path).assign(**answers), path)
    desk.runs.import_audits(path)
    assert desk.monitor().table.iloc[0][["answered", "wrong", "unanswered"]].tolist() == [2, 1, 1]


def test_the_inbox_shows_an_audit_blind_and_takes_its_answer(desk):
    desk.run(confidence=0.875)
    inbox = desk.runs.inbox(desk.flow)
    card, row = inbox.children[1].children
    assert "Audit of run r0" in card.value and "confidence" not in card.value
    choice, _, send = row.children
    assert (choice.options, choice.value) == (("bug", "fraud", "refund"), None)
    choice.value = "fraud"
    send.click()
    assert desk.runs.audits().empty and list(desk.runs.labelled()["label"]) == ["fraud"]


@pytest.mark.parametrize("name", ["1", "2"])
def test_a_released_store_gains_audits(desk, name):
    restore(name, desk.store)
    before = {run_id: desk.runs[run_id].events for run_id in desk.runs}
    assert desk.runs.audits().empty and desk.monitor().verdict == "unknown"
    desk.run(truth="fraud")
    assert desk.monitor().table["wrong"].tolist() == [1]
    assert {run_id: desk.runs[run_id].events for run_id in before} == before


def test_stored_audits_still_belong_to_their_policy(desk):
    restore("2-audits", desk.store)
    desk.flow.resume("r4", desk.store)
    assert list(desk.runs.audits()["run_id"]) == ["r2", "r4"]
    found = wk.monitor(desk.store, FIXTURES / "policy-format-1-audited.json")
    assert (found.runs, found.audits, found.table["wrong"].tolist()) == (5, 4, [1])


@pytest.mark.filterwarnings("ignore:Node")
def test_the_fields_of_triage_are_audited_with_their_values(desk):
    fields = {"priority": ["P1", "P2"], "topics": {"tags": ["card", "app"]}}
    flow = wk.recipes.triage(["bug", "refund"], fields=fields, reply=False)
    ticket = {"id": "a", "text": "It fails.", "label": "bug", "priority": "P1", "topics": "app"}
    llm = wk.MockLLM(pd.DataFrame([ticket]), accuracy=1)
    desk.promise(workflow="triage", params={"threshold": 0.0}, error="all_fields")
    live = flow.with_policy(desk.policy, audit=1)
    run = live.run({"id": "a", "text": "It fails."}, llm, store=desk.store)
    with pytest.raises(wk.InputError, match='priority "P9"'):
        desk.runs.correct(run.id, "bug", fields={"priority": "P9"})
    truth = {name: run.state[name] for name in ("label", *fields)}
    desk.runs.correct(run.id, fields=truth)
    assert desk.monitor().table.iloc[0][["answered", "wrong"]].tolist() == [1, 0]
