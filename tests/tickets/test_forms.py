"""The same tickets, saved in every way, give the same table and the same metrics."""

import csv
import io
import json
import warnings
from datetime import datetime
from html import escape
from unittest import mock

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import wfkit as wk

# Id, subject, description, label and amount.
ROWS = [
    ("007", "Café bill", 'You charged me twice; I want a "refund",\nplease', "refund", "49.90"),
    ("1234567890123456789", "Scanner", "A refund for the scanner & its <lid>", "refund", "1249.50"),
    ("12", "=SUM() is a bug", "The bug shows in the naïve résumé template", "bug", ""),
    ("13", "-1 notes", "The count is null or NA", "NA", ""),
    ("14", "Yes or no", "I would say yes", "yes", ""),
    ("15", "Code 01", "It shows 01 and None", "01", ""),
]
CLEAN = [(id_, f"{subject}\n\n{body}", label) for id_, subject, body, label, _ in ROWS]
HEADER = ["ID", "Subject", "Description", "Category", "Amount"]


def delimited(rows, separator=",", encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def records(names=HEADER):
    return [dict(zip(names, row, strict=True)) for row in ROWS]


def jira():
    header = ["Summary", "Issue key", "Issue id", "Issue Type", "Created", "Description", "amount"]
    header += ["Comment"] * 80 + [f"Custom field ({n})" for n in range(2000)]
    rest = ["x" * 140_000] + [""] * 2079
    rows = [[s, i, "1", label, "30/Jun/25 9:54 AM", d, a, *rest] for i, s, d, label, a in ROWS]
    return delimited([header, *rows], encoding="utf-8-sig")


def servicenow():
    header = ["number", "short_description", "description", "assignment_group", "amount"]
    rows = [[f"'{c}" if c[:1] in ("=", "+", "-", "@") else c for c in row] for row in ROWS]
    return delimited([header, *rows], encoding="cp1252", quoting=csv.QUOTE_ALL)


def freshdesk(with_text):
    tickets = records(["id", "subject", "description_text", "type", "amount"])
    for ticket in tickets:
        text = ticket["description_text"] if with_text else ticket.pop("description_text")
        lines = "".join(f"<div>{escape(line)}</div>" for line in text.split("\n"))
        ticket |= {"description": f'<style>p {{}}</style><div dir="ltr">{lines}</div>', "tags": []}
    return json.dumps(tickets, indent=2).encode()


FOOTER = [
    [],
    ["All cases"],
    ["Copyright (c) 2000-2030 An example", " inc. All rights reserved."],
    ["Confidential Information - Do Not Distribute"],
]
COMMAS = [
    (*row[:4], row[4].replace("1249", "1.249").replace(".5", ",5").replace(".9", ",9"))
    for row in ROWS
]
TYPED = [[int(r[0]) if len(r[0]) == 2 else r[0], *r[1:4], r[4] and float(r[4])] for r in ROWS]
CHINESE = ["工单号", "标题", "问题描述", "工单类型", "金额"]
FORMS = {
    "jira.csv": jira,
    "servicenow.csv": servicenow,
    "freshdesk.json": lambda: freshdesk(with_text=True),
    "html.json": lambda: freshdesk(with_text=False),
    "salesforce.csv": lambda: delimited(
        [["Case Number", "Subject", "Description", "Case Reason", "Amount"], *ROWS, *FOOTER]
    ),
    "chinese.csv": lambda: delimited([["十二月份工单"], CHINESE, *ROWS], encoding="gb18030"),
    "unicode.txt": lambda: delimited([HEADER, *ROWS], "\t", "utf-16"),
    "european.csv": lambda: delimited([["sep=", ""], HEADER, *COMMAS], ";", "cp1252"),
    "bars.txt": lambda: delimited([HEADER, *ROWS], "|", lineterminator="\r", quoting=csv.QUOTE_ALL),
    "titles.csv": lambda: delimited(
        [["Export, December"], ["Group:", "All", "", "", ""], [], ["Ticket", "", "", "Team", ""],
         [f" {name.upper()}  " for name in HEADER], *ROWS[:2], [""] * 5, [], *ROWS[2:], [""] * 5]
    ),
    "book.xlsx": lambda: workbook(
        Notes=[["Read me"]],
        Data=[["Export"], [], HEADER, *TYPED],
    ),
    "wrapped.json": lambda: json.dumps({"count": 6, "page": {"results": records()}, "tags": ["a"]}),
    "lines.txt": lambda: "\r\n".join(map(json.dumps, records())) + "\r\n\r\n",
    "lines.json": lambda: "\n".join(map(json.dumps, records())).encode("utf-8-sig"),
    "table.parquet": lambda: pd.DataFrame(records(), index=list("abcdef")).to_parquet(),
}  # fmt: skip


def metrics(tickets, amount):
    flow = wk.recipes.triage(tickets.label, threshold=0.1)
    return wk.evaluate(flow, tickets, llm=wk.model("keywords"), columns=[amount]).metrics


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_the_tickets_and_metrics_of_the_clean_file(load, name):
    rows = [(*clean, row[4]) for clean, row in zip(CLEAN, ROWS, strict=True)]
    clean = load(delimited([["id", "text", "label", "amount"], *rows]))
    tickets = load(FORMS[name](), name)
    assert list(tickets[["id", "text", "label"]].itertuples(index=False)) == CLEAN
    amount = next(c for c in tickets if c.lower() in ("amount", "金额"))
    assert metrics(tickets, amount) == metrics(clean, "amount")
    assert metrics(clean, "amount")["human_rate"] == 1 / 6


def test_zendesk_has_only_a_subject_and_a_dash_for_empty(load):
    export = "Id,Subject,Group,Tags,Priority,Created at\n"
    export += "1,Help,Billing,-,-,x\n2,-,Billing,a,-,x\n3,Hi,-,-,-,x\n"
    with pytest.warns(UserWarning) as caught:
        tickets = load(export)
    assert tickets[["id", "text", "label"]].values.tolist() == [["1", "Help", "Billing"]]
    assert [str(w.message)[-8:] for w in caught] == ["text: 3.", "abel: 4."]


AWKWARD = [
    "NA",
    "None",
    "null",
    "yes",
    "01",
    "1e5",
    "TRUE",
    "-",
    "=1+1",
    "a,b",
    "a;b",
    'x"y',
    '"q"',
]
WORDS = {
    "cp1252": ["Le café est arrivé très tard", "Größe für Bücher", "a “curly” one costs 5 €"],
    "gb18030": ["请帮我办理退款", "我的账号登录不上了", "软件一打开就闪退"],
}


@st.composite
def exports(draw):
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]))
    words = WORDS.get(encoding) or [*WORDS["cp1252"], *WORDS["gb18030"], "thanks 🙏", "a\u2028b"]
    piece = st.sampled_from(
        [*AWKWARD, *words, "please help", "<b>", "\\", "it's", "|", "\t", "\n", "\r\n"]
    )
    text = st.lists(piece, min_size=1, max_size=5).map(" ".join).filter(str.strip)
    id_ = st.sampled_from(AWKWARD) | st.from_regex(r"[0-9]{1,19}", fullmatch=True)
    row = st.tuples(id_, text, st.sampled_from([*AWKWARD, *words]))
    return encoding, draw(st.lists(row, min_size=1, max_size=8, unique_by=lambda r: r[0]))


@settings(max_examples=120)
@given(
    exports(),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(3)),
    st.sampled_from([[], [["A title"], []]]),
)
def test_any_separator_encoding_and_cell_comes_back(
    tmp_path_factory, export, separator, quoting, order, title
):
    (encoding, rows), path = export, tmp_path_factory.getbasetemp() / "round-trip.csv"
    saved = [[row[i] for i in order] for row in [("id", "text", "label"), *rows]]
    path.write_bytes(delimited(title + saved, separator, encoding, quoting=quoting))
    with warnings.catch_warnings(action="ignore"):
        assert list(wk.load_tickets(path).itertuples(index=False)) == rows


def test_a_tsv_with_no_quoting_keeps_its_quotes_and_its_rows(load):
    for texts in (['"Broken" lid', "fine"], ['"open', "middle", 'closed"']):
        tickets = load("text\tlabel\n" + "".join(f"{text}\tbug\n" for text in texts))
        assert tickets.text.tolist() == texts


def test_a_space_after_each_comma_is_no_part_of_a_cell(load):
    assert load('id, text, label\n1, "a, b", c\n').values.tolist() == [["1", "a, b", "c"]]


def test_a_sheet_is_chosen_by_name_or_number_and_never_guessed(load):
    book = workbook(
        May=[["text", "label"], ["a", "x"]], June=[["text", "label"], ["b", "x"]], Empty=[]
    )
    assert [load(book, sheet=s).text[0] for s in ("june", 1, "2")] == ["b", "a", "b"]
    with pytest.raises(wk.InputError, match='"May", "June" with --sheet'):
        load(book)
    with pytest.raises(wk.InputError, match='Did you mean "June"'):
        load(book, sheet="Juno")


def test_a_workbooks_merged_labels_dates_and_rounded_ids(load):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["id", "text", "label", "created"])
        sheet.write_row("B4", [1234567890123456789, "a", None, datetime(2030, 1, 2, 3, 4)])
        sheet.write_row("B5", [2, "b"])
        sheet.merge_range("D4:D5", "bug")
    with pytest.warns(UserWarning, match="rounded the id in 1 row; export ids as text: 4"):
        tickets = load(file.getvalue())
    assert (tickets.label.tolist(), tickets.created[0]) == (["bug"] * 2, "2030-01-02 03:04:00")


def test_parquet_keeps_a_long_id_beside_a_gap(load):
    ids = pd.array([1234567890123456789, None], dtype="Int64")
    tickets = load(pd.DataFrame({"id": ids, "text": ["a", "b"], "label": [1, 2]}).to_parquet())
    assert tickets.values.tolist() == [["1234567890123456789", "a", "1"], ["", "b", "2"]]


def test_json_with_objects_in_it(load):
    ticket = {
        "text": "cut \ud83d",
        "type": {"name": "bug"},
        "note": "\ud83d",
        "replies": [{"a": 1}],
    }
    with pytest.raises(wk.InputError, match=r'"type\.name"'):
        load(json.dumps([ticket]))
    assert load(json.dumps([ticket]), label="type.name").iloc[0, :3].tolist() == [
        "1",
        "cut \ufffd",
        "bug",
    ]
    assert len(load(json.dumps(ticket | {"label": "x"}))) == 1
    two = json.dumps({"users": [{"name": "x"}], "tickets": [{"text": "a", "label": "b"}]})
    assert len(load(two, sheet="tickets")) == 1
    with pytest.raises(wk.InputError, match='"users", "tickets"'):
        load(two)


def test_a_ticket_that_mentions_a_tag_keeps_it(load):
    texts = [
        "Why does </div> or <br> show?",
        "<script>alert(1)</script>",
        "a < b &amp; c",
        "x",
        "y",
    ]
    rows = [[text, "a"] for text in [*texts, "<p>One &amp;<br>two</p><p>three</p>"]]
    assert load(delimited([["text", "label"], *rows])).text.tolist() == [
        *texts,
        "One &\ntwo\nthree",
    ]


def test_the_cfpb_complaints(data_dir):
    with pytest.warns(UserWarning, match="skipped 5,091 rows with no text: 2, 4, 7"):
        tickets = wk.load_tickets(data_dir / "cfpb" / "complaints_sample.csv")
    assert (len(tickets), tickets.label.nunique(), tickets.id.is_unique) == (1532, 13, True)


@settings(max_examples=120)
@given(st.text(st.sampled_from('ab,,"" \n\n\r'), max_size=30), st.sampled_from(["", "Title\n\n"]))
def test_the_fast_reader_agrees_with_the_csv_module(tmp_path_factory, body, title):
    path = tmp_path_factory.getbasetemp() / "both.csv"
    path.write_bytes(f"{title}text,label,other\na,b,c\n{body}".encode())

    def outcome():
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                return wk.load_tickets(path).values.tolist(), [str(w.message) for w in caught]
            except wk.InputError as error:
                return str(error)

    fast = outcome()
    with mock.patch("wfkit.tickets.formats._delimited._by_arrow", return_value=None):
        assert outcome() == fast
