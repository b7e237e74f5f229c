"""CSV and TSV.

The `csv` module defines how a file is read. Arrow is five times as fast, but lets a broken quote
swallow rows, so its reading stands only where the quotes are all in order.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from wfkit._errors import InputError
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.formats._header import HEAD_ROWS, filled_cells, find_header, header_evidence
from wfkit.tickets.formats._layout import FileRow, FileRows, lay_out

_SEPARATORS = ",;\t|"
_SAMPLE = 2**18
_LONGEST_CELL = 2**31 - 1
_BLOCK = 2**21
# An apostrophe that an export put before a cell to keep a spreadsheet from running it.
_GUARD = r"^'('*[=+\-@\t\r])"


def read_delimited(text: str, utf8: bytes, remarks: Remarks, options: ReadOptions) -> pd.DataFrame:
    """`utf8` is the same text, encoded."""
    csv.field_size_limit(_LONGEST_CELL)
    start = io.StringIO(text[:_SAMPLE], newline="").readlines()
    separator, names = _first_row(start, options)
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name)
    with ThreadPoolExecutor(1) as beside:
        in_order = beside.submit(_quotes_in_order, utf8, separator)
        rows = None if spaced or len(names) < 2 else _by_arrow(utf8, separator, len(names))
    if rows is None or not in_order.result():
        rows = _by_csv(text, remarks.source, len(names), separator, spaced)
    if separator == "\t" and '"' in text and len(rows.cells) < text.count("\n"):
        rows = _unquoted(text, len(names)) or rows
    table = lay_out(rows, remarks, options, separator)
    for place, (_, cells) in enumerate(table.items()):
        if cells.str.startswith("'").any():
            table.isetitem(place, cells.str.replace(_GUARD, r"\1", regex=True).array)
    return table


def _first_row(lines: list[str], options: ReadOptions) -> tuple[str, list[str]]:
    """The separator, and the header. With no header, it is the first row of the usual width."""
    heads = {separator: _head(lines, separator) for separator in _SEPARATORS}
    wanted = [] if options.header is False else options.wanted
    separator = max(heads, key=lambda candidate: _fit(heads[candidate], wanted))
    head = heads[separator] or [[""]]
    if options.header is False:
        width = Counter(map(len, head)).most_common(1)[0][0]
        row = next(row for row in head if len(row) == width)
    else:
        row = head[find_header(head, wanted)]
    # In a single column, a spreadsheet puts quotes only around commas.
    return separator if len(row) > 1 else ",", row


def _reader(text: str, separator: str, **dialect: Any) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, **dialect)


def _head(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(filter(filled_cells, csv.reader(lines, delimiter=separator)), HEAD_ROWS)
    return rows


def _fit(head: list[list[str]], wanted: Collection[str]) -> tuple[tuple[int, bool], int, bool, int]:
    """What header a separator shows, how many rows it splits alike, and into what."""
    split = [row for row in head if len(row) > 1]
    widths = Counter(map(len, split))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    # In a sentence, a space follows each comma.
    is_tight = any(not cell.startswith(" ") for row in split for cell in row[1:])
    return max(header_evidence(split, wanted), default=(0, False)), count, is_tight, width


def _by_csv(text: str, source: str, width: int, separator: str, spaced: bool) -> FileRows:
    rows: list[FileRow] = []
    try:
        rows += map(tuple, _reader(text, separator, strict=True, skipinitialspace=spaced))
    except csv.Error:
        if separator == "\t" and (unquoted := _unquoted(text, width)):
            return unquoted
        raise InputError(
            f"{source}, row {len(rows) + 1}, has a quote that is not closed, or text after a "
            'closing quote. Inside a quoted cell, write a quote as "".'
        ) from None
    return FileRows.of(rows, width)


def _by_arrow(utf8: bytes, separator: str, width: int) -> FileRows | None:
    uneven: dict[int, FileRow] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = tuple(next(_reader(row.text, separator), ()))
        return "skip"

    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(utf8),
            # On threads it could not number the rows.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pyarrow.large_string())
            ),
        )
    except pyarrow.ArrowInvalid:  # A row is longer than a block.
        return None
    numbers = pd.RangeIndex(1, len(table) + len(uneven) + 1).drop(list(uneven))
    cells = table.to_pandas().set_axis(numbers).set_axis(range(width), axis=1)
    if uneven:
        aside = FileRows.of(list(uneven.values()), width).cells.set_axis(list(uneven))
        cells = pd.concat([cells, aside]).sort_index()
    return FileRows(cells, uneven)


def _quotes_in_order(utf8: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes one, or is half of a doubled one inside."""
    data = np.frombuffer(utf8, np.uint8)[3 * utf8.startswith(b"\xef\xbb\xbf") :]
    pieces = range(0, len(data), _SAMPLE)
    quotes = np.concatenate(
        [at + np.flatnonzero(data[at : at + _SAMPLE] == ord('"')) for at in pieces]
    )
    neighbours = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    neighbours = neighbours[(neighbours >= 0) & (neighbours < len(data))]
    allowed = list(f'{separator}"\r\n'.encode())
    return len(quotes) % 2 == 0 and bool(np.isin(data[neighbours], allowed).all())


def _unquoted(text: str, width: int) -> FileRows | None:
    """Databases and scripts write TSV in which a quote is just a character, and a line a row.

    A line break in a quoted cell would give a line with too few tabs.
    """
    lines = re.split("\r\n|\r|\n", text)
    if all(line.count("\t") == width - 1 or not line for line in lines[1:]):
        return FileRows.of([tuple(line.split("\t")) for line in lines], width)
    return None
