"""What `wfkit eval` says first."""

from pathlib import Path

import pytest

SURE = ["--predicted", "said", "--confidence", "score", "--no-reply"]


@pytest.fixture
def run(wfkit, make_tickets):
    """The column is wrong on every other ticket with a score under 0.8, and on no other."""
    tickets = make_tickets(195).assign(score=[0.7] * 65 + [0.8] * 130)
    said = tickets.label.where(tickets.index >= 65, "refund")
    tickets.assign(said=said).to_csv("said.csv", index=False)
    return lambda *flags: wfkit("said.csv", *flags)


def opening(result):
    return " ".join(result.out.partition("\nThe test of")[0].split())


def test_it_opens_with_the_recommendation_and_a_better_mock_does_not_win(run):
    text = opening(run("--model", "mock", "--option", "accuracy=1", *SURE, "--markdown", "m.md"))
    assert "Use predicted:said at threshold 0.8." in text
    assert "66.7% automated" in text and "0.0% of those wrong" in text and "67% lower cost" in text
    assert "Use predicted:said at threshold 0.8." in Path("m.md").read_text("utf-8")


def test_json_stays_at_the_default_threshold(run):
    found = run(*SURE, "--json")
    assert (found.json["recommended"], found.first["metrics"]["auto_rate"]) == ("predicted:said", 1)


def test_a_named_threshold_is_shown_beside_the_recommendation(run):
    result = run(*SURE, "--threshold", "0.5")
    assert "at threshold 0.8." in opening(result) and "Queues at threshold 0.5" in result.out
    assert "automates 100.0% of tickets, and 16.4% of those are wrong" in opening(result)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([*SURE, "--max-error", "0.01"], ["Do not automate yet", "`--max-error 0.05` certifies"]),
        (["--model", "mock", "--no-reply"], ["only a simulated model ran", "a real model"]),
        (["--model", "mock", "--budget", "0.001"], ["the run stopped early", "(simulated)"]),
    ],
)
def test_with_nothing_to_recommend_it_says_why_and_what_to_do(run, flags, words):
    text = opening(run(*flags))
    assert "Use " not in text and all(each in text for each in words)


def test_a_model_that_fails_a_gate_is_not_recommended(wfkit, run):
    Path("suite.yaml").write_text(
        "tickets: said.csv\ncandidates: [{name: old, predicted: said, confidence: score}]\n"
        "gates: {floors: {auto_rate: 0.1, accuracy: 0.99}}"
    )
    text = opening(wfkit("suite.yaml"))
    assert "Do not ship yet: old failed a gate" in text and "judged at threshold 0.6" in text
    assert text.index("FAIL") < text.index("pass ")
