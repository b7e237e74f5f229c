"""`load_tickets`: from any source to a table of id, text and label."""

import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit._progress import progress
from wfkit.tickets._cells import filled, sound, texts
from wfkit.tickets._choose import Chosen, choose, holds
from wfkit.tickets._columns import unused_name, with_plain_numbers
from wfkit.tickets._datasets import DATASETS, named_dataset, read_dataset
from wfkit.tickets._labels import merged
from wfkit.tickets._masked_table import masked_message, masked_tickets
from wfkit.tickets._options import Messages, ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._repeats import numbered, with_lists
from wfkit.tickets._text import ticket_text
from wfkit.tickets._usual_columns import AMOUNTS, among
from wfkit.tickets.formats._files import read_table
from wfkit.tickets.threads._rows import one_row_each, suggest_threads

Source = str | os.PathLike[str] | pd.DataFrame
_CORE = ("id", "text", "label")


class Loaded(NamedTuple):
    """Tickets, with how they were read from their source."""

    tickets: pd.DataFrame
    name: str
    read: int
    """Rows or threads in the source, skipped ones included."""
    columns: dict[str, str]
    """From a column's name in the source to its name in `tickets`."""
    chosen: Chosen
    remarks: Remarks

    @property
    def notes(self) -> list[str]:
        return self.remarks.choices + self.remarks.warnings


def load_tickets(
    source: Source,
    text: str | int | Sequence[str | int] | None = None,
    label: str | int | Sequence[str | int] | None = None,
    id: str | int | None = None,
    *,
    sheet: str | int | None = None,
    mask: bool = False,
    header: bool | None = None,
    encoding: str | None = None,
    unlabelled: bool = False,
    thread: str | int | None = None,
    author: str | int | None = None,
    staff: str | int | Sequence[str | int] | None = None,
    messages: Messages = "opening",
    strip_quotes: bool = False,
) -> pd.DataFrame:
    """Read CSV, Excel, JSON, JSON Lines or Parquet, a DataFrame, or a data set by name.

    The result has string columns `id`, `text` and `label`, then the rest. Rows with no text or no
    label are left out, with a warning that gives their numbers. A public data set's credit is in
    `.attrs["credit"]`.

    text, label, id: columns, by name or counted from 1. `text` may list several to join. Those
        with usual names are found by themselves, and the choice is logged. If `label` lists
        several, the first is the label and the rest are fields, named in `.attrs["fields"]`.
    sheet: a workbook's sheet, by name or counted from 1.
    mask: hide personal data as `wk.mask` does.
    header: False if the file has none. True if it has one that looks like a ticket.
    encoding: that of a text file, such as "big5", where it is not found by itself.
    unlabelled: keep the tickets that have no label, with the label "".
    thread: where each row is a message, the column that a ticket's rows share.
    author: the column or key that says who wrote a message.
    staff: the authors who are not customers. "@example.com" stands for all its addresses.
    messages: which of a thread make the text. "opening" is what the customer wrote before the
        staff's first reply. The others are "first", "customer" and "all".
    strip_quotes: leave out quoted earlier mail and signatures.
    """
    loaded = load(source, ReadOptions.among(locals()))
    for choice in loaded.remarks.choices:
        logging.getLogger("wfkit").warning("%s", choice)
    for note in loaded.remarks.warnings:
        warnings.warn(note, stacklevel=2)
    return loaded.tickets


def as_tickets(source: Source, *, unlabelled: bool = False) -> pd.DataFrame:
    """The source as it is if it already holds tickets, and else loaded.

    `unlabelled` says that the caller can use tickets whose label is "". For any other caller they
    are skipped with a warning, or refused if the user has asked to keep them.
    """
    if isinstance(source, pd.DataFrame) and len(source) and _holds_tickets(source):
        if keeps_unlabelled(source) and not unlabelled:
            check_labelled(source)
        if unlabelled or all(source["label"].tolist()):
            return source.reset_index(drop=True)
    return load_tickets(source, unlabelled=unlabelled)


def keeps_unlabelled(source: Source) -> bool:
    """Whether it is a table that was loaded with `unlabelled=True`."""
    return isinstance(source, pd.DataFrame) and bool(source.attrs.get("unlabelled"))


def _holds_tickets(table: pd.DataFrame) -> bool:
    return table.columns.is_unique and all(
        name in table and all(isinstance(c, str) for c in table[name].tolist()) for name in _CORE
    )


def check_labelled(tickets: pd.DataFrame, name: str = "The table") -> None:
    """Refuse unlabelled tickets, for a caller that would take "" for a true label."""
    if missing := int((tickets["label"] == "").sum()):
        raise InputError(
            f"{name} has {counted(missing, 'unlabelled ticket')} of {len(tickets):,}, and this "
            "needs a true label for each. Label them, or read the tickets without unlabelled=True "
            "(--unlabelled) to leave them out."
        )


@progress("Loading tickets")
def load(source: Source, options: ReadOptions) -> Loaded:
    """With `options.mask`, notes and errors are masked too, since they quote cells."""
    remarks = Remarks(_name(source))
    try:
        loaded = _load(source, options, remarks)
    except InputError as error:
        if options.mask:
            raise InputError(masked_message(str(error), remarks.source)) from None
        raise
    if dataset := named_dataset(source):
        loaded.tickets.attrs["credit"] = dataset.credit
        remarks.choices.clear()
    if options.mask:
        for notes in (remarks.choices, remarks.warnings):
            notes[:] = [masked_message(note, remarks.source) for note in notes]
    return loaded


def _load(source: Source, options: ReadOptions, remarks: Remarks) -> Loaded:
    table, repeats = numbered(_table(source, options, remarks))
    table, chosen = choose(table, options, remarks)
    table = with_lists(table, repeats, chosen, remarks)
    if chosen.thread:
        table = one_row_each(table, chosen.thread, options.author, chosen, remarks)
    else:
        suggest_threads(table, chosen.id, remarks)
    numbers = pd.Series(range(1, len(table) + 1), table.index)
    core = {
        "id": texts(table[chosen.id]) if chosen.id else numbers.astype("str"),
        "text": ticket_text(table, chosen.text, options, remarks),
        "label": _labels(table, chosen.label, remarks),
    }
    columns = {chosen.label: "label"} if chosen.label else {}
    columns |= dict.fromkeys(chosen.text, "text")
    columns |= {chosen.id: "id"} if chosen.id else {}
    rest = [c for c in table.columns if c not in columns or c in chosen.kept]
    columns |= {c: unused_name(c, {*_CORE, *rest}) if c in _CORE else c for c in rest}
    others = _typed(table[rest].rename(columns=columns))
    tickets = pd.concat([pd.DataFrame(core), others], axis=1)
    tickets = _usable(tickets, chosen, options.unlabelled, remarks)
    if chosen.label:
        tickets["label"] = merged(tickets["label"], chosen.label, remarks)
    if options.mask:
        tickets = masked_tickets(tickets, remarks)
        columns = {name: column for name, column in columns.items() if column in tickets}
    _look_over(tickets, remarks)
    tickets = tickets.reset_index(drop=True)
    if options.unlabelled:
        tickets.attrs["unlabelled"] = True
    if chosen.fields:
        tickets.attrs["fields"] = [columns[name] for name in chosen.fields]
    return Loaded(tickets, remarks.source, len(table), columns, chosen, remarks)


def _name(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return "The table"
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise InputError(f"Tickets come from a path, a DataFrame or a data set, not a {kind}.")
    return str(source) if named_dataset(source) else Path(source).name


def _table(source: Source, options: ReadOptions, remarks: Remarks) -> pd.DataFrame:
    """The source's rows, indexed by row number."""
    if options.sheet is not None and (isinstance(source, pd.DataFrame) or named_dataset(source)):
        raise InputError("Only a file has a sheet to choose.")
    if isinstance(source, pd.DataFrame):
        return source.set_axis(range(1, len(source) + 1))
    if named_dataset(source):
        return read_dataset(str(source))
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError(f'There is no file "{source}". The data sets are {listing(DATASETS)}.')
    return read_table(path, remarks, options)


def _labels(table: pd.DataFrame, column: str | None, remarks: Remarks) -> "pd.Series[str]":
    if column is None:
        return pd.Series("", table.index, dtype="str")
    if holds(table[column], list):
        remarks.warn(
            f"{listing([column])} holds lists, and each different list counts as one label. Give "
            "each ticket a single label."
        )
    labels = texts(table[column])
    return labels.str.strip().where(filled(labels, column), "")


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    for name in table.columns[table.dtypes == "object"]:
        table[name] = pd.Series(map(with_plain_numbers, table[name]), table.index, dtype=object)
    try:
        return table.infer_objects()
    except UnicodeEncodeError:
        return table.map(lambda cell: sound(cell) if isinstance(cell, str) else cell)


def _usable(
    tickets: pd.DataFrame, chosen: Chosen, unlabelled: bool, remarks: Remarks
) -> pd.DataFrame:
    no_text = tickets["text"] == ""
    no_label = (tickets["label"] == "") & ~no_text
    remarks.warn_of_rows("skipped {} with no text", tickets.index[no_text])
    if not unlabelled:
        remarks.warn_of_rows("skipped {} with no label", tickets.index[no_label])
    elif no_label.any():
        remarks.chose(f"kept {counted(int(no_label.sum()), 'ticket')} with no label.")
    skipped = no_text if unlabelled else no_text | no_label
    if skipped.all() and unlabelled:
        raise InputError(f"{remarks.source} has no row with a text in {listing(chosen.text)}.")
    if skipped.all():
        advice = " To keep those with no label, pass --unlabelled (unlabelled=True in Python)."
        raise InputError(
            f"{remarks.source} has no row with both a text in {listing(chosen.text)} and a label "
            f"in {listing([chosen.label])}.{advice if no_label.any() else ''}"
        )
    return tickets[~skipped].copy() if skipped.any() else tickets


def _look_over(tickets: pd.DataFrame, remarks: Remarks) -> None:
    """Warn of what is kept as it is, but may not be what the user thinks."""
    ids = tickets["id"]
    if len(ids.unique()) < len(ids):
        repeats = ids[ids.duplicated(keep=False) & (ids != "")].sort_values(kind="stable")
        wording = f"kept {{}} with a repeated id, such as {listing(repeats[:1])}"
        remarks.warn_of_rows(wording, repeats.index)
    signed = ids[ids.str.contains("+", regex=False)]
    rounded = signed.index[signed.str.contains(r"^\d(?:[.,]\d+)?[Ee]\+\d\d$")]
    remarks.warn_of_rows("a spreadsheet has rounded the id in {}; export ids as text", rounded)
    for column in among(tickets.columns, AMOUNTS):
        cells = texts(tickets[column])
        sums = cells.drop_duplicates()
        unclear = cells[cells.isin(sums[sums.str.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")])]
        wording = (
            f"an amount such as {listing(unclear[:1])} could have decimals or thousands, so triage "
            "leaves it to a person. Write it without the mark, or with two decimals, in {}"
        )
        remarks.warn_of_rows(wording, unclear.index)
