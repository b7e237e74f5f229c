import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"
SUITE, REPORT = "cases-format-1.yaml", "wfkit-out/report.html"


@pytest.fixture
def suite(wfkit):
    for name in (SUITE, "refund-cases.jsonl", "refund_desk.py"):
        shutil.copy(FIXTURES / name, name)
    return lambda *flags: wfkit(SUITE, *flags)


def change(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def test_each_case_plays_its_script_in_a_world_of_its_own(suite):
    result = wk.run_suite(SUITE)
    cases = result.evaluations["mock"].tickets.set_index("id")
    assert result.passed and list(result.gates["gate"]) == [
        "paid_right at least 1",
        "paid at most 20",
    ]
    assert list(cases["paid"]) == [30, 0, 0, 20, 10, 0]
    assert list(cases.index[cases["status"] == "failed"]) == ["refused", "outage"]


def test_cases_from_a_spreadsheet_mean_the_same(suite):
    cases = pd.read_json("refund-cases.jsonl", lines=True)
    for name in ("expected", "answers", "faults"):
        cases[name] = cases[name].map(json.dumps, na_action="ignore")
    cases.rename(columns=str.upper).to_csv("cases.csv", sep=";", index=False)
    change(SUITE, "refund-cases.jsonl", "cases.csv")
    assert wk.run_suite(SUITE).evaluations["mock"].metrics["paid_right"] == 1


def test_the_output_is_stamped_and_speaks_of_no_threshold(suite):
    result = suite("--markdown", "summary.md")
    assert result.status == 0 and "Refunds: 6 cases" in result.out
    for text in (result.out, *map(Path.read_text, map(Path, ["summary.md", REPORT]))):
        assert "mock (simulated)" in text and "paid_right" in text
        assert "threshold" not in text and "auto_error" not in text
    assert "The ledger holds the expected payments." in Path(REPORT).read_text()


def test_a_worse_model_fails_the_gate_and_the_missed_cases_are_named(suite):
    result = suite("--option", "accuracy=0", "--json")
    assert result.status == 1
    assert [gate["passed"] for gate in result.json["gates"]] == [False, True]
    assert [case["id"] for case in result.first["missed"]] == ["plain", "chat", "edited", "hiccup"]


def test_a_real_model_is_swapped_in_and_sees_no_expectation(suite, server):
    result = suite("--model", "openai:small", "--base-url", server.url, "--json")
    assert (result.status, result.first["simulated"]) == (1, False)
    assert result.first["missed"] == [{"id": "chat", "metrics": ["paid_right"]}]
    assert len(server.requests) == 6 and "too much" not in json.dumps(server.requests)


def test_a_saved_result_guards_a_scorer_against_regression(suite):
    assert suite("--save", "before.jsonl").status == 0
    assert wk.load_result("before.jsonl").metrics["paid_right"] == 1
    change(SUITE, "gates:", "gates:\n  no_regression: {against: before.jsonl, metrics: paid_right}")
    assert suite("--json").json["gates"][-1]["passed"]


def test_a_reviewer_answers_what_the_script_does_not(suite):
    from_python = wk.run_suite(SUITE).evaluations["mock"]
    import refund_desk

    result = wk.evaluate(
        refund_desk.flow,
        "refund-cases.jsonl",
        wk.MockLLM(accuracy=1),
        columns=["amount"],
        scorers={"paid": refund_desk.paid},
        scripted=True,
        reviewer=lambda case, question: "reject" if case["id"] in ("plain", "edited") else None,
    )
    assert list(result.tickets["paid"]) == [0, 0, 0, 20, 10, 0]
    with pytest.raises(wk.InputError, match="worlds are gone"):
        from_python.rescore(scorers={"more": lambda case, run, *, world: 1})


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (SUITE, "[amount]", "[amount, expected]", 'cannot hold "expected"'),
        (SUITE, "{paid: 20}", "{payd: 20}", 'Did you mean "paid"'),
        (SUITE, "gates:", "max_error: 0.1\ngates:", "runs at one setting"),
        (SUITE, "gates:", "tickets: x.csv\ngates:", "either tickets or cases"),
        (SUITE, "desk:paid]", "desk:unpaid]", "Cannot load scorer"),
        ("refund-cases.jsonl", '"receipt": "down"', '"receipt": "dawn"', '"outage" has the fault'),
    ],
)
def test_a_mistake_in_a_suite_is_named(suite, file, old, new, message):
    change(file, old, new)
    result = suite()
    assert result.status == 2 and message in result.err


def test_a_failed_case_shows_expected_beside_got_and_the_step_at_fault(suite):
    suite("--option", "accuracy=0")
    page = Path(REPORT).read_text()
    plain = re.sub(r"\s+", " ", re.sub("<.*?>", " ", page.split('<details class="case"')[1]))
    assert "It went wrong at step read: label is other, where refund was expected" in plain
    assert "label: refund label: other" in plain and "expected: [30]" in plain
    assert page.index('class="failed-gates"') < page.index("<h2>Scores")
