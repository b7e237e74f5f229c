"""The bundled recording of SmolLM2-1.7B on the triage suite."""

import pytest


def test_it_replays_whole_with_the_accuracy_that_the_docs_give(wfkit):
    result = wfkit("triage", "--model", "replay:triage-smollm", "--no-reply", "--json")
    metrics = result.first["metrics"]
    assert (metrics["n"], metrics["failure_rate"]) == (840, 0)
    assert metrics["accuracy"] == pytest.approx(0.301, abs=0.001)
    assert result.status == 1  # It fails the suite's gates.
