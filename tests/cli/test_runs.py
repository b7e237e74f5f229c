"""`wfkit run` and `wfkit runs`."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = ["--model", "keywords"]
GO_ON = ["--workflow", "flow.yaml", *MODEL]
SURE = ["flow.yaml", *MODEL, "--text", "a refund", "--param", "threshold=0"]
UNSURE = ["flow.yaml", *MODEL, "--text", "我要退款", "--param", "threshold=2"]


@pytest.fixture
def cli(wfkit):
    shutil.copy(FIXTURES / "refund_steps.py", ".")
    shutil.copy(FIXTURES / "workflow-format-1.yaml", "flow.yaml")
    yield lambda command, *arguments: wfkit(*arguments, command=command)
    sys.modules.pop("refund_steps", None)


def paid():
    return sys.modules["refund_steps"].paid


def test_a_waiting_run_prints_the_command_with_which_another_process_goes_on(cli):
    first = cli("run", *SURE, "--id", "one 1", "--store", "my runs.db")
    assert (first.status, paid()) == (3, [])
    assert "pay asks: Approve transfer(amount=30.0)?" in first.out
    command = shlex.split(first.out.splitlines()[-1].replace("ANSWER", "approve"))
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert (done.returncode, done.stdout[:19]) == (0, "Run one 1 completed")
    assert wk.Runs("my runs.db")["one 1"].state["paid"] == 30


def test_the_first_answer_stands(cli):
    cli("run", *SURE, "--id", "a"), cli("runs", "answer", "a", "reject", "--reason", "fraud")
    second = cli("runs", "answer", "a", "approve", *GO_ON)
    assert second.status == 2 and "fraud" in second.err
    assert (cli("runs", "resume", "a", *GO_ON).status, paid()) == (0, [])


def test_a_failed_run_prints_the_command_that_retries_it(cli):
    Path("needs_file.py").write_text("import os\ndef look(ctx): os.stat('mended')\n")
    Path("needs.yaml").write_text("nodes:\n  look: needs_file:look\n")
    failed = cli("run", "needs.yaml")
    Path("mended").touch()
    assert (failed.status, cli(*shlex.split(failed.out.splitlines()[-1])[1:]).status) == (1, 0)


def test_runs_are_listed_and_shown(cli):
    cli("run", *SURE, "--id", "a"), cli("run", *UNSURE, "--id", "b", "--steps", 1)
    listed = cli("runs", "list").out.splitlines()
    assert [line.split()[:3] for line in listed[-2:]] == [
        ["b", "refunds", "paused"],
        ["a", "refunds", "waiting"],
    ]
    [waiting] = cli("runs", "list", "--status", "waiting", "--json").json["runs"]
    assert waiting["questions"][0]["arguments"] == {"amount": 30}
    assert "The archive is offline" in cli("runs", "show", "a").out
    shown = cli("runs", "show", "b", "--json").json
    assert (shown["next"], shown["nodes"]["classify"]) == (["review"], "succeeded")
    assert (shown["sizes"]["text"], shown["events"][0]["kind"]) == (12, "enter")


def test_a_reviewer_edits_or_rejects(cli):
    cli("run", *SURE, "--id", "a"), cli("run", *SURE, "--id", "b")
    assert cli("runs", "answer", "a", "approve", "--edit", "amount=12.5", *GO_ON).status == 0
    refused = cli("runs", "answer", "b", "reject", "--reason", "A duplicate", *GO_ON, "--json")
    assert (refused.json["state"]["why"][-11:], paid()) == ("A duplicate", [12.5])


@pytest.mark.parametrize(
    "answer", [["maybe"], ["yes, if small"], ["approve", "--edit", "amount=x"]]
)
def test_an_unclear_answer_pays_nothing_and_the_run_still_waits(cli, answer):
    cli("run", *SURE, "--id", "a")
    assert (cli("runs", "answer", "a", *answer, *GO_ON).status, paid()) == (2, [])
    assert cli("runs", "answer", "a", "yes", *GO_ON).status == 0


def test_a_saved_answer_takes_effect_at_the_resume_and_is_exported(cli):
    cli("run", *UNSURE, "--id", "a")
    assert cli("runs", "export", "labelled.csv").status == 2
    assert cli("runs", "answer", "a", "standard", "--json").json["saved"]
    assert cli("runs", "list", "--json").json["runs"][0]["questions"] == []
    assert cli("runs", "resume", "a", *GO_ON, "--json").json["path"] == ["classify", "review"]
    assert cli("runs", "export", "labelled.csv").status == 0
    assert wk.load_tickets("labelled.csv").values.tolist() == [["a", "我要退款", "standard"]]


def test_the_state_comes_from_a_file_and_flags_and_the_log_is_json(cli):
    Path("in.json").write_text('{"amount": 5, "text": "overridden"}', "utf-8-sig")
    flags = ["--input", "in.json", "--set", "order=007", "--log", "log.jsonl", "--no-store"]
    state = cli("run", *SURE, *flags, "--json").json["state"]
    assert (state["due"], state["order"], state["text"]) == (5, "007", "a refund")
    last = json.loads(Path("log.jsonl").read_text().splitlines()[-1])
    assert (last["kind"], last["status"], Path("wfkit-out").exists()) == ("run", "waiting", False)


def test_triage_takes_its_labels_from_a_policy_and_goes_on_with_the_printed_command(
    cli, make_tickets
):
    tickets = make_tickets(90, ["bug", "cards, loans", "spam"])
    flow = wk.recipes.triage(tickets.label, out_of_scope="spam", reply=False)
    sweep = wk.sweep(flow, tickets, llm=wk.MockLLM(tickets, 1.0), out_of_scope="spam")
    sweep.recommend(max_error=0.2).save("policy.json")
    started = cli("run", "triage", "--policy", "policy.json", "--text", "Hello", *MODEL)
    command = shlex.split(started.out.splitlines()[-1].replace("ANSWER", "'cards, loans'"))
    finished = cli(*command[1:], "--json")
    assert (started.status, finished.json["state"]["route"]) == (3, "cards, loans")


def test_a_recipe_runs_and_a_failure_has_its_own_status(cli):
    triage = cli("run", "triage", "--labels", "bug,billing", "--text", "a bug", *MODEL, "--json")
    assert (triage.status, triage.json["state"]["route"]) == (0, "bug")
    failed = cli("run", "flow.yaml", *MODEL)
    assert (failed.status, "KeyError: 'text'" in failed.out) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.yaml"], "Cannot read"),
        (["run", "triage"], "--labels"),
        (["run", *SURE, "--set", "amount"], "KEY=VALUE"),
        (["run", *SURE, "--param", "treshold=1"], 'Did you mean "threshold"'),
        (["run", *SURE, "--input", "tickets.csv"], "line 1, is not valid JSON"),
        (["run", *SURE, "--id", "first"], "already has a run"),
        (["runs", "show", "frist"], 'Did you mean "first"'),
        (["runs", "list", "--store", "tickets.csv"], "cannot be used"),
        (["runs", "list", "--status", "wating"], 'Did you mean "waiting"'),
        (["runs", "answer", "first", "yes", "--question", "old"], "no open question"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    cli("run", *SURE, "--id", "first")
    result = cli(*arguments)
    assert (result.status, message in result.err) == (2, True), result.err


def test_the_same_file_is_evaluated_and_pays_nothing(cli, make_tickets):
    make_tickets(10).to_csv("refunds.csv", index=False)
    result = cli("eval", "refunds.csv", "--workflow", "flow.yaml", "--model", "mock", "--json")
    assert (result.first["metrics"]["human_rate"], paid()) == (1, [])
