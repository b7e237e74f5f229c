import shutil
from pathlib import Path

import pandas as pd
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
PUBLISHED = {
    "Accuracy": "overall_accuracy",
    "Weighted F1": "weighted_f1",
    "Inscope Accuracy": "in_scope_accuracy",
    "OOS Recall": "oos_recall",
    "MCC": "mcc",
}
FAULTY_FLOWS = """
import wfkit as wk

writes, crashes = wk.Workflow("writes"), wk.Workflow("crashes")
writes.node(name="n")(lambda ctx: ctx.classify("a bug", ["bug"]) and ctx.llm("Reply"))
crashes.node(name="n")(lambda ctx: 1 / 0)
"""


@pytest.mark.report
def test_with_no_argument_the_bundled_suite_compares_three_models(wfkit):
    result = wfkit()
    assert (result.status, result.err) == (0, "")
    page = Path("wfkit-out/report.html").read_text(encoding="utf-8")
    for words in (
        "keywords",
        "baseline",
        "mock (simulated)",
        "model-labelled",
        "can only classify",
    ):
        assert words in result.out
        assert words in page
    assert len(result.out.splitlines()) < 70


def test_duplicates_explain_why_the_advice_differs_from_the_table(wfkit):
    assert "counts duplicates once" not in wfkit("tickets.csv", "--model", "mock").out
    tickets = pd.read_csv("tickets.csv")
    pd.concat([tickets, tickets.head(3).assign(id=["a", "b", "c"])]).to_csv("more.csv", index=False)
    assert "counts duplicates once (40 of 43 tickets)" in wfkit("more.csv", "--model", "mock").out


def test_json_has_the_documented_shape_and_the_default_model_is_the_baseline(wfkit):
    with Path("tickets.csv").open("a") as file:
        file.write("t40,,bug\n")
    result = wfkit("tickets.csv", "--json", "--thresholds", "0,0.3,1", "--threshold", "0.3")
    assert result.json["format"] == 1
    assert result.json["tickets"] == {"read": 41, "used": 40, "skipped": 1}
    assert result.json["labels"] == ["billing", "bug"]
    first = result.first
    assert (first["name"], first["simulated"], first["metrics"]["accuracy"]) == (
        "baseline",
        False,
        1,
    )
    assert first["thresholds"][1] == {"threshold": 0.3, **first["metrics"]}
    assert first["thresholds"][2]["auto_error"] is None
    assert (first["recommendation"]["certified"], first["recommendation"]["threshold"]) == (
        False,
        None,
    )


def test_limit_samples_at_random_and_always_alike(wfkit):
    pd.read_csv("tickets.csv").sort_values("label").assign(guess="bug", score=1).to_csv("s.csv")
    flags = ["s.csv", "--predicted", "guess", "--confidence", "score", "--limit", 20, "--json"]
    first, second = wfkit(*flags).first["metrics"], wfkit(*flags).first["metrics"]
    assert first == second
    assert (first["n"], 0.25 < first["accuracy"] < 0.75) == (20, True)


def test_training_tickets_may_hold_more_labels(wfkit):
    Path("train.csv").write_text(
        "text,label\na bug,Bug\nthe billing,billing\n你好,greeting\n", "utf-8"
    )
    assert wfkit("tickets.csv", "--train", "train.csv", "--json").first["metrics"]["accuracy"] == 1


def test_a_second_run_sends_no_request(on_server, server):
    first, second = on_server("--json", "--price", "1,10").first, on_server("--json").first
    assert (first["requests_sent"], second["requests_sent"], len(server.requests)) == (40, 0, 40)
    assert (first["metrics"]["llm_cost"], second["metrics"]["llm_cost"]) == (
        pytest.approx(0.002),
        None,
    )


def test_an_endpoint_that_dies_midway_gives_3_and_the_rerun_sends_only_the_rest(on_server, server):
    healthy = server.answer
    server.answer = lambda body: healthy(body) if len(server.requests) <= 15 else (503, {})
    stopped = on_server("--concurrency", 1, "--option", "retries=0")
    assert (stopped.status, stopped.err.count("\n")) == (3, 1)
    server.answer = healthy
    assert on_server("--json").first["requests_sent"] == 25


def test_a_dead_endpoint_gives_one_message_and_2(on_server, server):
    server.stop()
    result = on_server("--json")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert f"Cannot connect to {server.url}" in result.err


@pytest.mark.report
def test_a_report_that_cannot_be_written_is_found_before_any_request(on_server, server):
    result = on_server("--out", "tickets.csv")
    assert (result.status, server.requests) == (2, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tickets.csv --text txet", 'no column "txet". Did you mean "text"? Pass it with --text'),
        ("empty.csv", "empty.csv is empty"),
        ("one.csv", 'only one label, "bug"'),
        ("absent.csv", 'no file "absent.csv"'),
        (".", "Cannot read"),
        ("banking77:dev", 'no split "dev"'),
        ("tickets.csv --model openai:gpt-4o-mini", "Set OPENAI_API_KEY"),
        ("tickets.csv --model basline", 'Did you mean "baseline"'),
        ("tickets.csv --base-url http://127.0.0.1/v1", "It is for --model openai:NAME"),
        ("tickets.csv --fallback keywords", "--fallback applies to none"),
        ("tickets.csv --batch", "--batch applies to none"),
        ("tickets.csv --budget -1", "budget"),
        ("tickets.csv --model mock --currency CNY", "give a price as well"),
        ("tickets.csv --record r.jsonl --model mock --model keywords", "one model at a time"),
        ("tickets.csv --record .", "it is a folder"),
        ("tickets.csv --record-prompts", "goes with --record"),
        ("tickets.csv --model replay:absent.jsonl", "Cannot read the recording"),
        ("tickets.csv --model replay:tickets.csv", "is no recording"),
        ("tickets.csv --confidence label", "goes with --predicted"),
        ("scored.csv --predicted guess --confidence score", 'gives "1.0", "2.0", but'),
        ("tickets.csv --workflow flows:writes --model keywords", "can only classify"),
        ("tickets.csv --workflow flows:crashes --model keywords", "No ticket completed"),
        ("tickets.csv --predicted label --confidence id", 'holds "t0"'),
        ("tickets.csv --out-of-scope spam", 'no label "spam"'),
        ("tickets.csv --column label", "must not see the answer"),
        ("tickets.csv --thresholds a,b", "takes numbers"),
        ("tickets.csv --threshold 60", "threshold"),
        ("tickets.csv --max-error 5", "max_error"),
        ("tickets.csv --limit 0", "limit"),
        ("tickets.csv --workflow nowhere:flow", "No module named 'nowhere'"),
        ("tickets.csv --workflow triag", 'Did you mean "triage"'),
        ("typo.yaml", "candidate: no such setting"),
        ("broken.yaml", "broken.yaml, line 2"),
        ("later.yaml", "needs a newer wfkit"),
    ],
)
def test_bad_input_gives_one_message_and_2(wfkit, arguments, message):
    for name, content in {
        "empty.csv": "",
        "scored.csv": "text,label,guess,score\na,1,1.0,1\nb,2,2.0,1\n",
        "flows.py": FAULTY_FLOWS,
        "one.csv": "text,label\na,bug\nb,bug\n",
        "typo.yaml": "tickets: tickets.csv\ncandidate: [mock]\n",
        "broken.yaml": "tickets: tickets.csv\n  oops: [\n",
        "later.yaml": "format: 2\ntickets: tickets.csv\n",
    }.items():
        Path(name).write_text(content)
    result = wfkit(*arguments.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_a_suite_of_format_1_runs_from_any_folder(wfkit):
    shutil.copytree(FIXTURES, "elsewhere")
    result = wfkit("elsewhere/suite-format-1.yaml", "--json")
    rules, old, fitted, mock = result.json["candidates"]
    assert result.json["labels"] == ["no", "spam", "yes"]
    assert [rules["name"], old["name"], mock["simulated"]] == ["rules", "predicted:Old", True]
    assert (rules["metrics"]["accuracy"], fitted["metrics"]["accuracy"]) == (1, 1)
    # One ticket is out of scope and one is unsure, at 2 each; one is wrong, at 10.
    assert (old["metrics"]["total_cost"], old["metrics"]["misroute_rate"]) == (14 / 4, 0)
    assert [row["threshold"] for row in old["thresholds"]] == [0.2, 0.8]


@pytest.mark.parametrize("system", ["bert", "dialogflow", "haptik", "luis", "rasa"])
def test_predictions_reproduce_the_published_hint3_tables(wfkit, data_dir, system):
    folder = data_dir / "hint3-curekart"
    published = pd.read_csv(folder / "results" / f"{system}_curekart.csv")
    result = wfkit(
        folder / "preds" / f"{system}_curekart.csv",
        *("--predicted", "predicted_node", "--confidence", "predicted_node_score"),
        *("--out-of-scope", "NO_NODES_DETECTED", "--json"),
        *("--thresholds", ",".join(map(str, published.Threshold))),
    )
    ours = pd.DataFrame(result.first["thresholds"])[list(PUBLISHED.values())].to_numpy()
    assert ours.size == 45
    assert ours == pytest.approx(published[list(PUBLISHED)].to_numpy(), abs=1e-12)
