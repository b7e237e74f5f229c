"""Excel and OpenDocument workbooks."""

import io
import re
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from zipfile import BadZipFile, ZipFile

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from wfkit._errors import InputError, listing, suggestion
from wfkit.tickets._columns import cell_text
from wfkit.tickets._limits import MOST_BYTES, MOST_CELLS, check_size
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import header_score
from wfkit.tickets.formats._header import HEAD_ROWS
from wfkit.tickets.formats._layout import FileRow, FileRows, lay_out

_FLAG = "--sheet (sheet= in Python)"
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ >/]")
_USE_OF_TEXT = re.compile(rb't="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_SHORTEST_USE = len('<c t="s"><v>0</v></c>')
_EXACT = 1e15
"""Excel keeps 15 digits of a number."""


def read_workbook(content: bytes, remarks: Remarks, options: ReadOptions) -> pd.DataFrame:
    source, sheet, wanted = remarks.source, options.sheet, options.wanted
    _check_unpacked(content, source)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _named(book, sheet, source) if sheet is not None else _found(book, wanted, source)
        rows = _rows(book, name)
    except CalamineError as error:
        raise InputError(
            f"{source} cannot be opened as a workbook ({str(error)[:100]}). If it is a zip file, "
            "unpack it. If it has a password, save a copy without."
        ) from None
    if sheet is None and len(book.sheet_names) > 1:
        remarks.chose(f"read sheet {listing([name])}. Choose another with {_FLAG}.")
    return lay_out(FileRows.of(rows, max(map(len, rows), default=0)), remarks, options)


def _check_unpacked(content: bytes, source: str) -> None:
    with suppress(BadZipFile, RuntimeError), ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), f"{source} unpacks to")
        for part in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(part) as file:
                last = _LAST_CELL.search(file.read(4096))
            if (
                last
                and reduce(lambda n, c: 26 * n + c - 64, last[1], 0) * int(last[2]) > MOST_CELLS
            ):
                raise InputError(
                    f"{source} has a sheet that reaches cell {(last[1] + last[2]).decode()}, over "
                    f"the limit of {MOST_CELLS:,} cells. Copy the tickets to a new workbook."
                )
        _check_shared_texts(archive, source)


def _check_shared_texts(archive: ZipFile, source: str) -> None:
    """A workbook stores each text once, however many cells hold it."""
    names = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
    sizes = [len(text) for name in names for text in _SHARED_TEXT.split(archive.read(name))[1:]]
    longest = max(sizes, default=0)
    for part in archive.infolist():
        most_uses = part.file_size // _SHORTEST_USE
        if "worksheets/" in part.filename and longest * most_uses > MOST_BYTES:
            uses = map(int, _USE_OF_TEXT.findall(archive.read(part)))
            check_size(sum(sizes[use] for use in uses if use < len(sizes)), f"{source} unpacks to")


def _named(book: CalamineWorkbook, sheet: str | int, source: str) -> str:
    names = book.sheet_names
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names if isinstance(sheet, str)}
    if (name := known.get(str(sheet).strip().casefold())) is None:
        raise InputError(f'{source} has no sheet "{sheet}". {suggestion(sheet, names)}')
    return name


def _found(book: CalamineWorkbook, wanted: Collection[str], source: str) -> str:
    """The one visible sheet that looks most like tickets."""
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) < 2:
        return (visible or book.sheet_names or [""])[0]
    heads = {name: _rows(book, name, HEAD_ROWS) for name in visible}
    scores = {
        name: max((min(header_score(row, wanted), 2) for row in head), default=-1)
        for name, head in heads.items()
    }
    best = [name for name in visible if scores[name] == max(scores.values())]
    if len(best) > 1 and scores[best[0]] >= 0:
        raise InputError(f"{source} has several sheets. Pass one of {listing(best)} with {_FLAG}.")
    return best[0]


def _rows(book: CalamineWorkbook, name: str, most: int | None = None) -> list[FileRow]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # An OpenDocument file.
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells = sheet.to_python(skip_empty_area=False, nrows=most)
    # A label that is merged down over several tickets belongs to each.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in cells[top + 1 : bottom + 1] if left == right else ():
            if left < len(row):
                row[left] = cells[top][left]
    return [tuple(map(_as_shown, row)) for row in cells]


def _as_shown(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    # Written out in full, a long number would pass for the id that Excel has rounded.
    return f"{cell:.14E}" if isinstance(cell, float) and abs(cell) >= _EXACT else cell_text(cell)
