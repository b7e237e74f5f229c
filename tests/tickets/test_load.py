import csv
import io
import json

import pandas as pd
import pytest

import wfkit as wk

ROWS = [
    ["007", 'Two lines,\nand a "quote"; café prices went up', "NA"],
    ["1234567890123456789", "请帮我办理退款，这个月已经重复扣费两次了，谢谢", "01"],
    ["x", "null", "None"],
]


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="export.csv", **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return wk.load_tickets(tmp_path / name, **columns)

    return write_and_load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_csv_gives_exactly_the_saved_text(load, encoding, separator):
    text = io.StringIO()
    rows = [["Ticket export"], [], [" ID", "Text", "LABEL "], *ROWS, ["", "", ""]]
    csv.writer(text, delimiter=separator).writerows(rows)
    tickets = load(text.getvalue().encode(encoding))
    assert tickets.columns.tolist() == ["id", "text", "label"]
    assert tickets.to_numpy().tolist() == ROWS


def test_json_lines_keep_long_ids_and_other_columns(load):
    records = [
        {"id": 1234567890123456789, "text": "a\u2028b", "label": 1, "amount": 2.5},
        {"text": "c", "label": "no"},
    ]
    tickets = load("\n\n".join(json.dumps(r, ensure_ascii=False) for r in records), "t.jsonl")
    assert tickets.iloc[0].tolist() == ["1234567890123456789", "a\u2028b", "1", 2.5]
    assert len(tickets) == 2


def test_named_columns_are_joined_and_clashes_renamed():
    source = pd.DataFrame(
        {"Subject": ["Hi", None], "Body": ["x", "y"], "Group": [1.0, 2.0], "label": ["p", "q"]},
        index=[9, 9],
    )
    tickets = wk.load_tickets(source, text=["Subject", "Body"], label="Group")
    assert type(tickets) is pd.DataFrame
    assert tickets.to_dict("list") == {
        "id": ["1", "2"],
        "text": ["Hi\n\nx", "y"],
        "label": ["1", "2"],
        "label_2": ["p", "q"],
    }


def test_what_is_skipped_or_merged_is_reported(load):
    with pytest.warns(UserWarning) as caught:
        tickets = load("text,label\na,Bug\n ,Bug\nc,\nd, bug\ne,Bug\nf,Ｂｕｇ\n")
    assert tickets.label.tolist() == ["Bug"] * 4
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("no text: 3", "no label: 4", 'spacing: "bug", "Ｂｕｇ"'))


def test_a_very_long_cell_is_read(load):
    assert len(load(f"text,label\n{'word ' * 40_000},a\n").text[0]) == 200_000


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("Description,label\na,b\n", {"text": "Descripton"}, 'Did you mean "Description"'),
        ("a,b\n1,2\n", {}, "no text column.*--text"),
        ("text,category,queue\na,b,c\n", {}, '"category", "queue" with --label'),
        ("text,label\na,b\n", {"text": ["text", "label"]}, "must not see it"),
        ("", {}, "is empty"),
        ("text,label\n", {}, "no row with both"),
        ("text,label\nhello, there,a\nb,c\n", {}, "row 2, has 3 cells"),
        ('text,label\na,b\n"open,c\nd,e\n', {}, "row 3, has a quote"),
        ('{"text": "a", "label": "b"}\n{"text": \n', {}, "line 2, is not a JSON object"),
        (bytes(range(256)) * 8 + b"\x81", {}, "not a text file"),
    ],
)
def test_a_bad_file_is_explained(load, content, columns, message):
    with pytest.raises(wk.InputError, match=message):
        load(content, **columns)
