from dataclasses import replace
from pathlib import Path

import pytest

import wfkit as wk

POLICY = Path(__file__).parents[1] / "fixtures" / "policy-format-1-audited.json"
FLOW = """
import wfkit as wk

flow = wk.Workflow("desk", {"threshold": 0.9})

@flow.node()
def classify(ctx):
    ctx.state["label"] = "secret"
"""


@pytest.fixture
def audited(wfkit):
    Path("audited_desk.py").write_text(FLOW)

    def run(*ids, policy=POLICY):
        for id_ in ids:
            flags = ["--text", f"ticket {id_}", "--id", id_, "--policy", policy, "--audit", 1]
            assert wfkit("audited_desk:flow", *flags, command="run").status == 0

    return run


def test_an_open_audit_is_blind_in_every_listing(wfkit, audited):
    audited("a")
    for arguments in (["list"], ["audits"], ["show", "a"], ["show", "a", "--json"]):
        shown = wfkit(*arguments, command="runs").out
        assert "audit" in shown and "secret" not in shown
    assert "secret" in wfkit("show", "a", "--reveal", command="runs").out


def test_the_exit_status_follows_the_verdict(wfkit, audited):
    replace(wk.Policy.load(POLICY), max_error=0.7)._save("lenient.json")
    audited(*"abcde", policy="lenient.json")
    assert wfkit("lenient.json", command="monitor").status == 3
    wfkit("audits", "--out", "audits.csv", command="runs")
    sheet = Path("audits.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b",\r\n", b",secret\r\n"))
    assert "0 open audits" in wfkit("audits", "--answers", sheet, command="runs").out
    assert wfkit("lenient.json", command="monitor").status == 0
    audited(*"fghijklmnop")
    for id_ in "fghijklmnop":
        assert wfkit("correct", id_, "bug", command="runs").status == 0
    broken = wfkit(POLICY, "--json", command="monitor")
    assert (broken.status, broken.json["errors"][0]["label"]) == (1, "bug")
    assert wfkit("missing.json", command="monitor").status == 2
