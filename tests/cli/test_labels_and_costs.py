from pathlib import Path

import pandas as pd
import pytest

KEYWORDS = ["--model", "keywords", "--json"]


@pytest.fixture
def new(wfkit):
    pd.read_csv("tickets.csv").drop(columns="label").to_csv("new.csv", index=False)
    return lambda *flags, **options: wfkit("new.csv", "--unlabelled", *flags, **options)


@pytest.fixture
def suite(wfkit):
    """A suite on predictions that call every ticket a bug."""
    pd.read_csv("tickets.csv").assign(said="bug", score=0.9).to_csv("said.csv", index=False)

    def run(settings, *flags):
        head = "tickets: said.csv\ncandidates: [{predicted: said, confidence: score}]\n"
        Path("suite.yaml").write_text(head + settings)
        return wfkit("suite.yaml", "--json", *flags)

    return run


@pytest.mark.report
def test_unlabelled_tickets_get_predictions_and_no_accuracy(new):
    result = new("--labels", "bug, billing", *KEYWORDS, "--export", "out.csv")
    assert result.status == 0 and not result.first["recommendation"]["certified"]
    assert {row["accuracy"] for row in result.first["thresholds"]} == {None}
    assert result.first["thresholds"][0]["auto_rate"] == 1
    assert pd.read_csv("out.csv").predicted.equals(pd.read_csv("tickets.csv").label)
    assert "unknown, since no ticket has a label" in Path("wfkit-out/report.html").read_text(
        "utf-8"
    )


def test_the_labels_may_come_from_training_tickets(new):
    assert new("--train", "tickets.csv", "--json").first["metrics"]["auto_rate"] > 0
    refused = new(*KEYWORDS)
    assert refused.status == 2 and "--labels" in refused.err


def test_unlabelled_tickets_have_an_estimate(new):
    flags = ["--model", "openai:small", "--price", "1,1", "--estimate", "--json"]
    assert new("--labels", "bug,billing", *flags).first["estimate"]["calls"]["low"] >= 40


def test_an_unknown_figure_passes_no_gate(wfkit, new):
    Path("suite.yaml").write_text(
        "tickets: {source: new.csv, unlabelled: true}\nlabels: {bug: , billing: }\nmax_error: 0.5\n"
        "threshold: 0\n"
        "gates: {floors: {auto_rate: 0.5}, ceilings: {auto_error: 0.5}, certified: true}\n"
    )
    wfkit("suite.yaml", *KEYWORDS, "--save", "before.jsonl")
    gates = wfkit("suite.yaml", *KEYWORDS, "--against", "before.jsonl").json["gates"]
    assert len(gates) == 6
    assert [gate["gate"].split()[0] for gate in gates if gate["passed"]] == ["auto_rate"] * 2


@pytest.mark.parametrize("error", ["{billing: {bug: 30}, '*': 1}", "{billing: 30}", "'prices:of'"])
def test_a_suite_prices_errors_by_label(suite, error):
    Path("prices.py").write_text("def of(true, given):\n    return 30 if given == 'bug' else 1\n")
    metrics = suite(f"costs: {{error: {error}}}").first["metrics"]
    assert (
        metrics["total_cost"] == pytest.approx(30 * metrics["auto_error"]) and metrics["auto_error"]
    )


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("costs: {error: {biling: 30}}", [], 'Did you mean "billing"'),
        ("costs: {error: -1}", [], "costs.error"),
        ("recommend: {max_miss: {biling: 0.1}}", [], 'Did you mean "billing"'),
        ("", ["--max-miss", "billing"], "such as fraud=0.01"),
        ("", ["--max-wrong-arrivals", "bug=5"], "max_wrong_arrivals.bug"),
    ],
)
def test_a_bad_cost_or_bound_is_refused(suite, settings, flags, message):
    result = suite(settings, *flags)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("bound", ["--max-miss=billing=0.2", "--max-wrong-arrivals=bug=0.2"])
@pytest.mark.parametrize("pinned", ["", "threshold: 0.5"])
def test_a_bound_on_one_label_decides_the_certificate(suite, bound, pinned):
    settings = f"max_error: 0.9\ngates: {{certified: true}}\n{pinned}"
    assert (suite(settings).status, suite(settings, bound).status) == (0, 1)
