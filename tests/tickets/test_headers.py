"""Finding the header, doing without one, and the usual columns of more helpdesks."""

import json

import pandas as pd
import pytest

import wfkit as wk

pytestmark = pytest.mark.filterwarnings("error")
ROWS = [["Pay twice", "billing"], ["It crashes", "bug"], ["No invoice", "billing"]]
BARE = "".join(f"{text},{label}\n" for text, label in ROWS)


def pairs(tickets):
    return tickets[["text", "label"]].values.tolist()


@pytest.mark.parametrize("values", ["Question;Product", "Complaint;Team", "Task;Category"])
@pytest.mark.parametrize("place", range(3))
def test_a_ticket_with_a_columns_name_in_it_is_not_the_header(load, values, place):
    rows = ["Kaputt;Fehler;Technik", "Zu teuer;Problem;Kasse"]
    rows.insert(place, f"In Blau?;{values}")
    export = "\n".join(["Betreff;Art;Gruppe", *rows])
    with pytest.raises(wk.InputError, match='Pass one of "Betreff", "Art", "Gruppe"'):
        load(export)
    assert len(load(export, text="Betreff", label="Gruppe")) == 3


def test_a_word_in_a_text_does_not_choose_the_separator(load):
    export = "Betreff;Gruppe\nHallo, question, bitte;a\nKaputt;b\n"
    assert load(export, text="Betreff", label=2, header=True).label.tolist() == ["a", "b"]


def test_a_full_row_of_details_may_stand_above_the_header(load):
    assert pairs(load(f"Exported,today\nQuestion,Category\n{BARE}")) == ROWS


def test_a_file_with_no_header_is_read_by_position(load):
    tickets = load(BARE, header=False, text=1, label=2)
    assert (pairs(tickets), tickets.id.tolist()) == (ROWS, ["1", "2", "3"])
    assert pairs(load("bug\tA, b\nspam\tC, d\n", header=False, text="2", label="1"))[0][0] == "A, b"


@pytest.mark.parametrize(
    "columns", [{}, {"text": "Pay twice", "label": "billing"}, {"text": 1, "label": 2}]
)
def test_a_missing_header_is_noticed(load, columns):
    with pytest.raises(wk.InputError, match="--no-header"):
        load(BARE, **columns)


def test_a_first_row_that_may_be_a_ticket_is_pointed_out(load):
    with pytest.warns(UserWarning, match="took row 1 for the header"):
        load(f"Win a prize,spam\n{BARE}", text=1, label=2)


def test_only_the_whole_header_counts_as_the_header_again(load):
    assert pairs(load(f"What,billing\n{BARE}", text=1, label=2, header=True)) == ROWS


@pytest.mark.parametrize(
    "header",
    [
        "Issue key,Summary,Description,Issue Type,Custom field (Request Type)",
        "Issue key,Summary,Description,Issue Type,Custom field (Customer Request Type)",
        "Record ID,Ticket name,Ticket description,Pipeline,Category",
        "Ticket ID,Ticket name,Ticket description,Category,Pipeline",
        "CaseNumber,Subject,Description,Type,Reason",
        "Case Number,Subject,Description,Type,Case Reason",
    ],
)
def test_an_export_is_labelled_by_the_column_that_varies(load, header):
    tickets = load(f"{header}\n7,VPN,is down,Support,Network\n8,Mouse,is lost,Support,Hardware\n")
    assert tickets.iloc[0, :3].tolist() == ["7", "VPN\n\nis down", "Network"]


def test_jiras_request_type_is_offered_beside_the_issue_type(load):
    with pytest.warns(UserWarning, match="could also be the request type"):
        tickets = load("Summary,Issue Type,Custom field (Request Type)\na,Bug,x\nb,Task,y\n")
    assert tickets.label.tolist() == ["Bug", "Task"]


def test_fasttext_lines_and_rasa_examples_are_read(load):
    assert pairs(load("".join(f"__label__{b} {a}\n" for a, b in ROWS), "train.txt")) == ROWS
    rasa = """
nlu:
- intent: billing
  examples: |
    - Pay [twice](count)
- synonym: bill
  examples: |
    - invoice
- intent: bug
  examples:
  - text: It crashes
- intent: billing
  examples: |
    - No [invoice]{"entity": "paper"}
"""
    assert pairs(load(rasa, "nlu.yml")) == ROWS
    with pytest.raises(wk.InputError, match="YAML with no intents"):
        load("tickets: export.csv", "suite.yaml")


def test_an_encoding_can_be_named(load):
    export = "text,label\n請退款,帳單\n".encode("big5")
    assert pairs(load(export, encoding="big5")) == [["請退款", "帳單"]]
    for encoding, message in (("utf-8", "line 2, is not utf-8"), ("big6", "no encoding")):
        with pytest.raises(wk.InputError, match=message):
            load(export, encoding=encoding)


def test_json_numbers_are_labels_as_written_and_floats_elsewhere(load):
    line = '{{"text": "a", "label": {0}, "sum": {0}, "more": [{0}]}}'
    tickets = load("\n".join(map(line.format, ["1.10", "1.1", "2.0"])))
    assert tickets.label.tolist() == ["1.10", "1.1", "2"]
    assert (tickets["sum"].dtype, type(tickets.more[0][0])) == (float, float)


def test_an_option_of_the_wrong_kind_is_explained():
    with pytest.raises(wk.InputError, match=r"messages cannot be 'last'.*'opening'"):
        wk.load_tickets(pd.DataFrame(), messages="last")


def test_masking_reaches_keys_notes_and_errors(load):
    row = {"text": "a", "label": "b", "cc": {"x@a.example": 1, "y@a.example": 2}, "z@a.example": 3}
    found = wk.inspect(
        pd.DataFrame([row | {"amount": "v@a.example 1.200", "created": "w@a.example"}]), mask=True
    )
    assert found.tickets.cc[0] == {"[EMAIL]": 1, "[EMAIL]_2": 2}
    assert "@" not in f"{found.notes}{found.tickets.columns}"
    with pytest.raises(wk.InputError, match=r"x \[EMAIL\]'"):
        load(json.dumps(["x" * 50 + " ann@example.com"]), "export.json", mask=True)
