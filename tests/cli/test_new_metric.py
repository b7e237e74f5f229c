"""A metric that is only declared reaches every place that shows or judges metrics."""

from pathlib import Path

import pytest

import wfkit as wk
from wfkit.evaluation.metrics._definitions import METRICS, Measure, Metric


@pytest.fixture(autouse=True)
def declared(monkeypatch):
    # Nothing in its name says that it is a rate, or that less is better.
    metric = Metric("rate", "lower", "slipped", lambda outcomes: Measure(~outcomes.right))
    monkeypatch.setitem(METRICS, "slips", metric)


def test_a_declared_metric_is_evaluated_swept_and_compared(make_tickets):
    tickets = make_tickets(60)
    flow = wk.recipes.triage(tickets["label"])
    poor = wk.evaluate(flow, tickets, wk.MockLLM(tickets, accuracy=0.5))
    low, high = poor.intervals["slips"]
    assert low < poor.metrics["slips"] == pytest.approx(1 - poor.metrics["accuracy"])
    assert f"{low:.1%} to {high:.1%}" in str(poor)
    swept = wk.sweep(flow, tickets, {"threshold": [0.6]}, wk.MockLLM(tickets, accuracy=1))
    assert swept.table["slips"][0] < swept.intervals["slips_high"][0] < low
    comparison = wk.compare(poor, swept.at(threshold=0.6))
    (line,) = [line for line in str(comparison).splitlines() if "slips" in line]
    assert " pt" in line and "significant" in line


@pytest.mark.report
def test_a_declared_metric_is_printed_and_reported(wfkit):
    assert "slipped" in wfkit("tickets.csv", "--model", "mock", "--thresholds", "0.6").out
    report = Path("wfkit-out/report.html").read_text("utf-8")
    assert "slipped" in report and "slips" in report


def test_a_declared_metric_is_gated_the_right_way_round(wfkit):
    def run(accuracy, gates, *flags):
        model = f"candidates: [{{model: mock, accuracy: {accuracy}}}]"
        Path("suite.yaml").write_text(f"tickets: tickets.csv\n{model}\ngates: {gates}")
        return wfkit("suite.yaml", "--thresholds", "0.6", "--json", *flags)

    assert "slips" in run(0.6, "{}", "--save", "before.jsonl").first["metrics"]
    gate = "{no_regression: {against: before.jsonl, metrics: slips}}"
    assert (run(1, gate).status, run(0.05, gate).status) == (0, 1)
    assert "write 5% as 0.05" in run(1, "{ceilings: {slips: 5}}").err
