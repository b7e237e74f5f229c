from pathlib import Path

import pytest

import wfkit as wk


@pytest.fixture
def tune(wfkit, make_tickets, monkeypatch, request):
    if not request.node.get_closest_marker("report"):
        monkeypatch.setattr(wk.Tuned, "_write_report", lambda *_: None)
    tickets = make_tickets(140, ["bug", "billing"])
    tickets["text"] += " about " + tickets["label"] + " <b>ann@example.com</b>"
    tickets.assign(old=tickets["label"]).to_csv("history.csv", index=False)
    return lambda *flags: wfkit("history.csv", *flags, command="tune")


@pytest.mark.report
def test_it_prints_the_choice_and_writes_a_model_that_eval_runs(tune, wfkit):
    result = tune("--mask")
    assert result.status == 0
    assert (
        'Use the tuned model "' in result.out
        and "expected auto" in result.out
        and "10%" in result.out
    )
    assert "holds the text of your tickets" in result.out
    assert "What was tried" in Path("wfkit-out/report.html").read_text("utf-8")
    assert wk.Policy.load("wfkit-out/tuned.zip").masked == ("text",)
    saved = "wfkit-out/tuned.zip"
    again = wfkit("tickets.csv", "--model", f"tuned:{saved}", "--policy", saved, "--json")
    assert again.first["metrics"]["accuracy"] == 1


def test_json_a_test_file_and_a_column_of_predictions(tune, make_tickets):
    later = make_tickets(70, ["bug", "billing"])
    later = later.assign(
        text=later["text"].str.replace(".", "000. about ")
        + later["label"]
        + " <b>bo@example.com</b>",
        old=later["label"],
    )
    later.to_csv("later.csv", index=False)
    found = tune("--predicted", "old", "--test", "later.csv", "--save", "m.zip", "--json").json
    assert found["recommendation"]["n"] == 70
    assert [target["max_error"] for target in found["recommendation"]["targets"]] == [
        0.02,
        0.05,
        0.1,
    ]
    assert "words + predicted:old" in [row["candidate"] for row in found["candidates"]]
    assert Path(found["model"]) == Path("m.zip") and Path("m.zip").exists()


def test_estimate_budget_and_resuming(tune, server):
    server.answer = lambda _: server.completion('{"label": "bug", "confidence": 0.7}')
    flags = ["--model", "openai:small", "--base-url", server.url, "--price", "10,0", "--mask"]
    flags += ["--prompt", "label", "--concurrency", "1"]
    assert tune(*flags, "--estimate", "--json").json["estimate"]["calls"]["low"] == 70
    assert not server.requests
    stopped = tune(*flags, "--budget", "0.3")
    assert (stopped.status, len(server.requests)) == (3, 30)
    assert "Run the same command again" in stopped.err
    assert tune(*flags, "--json").json["requests_sent"] == 40
    assert "ann@example.com" not in str(server.requests)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--limit", "50"], "too few tickets to tune"),
        (["--save", "history.csv"], "cannot take the tuned model"),
        (["--prompt", "exmples"], 'Did you mean "examples"'),
        (["--test", "nowhere.csv"], "There is no file"),
    ],
)
def test_bad_input_is_one_line(tune, flags, message):
    result = tune(*flags)
    assert result.status == 2 and message in result.err
