import io
from email.message import EmailMessage

import pytest
from xlsxwriter import Workbook

from wfkit.recipes import Office, orders

ROWS = [["Item", "Name", "Quantity"], ["00712", 'Bolt, 5" long', 4], ["A-1", "Nut", 1200]]
CSV = 'Item,Name,Quantity\r\n00712,"Bolt, 5"" long",4\r\nA-1,Nut,1200\r\n'
READ = 'Item | Name | Quantity\n00712 | Bolt, 5" long | 4\nA-1 | Nut | 1200'


@pytest.fixture
def receive(tmp_path):
    """The state once an email with this attachment has been read."""

    def receive(content, name="order.csv", kind="application/octet-stream"):
        message = EmailMessage()
        message["From"] = "a@b.example"
        message.add_attachment(content, *kind.split("/"), filename=name)
        return orders(Office(tmp_path)).run({"email": bytes(message)}, steps=1).state

    return receive


def workbook(*sheets, hidden=(), start=(0, 0), far=None):
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for rows in (*sheets, hidden):
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(start[0] + number, start[1], row)
        sheet.hide()
        if far:
            book.worksheets()[0].write(far, "x")
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.encode("utf-8-sig"),
        CSV.replace("\r\n", "\r").encode(),
        f"sep=,\r\n{CSV},,\r\n\r\n".encode(),
        b'Item;Name;Quantity;;\n00712;Bolt, 5" long;4;;\nA-1;Nut;1200;;\n',
        'Item\tName\tQuantity\n00712\t"Bolt, 5""\nlong"\t4\nA-1\tNut\t1200\n'.encode("utf-16"),
        workbook(ROWS),
        workbook(ROWS, start=(3, 2), hidden=[["Price list"]]),
        workbook(ROWS[:2], [], ROWS[2:]),
    ],
    ids=["plain", "BOM", "Mac", "sep", "semicolons", "UTF-16", "xlsx", "hidden sheet", "sheets"],
)
def test_a_table_reads_the_same_however_it_was_saved(receive, content):
    assert receive(content)["text"] == f"order.csv:\n{READ}"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("品名;数量\n智能笔;5\n", "gb18030"),
        ("货号;品名;数量\nPEN-1;笔芯;5\n", "gb18030"),
        ("Artikel;Größe;Preis\nBürste;3;18,40 €\n", "cp1252"),
        ("Désignation;Quantité\nCafé;2\n", "cp1252"),
        ("Artikel;Menge\nBürste;3\n", "cp1252"),
    ],
)
def test_a_table_from_a_local_excel_keeps_its_letters(receive, text, encoding):
    read = receive(text.encode(encoding))["text"]
    assert read == f"order.csv:\n{text.strip().replace(';', ' | ')}"


@pytest.mark.parametrize(
    ("name", "kind"), [("订单.XLSX", "application/zip"), ("order", "application/vnd.ms-excel")]
)
def test_a_table_is_known_by_its_name_or_its_type(receive, name, kind):
    assert receive(workbook(ROWS), name, kind)["text"] == f"{name}:\n{READ}"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: b",,\n", "is empty"),
        (lambda: b"a,b\n" * 10_000, "has over 30,000 characters"),
        (lambda: b"," * 1_000_001, "is over 1 MB"),
        (lambda: workbook(ROWS)[:500], "is damaged or locked"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "is damaged or locked"),
        (lambda: workbook(ROWS, far="ZZ400"), "has a sheet that spans over 200,000 cells"),
        (lambda: workbook([[f"{n:32000}"] for n in range(700)]), "unpacks to over 20 MB"),
    ],
)
def test_a_table_that_cannot_be_read_goes_to_a_person_with_the_reason(receive, content, reason):
    assert receive(content())["reason"].startswith(f"order.csv {reason}")
