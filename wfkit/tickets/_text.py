"""A ticket's text, from the columns that hold it."""

from functools import reduce

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._cells import Texts, filled, joined, longer_than, replaced, texts
from wfkit.tickets._html import as_plain_text, html_cells, is_too_nested
from wfkit.tickets._limits import MOST_CHARACTERS
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import is_subject
from wfkit.tickets.threads._messages import holds_messages, read_threads
from wfkit.tickets.threads._quotes import without_quotes
from wfkit.tickets.threads._select import selected


def ticket_text(
    table: pd.DataFrame, columns: list[str], options: ReadOptions, remarks: Remarks
) -> Texts:
    """The columns joined, with only the chosen messages of those that hold a thread."""
    threaded = [column for column in columns if holds_messages(table[column])]
    if not threaded and (options.author or options.staff or options.messages != "opening"):
        raise InputError(
            f"{remarks.source} has no messages to choose from in {listing(columns)}. Name their "
            "column with --text, or pass --thread COL (thread= in Python) if each has its own row."
        )
    parts = {
        column: _cleaned(texts(table[column]), column, options, remarks)
        for column in columns
        if column not in threaded
    }
    described = pd.Series(False, table.index)
    for column, part in parts.items():
        if not is_subject(column):
            described |= part != ""
    for column in threaded:
        threads = read_threads(table, column, options.author, remarks)
        messages = selected(threads, described, column, options, remarks)
        cells = _cleaned(texts(messages["text"]), column, options, remarks)
        cells = (texts(messages["heading"]) + cells)[cells != ""]
        parts[column] = texts(cells.groupby(level=0).agg("\n\n".join).reindex(table.index))
    return reduce(joined, [parts[column] for column in columns])


def _cleaned(cells: Texts, column: str, options: ReadOptions, remarks: Remarks) -> Texts:
    """The index holds row numbers, which the messages of one row share."""
    rows, cells = cells.index, cells.reset_index(drop=True)
    if len(long := longer_than(cells, MOST_CHARACTERS)):
        raise InputError(
            f"{remarks.source}, row {rows[long[0]]}, has a text over the limit of "
            f"{MOST_CHARACTERS:,} characters. Shorten it, or delete the row."
        )
    pages, escaped = html_cells(cells)
    for row, page in zip(rows[pages.index], pages, strict=True):
        if is_too_nested(page):
            raise InputError(
                f"{remarks.source}, row {row}, has HTML that is nested too deeply to read. Export "
                "it as plain text, or delete the row."
            )
    if len(pages):
        changed = as_plain_text(pages, escaped)
        cells = cells.mask(cells.index.isin(changed.index), changed)
        remarks.chose(
            f"turned HTML to text in {counted(len(changed), 'cell')} of {listing([column])}."
        )
    if options.strip_quotes and not is_subject(column):
        whole, cells = cells, texts(cells.map(without_quotes))
        count = counted(int((cells != whole).sum()), "text")
        remarks.chose(f"left quoted mail or a signature out of {count} in {listing([column])}.")
    return replaced(cells, ~filled(cells, column), "").set_axis(rows)
