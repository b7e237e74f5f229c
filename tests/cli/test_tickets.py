from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk


def test_inspect_prints_text_or_json(wfkit):
    Path("e.csv").write_text("Summary,Issue Type\na,Bug\na,Task\nb,\n")
    assert (
        'the text is "Summary", the label is "Issue Type"' in wfkit("e.csv", command="inspect").out
    )
    found = wfkit("e.csv", "--json", command="inspect").json
    assert (found["tickets"]["skipped"], found["labels"]) == (1, {"Bug": 1, "Task": 1})
    assert found["conflicts"] == [{"ids": ["1", "2"], "labels": ["Bug", "Task"]}]
    assert wfkit("e.csv", "--label", "x", command="inspect").status == 2


def test_eval_says_which_columns_it_chose_and_takes_a_sheet(wfkit):
    tickets = pd.read_csv("tickets.csv").set_axis(["Number", "Subject", "Team"], axis=1)
    wk.save_tickets(tickets, "book.xlsx")
    result = wfkit("book.xlsx", "--sheet", "tickets", "--model", "keywords", "--json")
    assert 'the label is "Team"' in result.json["notes"][0]
    assert result.first["metrics"]["accuracy"] == 1


@pytest.mark.report
def test_mask_keeps_personal_data_from_the_model_the_cache_and_every_file(on_server, server):
    tickets = pd.read_csv("tickets.csv")
    tickets.assign(text=tickets.text + " a@example.com 13800138000").to_csv("tickets.csv")
    server.answer = lambda body: server.completion(f'{{"label": "bug"}} {body["messages"][1]}')
    files = ["--record", "out/r.jsonl", "--record-prompts", "--export", "out/t.csv", "--out", "out"]
    result = on_server("--mask", *files)
    written = [
        f.read_bytes().decode("latin-1") for d in ("out", "cache") for f in Path(d).glob("*.*")
    ]
    everything = "".join([str(server.requests), result.out, *written])
    assert (result.status, "[EMAIL] [PHONE]" in str(server.requests)) == (0, True)
    assert "example.com" not in everything and "13800138000" not in everything


def test_export_has_a_row_for_each_ticket_and_model_and_never_replaces_the_source(wfkit):
    wfkit("tickets.csv", "--model", "keywords", "--model", "mock", "--export", "out.csv")
    rows = pd.read_csv("out.csv")
    assert rows.model.value_counts().to_dict() == {"keywords": 40, "mock (simulated)": 40}
    assert "is being read" in wfkit("tickets.csv", "--export", "./tickets.csv").err
    assert "none of them" in wfkit("tickets.csv", "--export", "out.txt").err


@pytest.mark.parametrize("spelling", ["ＢＵＧ  ｒｅｐｏｒｔ", " Bug Report"])
def test_predicted_labels_are_matched_as_the_tickets_own_are(wfkit, spelling):
    Path("p.csv").write_text(f"text,label,p,c\na,bug report,{spelling},1\nb,x,x,1\n", "utf-8")
    result = wfkit("p.csv", "--predicted", "p", "--confidence", "c", "--json")
    assert result.first["metrics"]["accuracy"] == 1


@pytest.mark.parametrize(("header", "flag"), [("AMOUNT", "amount"), ("Amount", "Amount")])
def test_the_refund_limit_holds_however_the_amount_is_headed(wfkit, header, flag):
    Path("r.csv").write_text(
        f"text;label;{header}\nrefund;refund;1.234,50\nrefund it;refund;9,90\nbug;bug;\n"
    )
    result = wfkit("r.csv", "--column", flag, "--model", "keywords", "--json")
    assert result.first["metrics"]["human_rate"] == 1 / 3


def test_the_options_for_reading_come_from_flags_and_from_suites(wfkit):
    rows = "1,ann,崩潰,bug\n1,bo,好,bug\n2,cy,退款,billing\n3,di,你好,\n"
    Path("talk.csv").write_text(rows, encoding="big5")
    flags = ["--no-header", "--encoding", "big5", "--text", 3, "--label", 4, "--thread", 1]
    flags += ["--author", 2, "--staff", "bo", "--strip-quotes", "--unlabelled", "--json"]
    found = wfkit("talk.csv", *flags, command="inspect").json
    assert (found["labels"], found["unlabelled"]) == ({"billing": 1, "bug": 1}, 1)
    assert found["lengths"]["max"] == 2
    Path("talk.yaml").write_text(
        'format: "1"\ncandidates: [keywords]\ntickets: {source: talk.csv, header: false, '
        "encoding: big5, text: 3, label: 4, thread: 1, author: 2, staff: bo}"
    )
    assert wfkit("talk.yaml", "--json").json["tickets"] == {"read": 3, "used": 2, "skipped": 1}
    assert wfkit("talk.yaml", "--unlabelled", "--json").json["tickets"]["used"] == 3


def test_rasas_examples_are_not_taken_for_a_suite(wfkit):
    Path("nlu.yml").write_text("nlu: [{intent: a, examples: '- x'}, {intent: b, examples: '- y'}]")
    assert wfkit("nlu.yml", "--model", "keywords", "--json").json["tickets"]["used"] == 2


@pytest.mark.parametrize(
    "error", [KeyError("odd"), MemoryError(), EOFError(), SystemExit(1), SystemExit("odd")]
)
def test_an_unexpected_error_is_not_taken_for_a_failed_gate(wfkit, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("wfkit.inspect", fail)
    assert wfkit("tickets.csv", command="inspect").status == 4
