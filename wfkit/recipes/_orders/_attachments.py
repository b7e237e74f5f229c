"""An attached PDF, CSV file or workbook as text. A table has a row on each line."""

import csv
import io
import re
from collections.abc import Iterable
from email.message import EmailMessage
from functools import reduce
from zipfile import ZipFile

MOST_CHARACTERS = 30_000
_MOST_PAGES, _MOST_CELLS, _MOST_UNPACKED, _MOST_CSV_BYTES = 20, 200_000, 20_000_000, 1_000_000
_MOST_TEXT_IN_CELLS = 500_000_000
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
_TABLE_TYPES = ("csv", "tab-separated-values", "ms-excel", "spreadsheetml.sheet")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_SEPARATOR_LINE = re.compile(r"\Asep=.\r?\n")
_TOO_WIDE = f"has a sheet that spans over {_MOST_CELLS:,} cells."
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')


class _Unreadable(Exception):
    """Only a person can make something of this attachment."""


def read_attachment(part: EmailMessage) -> tuple[str, str]:
    """Its name with its text, or else what is wrong with it. Other kinds of part give neither."""
    name, kind = part.get_filename() or "attachment", part.get_content_type()
    if kind == "application/pdf" or name.lower().endswith(".pdf"):
        read = _pdf_text
    elif kind.endswith(_TABLE_TYPES) or name.lower().endswith(_TABLE_ENDINGS):
        read = _table_text
    else:
        return "", ""
    content = part.get_payload(decode=True)
    try:
        return f"{name}:\n{read(content if isinstance(content, bytes) else b'')}", ""
    except _Unreadable as error:
        return "", f"{name:.100} {error}"
    except Exception as error:  # Damaged files make the parsers raise errors of every kind.
        return "", f"{name:.100} is damaged or locked ({error!s:.100})."


def _pdf_text(content: bytes) -> str:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(content)).pages
    if len(pages) > _MOST_PAGES:
        raise _Unreadable(f"has over {_MOST_PAGES} pages.")
    text = "\n".join(page.extract_text() for page in pages).strip()
    if not text:
        raise _Unreadable("holds no text. It may be a scan.")
    return text


def _table_text(content: bytes) -> str:
    """The content decides the format, since Windows sends a CSV file as one of Excel's."""
    is_workbook = content.startswith((_ZIP, _OLD_EXCEL))
    lines, size = list[str](), 0
    for row in _workbook_rows(content) if is_workbook else _csv_rows(content):
        if line := " | ".join(map(_cell_text, row)).rstrip(" |"):
            lines.append(line.strip())
            size += len(line)
        if size > MOST_CHARACTERS:
            raise _Unreadable(f"has over {MOST_CHARACTERS:,} characters.")
    if not lines:
        raise _Unreadable("is empty.")
    return "\n".join(lines)


def _cell_text(cell: object) -> str:
    """Excel shows 15 digits, and holds a whole number as a float."""
    return f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())


def _csv_rows(content: bytes) -> list[list[str]]:
    from charset_normalizer import from_bytes

    if len(content) > _MOST_CSV_BYTES:
        raise _Unreadable(f"is over {_MOST_CSV_BYTES // 10**6} MB.")
    fits = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    if (text := min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)) is None:
        raise _Unreadable("is not text in UTF-8, UTF-16, GB18030 or Windows-1252.")
    table = _SEPARATOR_LINE.sub("", str(text))
    # A comma may be part of a number or a name, so it must split more rows than the others do.
    readings = (
        list(csv.reader(io.StringIO(table, newline=""), delimiter=mark, skipinitialspace=True))
        for mark in "\t;|,"
    )
    return max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))


def _workbook_rows(content: bytes) -> Iterable[Iterable[object]]:
    """Those of each visible sheet."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if content.startswith(_ZIP):
        _check_unpacked(ZipFile(io.BytesIO(content)))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            if cells.height * cells.width > _MOST_CELLS:
                raise _Unreadable(_TOO_WIDE)
            yield from cells.to_python()


def _check_unpacked(archive: ZipFile) -> None:
    """The reader makes every cell up to the last filled one, each with a copy of its text."""
    if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
        raise _Unreadable(f"unpacks to over {_MOST_UNPACKED // 10**6} MB.")
    filled = longest = 0
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            longest = max(map(len, archive.read(name).split(b"si>")))
        elif "worksheets/" in name and (cells := _FILLED_CELL.findall(archive.read(name))):
            filled += len(cells)
            width = max(reduce(lambda n, c: 26 * n + c - 64, column, 0) for column, _ in cells)
            if width * max(int(row) for _, row in cells) > _MOST_CELLS:
                raise _Unreadable(_TOO_WIDE)
    if filled * longest > _MOST_TEXT_IN_CELLS:
        raise _Unreadable("holds too much text.")
