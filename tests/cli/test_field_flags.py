import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def export(wfkit):
    table = pd.read_csv("tickets.csv").rename(columns={"label": "Queue"})
    table = table.assign(Priority=["High", "low", "Low", None] * 10, Labels=["a;b", "b; a"] * 20)
    table.to_csv("export.csv", index=False)


def test_a_repeated_label_gives_the_label_and_then_fields(wfkit):
    done = wfkit("export.csv", "--label", "Queue", "--label", "Priority", "--model", "mock")
    assert "all fields" in done.out
    assert "30 of 40 tickets" in done.out
    assert "Fields at threshold" in done.out


def test_flags_and_a_suite_spell_the_same_fields(wfkit):
    Path("suite.yaml").write_text(
        "tickets: {source: export.csv, label: Queue}\ncandidates: [mock]\n"
        "fields: {Priority: {ordered: [Low, Medium, High]}, Labels: tags}\n"
        "recommend: {error: all_fields}\ngates: {floors: {Priority_accuracy: 0.1}}\n"
    )
    flags = ["--field", "Priority:ordered=Low,Medium,High", "--field", "Labels:tags"]
    by_suite = wfkit("suite.yaml", "--json")
    by_flags = wfkit("export.csv", "--label", "Queue", *flags, "--model", "mock", "--json")
    fields, again = (json.loads(r.out)["candidates"][0]["fields"] for r in (by_suite, by_flags))
    assert fields == again
    assert (fields["Priority"]["n"], fields["Labels"]["miss"]) == (30, None)
    assert fields["Priority"]["miss"] >= 1
    assert {(row["value"], row["n"]) for row in fields["Labels"]["values"]} == {
        ("a", 40),
        ("b", 40),
    }
