"""The sheet that labelling and audits share. It has no public name of its own."""

from zipfile import ZipFile

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import wfkit as wk
from wfkit.tickets.formats._label_sheet import read_label_sheet, write_label_sheet

TICKETS = {
    "007": "=1+1 was charged twice",
    "7": "无法登录\r\n请帮忙 😀",
    "1234567890123456789": "Where is my parcel?",
    "1-2": "<r>x</r> \x07" + "long " * 9_000,
}
COLUMNS = {"label": ["billing", "Log in", "01"]}


def sent(path):
    write_label_sheet(path, TICKETS, COLUMNS)
    if path.suffix == ".csv":
        return pd.read_csv(path, dtype=str, keep_default_na=False)
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    header, *rows = sheet.to_python()
    return pd.DataFrame(rows, columns=header)


def returned(table, path):
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        wk.save_tickets(table, path)
    return read_label_sheet(path, TICKETS, COLUMNS)


@pytest.fixture(params=["sheet.csv", "sheet.xlsx"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_a_sheet_that_comes_back_untouched_is_blank(path):
    assert list(sent(path)) == ["id", "text", "label"]
    assert read_label_sheet(path, TICKETS, COLUMNS) == ({}, list(TICKETS), [])


def test_a_workbook_has_a_drop_down_and_no_formula(tmp_path):
    write_label_sheet(tmp_path / "sheet.xlsx", TICKETS, COLUMNS | {"priority": ["=P1", "P2"]})
    with ZipFile(tmp_path / "sheet.xlsx") as book:
        sheets = "".join(book.read(f"xl/worksheets/sheet{n}.xml").decode() for n in (1, 2))
    assert "Labels!$A$1:$A$3" in sheets and "Labels!$B$1:$B$2" in sheets
    assert "<f>" not in sheets


def test_rows_may_be_sorted_deleted_and_repeated(path):
    table = sent(path).assign(label=["BILLING ", "log_in", "", "1"])
    got = returned(table.iloc[[3, 2, 0, 0]], path)
    assert got.answers == {"1-2": {"label": "01"}, "007": {"label": "billing"}}
    assert (got.blank, got.problems) == (["1234567890123456789"], [])


def test_ids_that_a_spreadsheet_changed_are_found_by_their_text(path):
    table = sent(path).assign(id=["7", "7", "1.23457E+18", "02-Jan"])
    got = returned(table.assign(label=["billing", "Log in", "01", "01"]), path)
    labels = {ticket: answer["label"] for ticket, answer in got.answers.items()}
    assert labels == dict(zip(TICKETS, ["billing", "Log in", "01", "01"], strict=True))


def test_a_doubtful_answer_is_named_and_the_others_are_taken(path):
    table = sent(path).iloc[[0, 1, 1, 2, 3]].assign(label=["biling", "01", "billing", "01", "01"])
    table.iloc[4, :2] = ["99", "From another export"]
    got = returned(table, path)
    assert got.answers == {"1234567890123456789": {"label": "01"}}
    assert 'row 2: "biling" is not a label. Did you mean "billing"?' in got.problems[0]
    assert 'row 6: no ticket has the id "99"' in got.problems[1]
    assert 'rows 3, 4: ticket "7" has the different answers "01", "billing"' in got.problems[2]


def test_a_column_that_was_sorted_alone_gives_no_answer(path):
    table = sent(path).assign(id=list(TICKETS)[::-1], label="billing")
    got = returned(table, path)
    assert not got.answers and "sorted alone" in got.problems[0]


def test_a_sheet_without_its_answer_column_is_refused(path):
    with pytest.raises(wk.InputError, match='0 columns named "label"'):
        returned(sent(path).rename(columns={"label": "mine"}), path)


def test_answers_that_were_not_read_are_not_overwritten(path):
    returned(sent(path).assign(label=["billing", "", "", ""]), path)
    with pytest.raises(wk.InputError, match="answers for 1 ticket"):
        write_label_sheet(path, TICKETS, COLUMNS)
    write_label_sheet(path, {"7": TICKETS["7"]}, COLUMNS)
