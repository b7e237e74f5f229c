"""A spreadsheet of tickets for people to label, and the answers that come back in it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing, printable, suggestion
from wfkit._paths import writable
from wfkit.tickets._cells import texts
from wfkit.tickets._columns import plain
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._save import save_tickets
from wfkit.tickets.formats._files import read_table

_LONGEST_TEXT = 16_000
"""Excel holds 32,767 characters in a cell, and counts an emoji as two."""

AnswerColumns = Mapping[str, Sequence[str]]
"""The labels that each answer column allows. A column with none takes any answer."""


class SheetAnswers(NamedTuple):
    """What a sheet that came back says."""

    answers: dict[str, dict[str, str]]
    """For each ticket's id, its label in each column that was answered."""
    blank: list[str]
    """The ids of the tickets that are in the sheet with no answer."""
    problems: list[str]
    """A sentence for each answer that was not taken, with its row and what to do."""


def write_label_sheet(
    path: str | os.PathLike[str],
    tickets: Mapping[str, str],
    columns: AnswerColumns,
    id_column: str = "id",
) -> None:
    """Write each id and text of `tickets`, in their order, with the answer columns empty.

    A file that holds an answer for one of these tickets is not replaced.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"A sheet to label is .xlsx or .csv, and {path} is neither.")
    _check_no_answer_lost(path, tickets, columns, id_column)
    table = pd.DataFrame({id_column: list(tickets), "text": list(map(_shown, tickets.values()))})
    if path.suffix.lower() == ".csv":
        save_tickets(table.reindex(columns=[*table, *columns]), path)
        return
    with writable(path, "the sheet") as draft:
        draft.write_bytes(_workbook(table, columns))


def read_label_sheet(
    path: str | os.PathLike[str],
    tickets: Mapping[str, str],
    columns: AnswerColumns,
    id_column: str = "id",
) -> SheetAnswers:
    """Every sound answer in a sheet, whose rows may have been sorted, deleted or repeated.

    `tickets` has the id and text of each ticket that the sheet may hold, answered earlier or not.
    """
    path = Path(path).expanduser()
    table = _read_columns(path, id_column, list(columns))
    finder = _TicketFinder(tickets)
    given: dict[tuple[str, str], dict[str, int]] = {}
    seen: dict[str, bool] = {}
    problems = []
    for number, row in zip(table.index, table.to_dict("records"), strict=True):
        cells = {column: row[column] for column in columns if row[column]}
        try:
            ticket = finder.find(row[id_column], row["text"])
        except InputError as error:
            if cells:
                problems.append(f"{path.name}, row {number}: {error}")
            continue
        seen[ticket] = seen.get(ticket, False) or bool(cells)
        for column, cell in cells.items():
            try:
                label = listed_label(cell, columns[column])
                given.setdefault((ticket, column), {}).setdefault(label, number)
            except InputError as error:
                problems.append(f"{path.name}, row {number}: {error}")
    answers: dict[str, dict[str, str]] = {}
    for (ticket, column), rows in given.items():
        if len(rows) == 1:
            answers.setdefault(ticket, {})[column] = next(iter(rows))
        else:
            problems.append(
                f"{path.name}, rows {listing(rows.values())}: ticket {listing([ticket])} has the "
                f"different answers {listing(rows)}. Keep one of them."
            )
    blank = [ticket for ticket, answered in seen.items() if not answered]
    return SheetAnswers(answers, blank, problems)


def listed_label(answer: str, labels: Sequence[str]) -> str:
    """The label that was meant, forgiving case, spacing, and a spreadsheet's 1 for "01"."""
    if answer in labels or not labels:
        return answer
    alike = [label for label in labels if plain(label) == plain(answer)]
    alike = alike or [label for label in labels if _same_number(label, answer)]
    if len(alike) == 1:
        return alike[0]
    raise InputError(f"{listing([answer])} is not a label. {suggestion(answer, alike or labels)}")


class _TicketFinder:
    """Finds a row's ticket by its id and its text, since a spreadsheet may change an id."""

    def __init__(self, tickets: Mapping[str, str]) -> None:
        self._ids = {ticket.strip(): ticket for ticket in tickets}
        self._by_text: dict[str, list[str]] = {}
        for ticket, text in tickets.items():
            self._by_text.setdefault(_letters(_shown(text)), []).append(ticket)

    def find(self, written_id: str, text: str) -> str:
        named = self._ids.get(written_id)
        with_text = self._by_text.get(_letters(text), []) if text else []
        if named is not None and (named in with_text or not text):
            return named
        same_number = [ticket for ticket in with_text if _same_number(ticket, written_id)]
        if len(same_number) == 1:
            return same_number[0]
        if named is not None:
            raise InputError(
                f"the text is not that of ticket {listing([named])}. If one column was sorted "
                "alone, undo that. If the text was edited, clear its cell."
            )
        if len(with_text) == 1:
            return with_text[0]
        if with_text:
            raise InputError(
                f"the id {listing([written_id])} is unknown, and the tickets {listing(with_text)} "
                "all have this text. Put the right id back."
            )
        raise InputError(
            f"no ticket has the id {listing([written_id])} or this text. Check that the sheet was "
            "made from these tickets."
        )


def _shown(text: str) -> str:
    text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _letters(text: str) -> str:
    """What is left of a text however it was saved: an old encoding has no emoji, for one."""
    return "".join(filter(str.isalnum, normalise(text)))


def _same_number(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return False


def _read_columns(path: Path, id_column: str, answers: list[str]) -> pd.DataFrame:
    """The id, the text and the answer columns as text, indexed by row number."""
    names = [id_column, "text", *answers]
    table = read_table(path, Remarks(path.name), ReadOptions(text=names))
    found = {}
    for name in names:
        places = [place for place, column in enumerate(table) if plain(str(column)) == plain(name)]
        if len(places) == 1:
            found[name] = texts(table.iloc[:, places[0]]).str.strip()
        elif places or name != "text":
            raise InputError(
                f"{path.name} has {counted(len(places), 'column')} named {listing([name])}, and "
                f"needs one. Keep the header as it was sent: {listing(names)}."
            )
    return pd.DataFrame(found).reindex(columns=names, fill_value="")


def _check_no_answer_lost(
    path: Path, tickets: Mapping[str, str], columns: AnswerColumns, id_column: str
) -> None:
    unread = 0
    with suppress(InputError):  # There is no such file, or it is no sheet of this kind.
        earlier = read_label_sheet(path, tickets, dict.fromkeys(columns, ()), id_column)
        unread = len(earlier.answers)
    if unread:
        raise InputError(
            f"{path} has answers for {counted(unread, 'ticket')} that wfkit has not taken yet. "
            "Read it in first, or write the new sheet under another name."
        )


def _workbook(table: pd.DataFrame, columns: AnswerColumns) -> bytes:
    from xlsxwriter import Workbook
    from xlsxwriter.utility import xl_range_abs

    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Tickets")
        # A list that is written into the drop-down itself may have only 255 characters.
        lists = book.add_worksheet("Labels")
        lists.hide()
        as_text = book.add_format({"num_format": "@", "valign": "top"})
        sheet.set_column(0, 0, 18, as_text)
        sheet.set_column(1, 1, 90, book.add_format({"text_wrap": True, "valign": "top"}))
        sheet.set_column(2, 1 + len(columns), 32, as_text)
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for place, name in enumerate([*table, *columns]):
            sheet.write_string(0, place, name, bold)
        for number, row in enumerate(table.itertuples(index=False), 1):
            for place, cell in enumerate(row):
                sheet.write_string(number, place, cell)
        for place, labels in enumerate(columns.values()):
            for number, label in enumerate(labels):
                lists.write_string(number, place, label)
            if labels and len(table):
                source = f"=Labels!{xl_range_abs(0, place, len(labels) - 1, place)}"
                rule = {"validate": "list", "source": source, "error_type": "warning"}
                sheet.data_validation(1, 2 + place, len(table), 2 + place, rule)
    return content.getvalue()
