"""The tables of tickets that results give, as a notebook shows them."""

import pickle
import re
from html import unescape

import pandas as pd
import pytest

import wfkit as wk

LONG_LABEL = "Credit reporting, credit repair services, or other personal consumer reports"
TEXT = "<b>It costs $5</b> or $6, and this sentence is longer than pandas would show. "


@pytest.fixture
def result(flow, make_tickets):
    tickets = make_tickets(100, [LONG_LABEL, "refund"])
    tickets["id"] = "00" + "9" * 60 + tickets["id"]
    tickets["text"] = TEXT + tickets["text"]
    tickets.loc[0, "text"] = "x" * 1000 + " the end"
    return wk.evaluate(flow, tickets, wk.classifier(lambda _: ("refund", 0.9), name="mine"))


def cells(table):
    return [unescape(cell) for cell in re.findall(r"<td.*?>(.*?)</td>", table._repr_html_())]


def test_tables_show_whole_ids_texts_and_labels(result, flow):
    tickets = result.tickets[["id", "text", "label"]]
    other = wk.evaluate(flow, tickets, wk.classifier(lambda _: ("standard", 0.9), name="other"))
    flipped = wk.compare({"mine": result, "other": other}).flipped
    for table in (result.tickets[1:], result.mistakes()[1:], flipped.query("change == 'broken'")):
        first = table.iloc[0]
        assert cells(table)[:3] == [first["id"], first["text"], first["label"]]
        assert "<b>" not in table._repr_html_() and "mathjax_ignore" in table._repr_html_()
    for table in (result.by_label(), result.confusions(), result.by("label")):
        assert LONG_LABEL in cells(table)


def test_each_figure_is_in_its_own_row_and_column(result):
    assert cells(result.by_label()[["n", "predicted", "recall"]]) == [
        *(LONG_LABEL, "50", "0", "0.0"),
        *("refund", "50", "100", "1.0"),
    ]


def test_a_long_text_folds_and_a_long_table_says_what_it_leaves_out(result):
    assert re.search(r"1,008 characters\)</summary>x+ the end", cells(result.tickets)[1])
    assert "The first 10 of 100 rows" in result.tickets._repr_html_()
    with pd.option_context("display.max_rows", None):
        assert result.tickets._repr_html_().count("<tr>") == 101


def test_they_stay_ordinary_data_frames(result):
    counts = result.tickets.groupby(["label", "handled"])[["llm_calls"]].sum()
    assert "llm_calls" in counts._repr_html_()
    assert "0.9" in cells(result.tickets.describe().round(1))
    saved = pickle.dumps(result.mistakes())
    assert b"wfkit" not in saved and pickle.loads(saved).equals(result.mistakes())
