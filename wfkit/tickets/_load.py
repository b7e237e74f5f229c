"""`load_tickets`: from any source to a table of id, text and label."""

import logging
import os
import warnings
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._cells import (
    Texts,
    filled,
    joined,
    longer_than,
    replaced,
    sound,
    texts,
    without_html,
)
from wfkit.tickets._choose import Chosen, choose
from wfkit.tickets._columns import unique_names, unused_name
from wfkit.tickets._datasets import DATASETS, named_dataset, read_dataset
from wfkit.tickets._labels import merged
from wfkit.tickets._limits import MOST_CHARACTERS
from wfkit.tickets._mask import mask as masked
from wfkit.tickets._mask import masked_value
from wfkit.tickets._options import Messages, ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import AMOUNTS, TIMES, among
from wfkit.tickets.formats._files import read_table

Source = str | os.PathLike[str] | pd.DataFrame
_CORE = ("id", "text", "label")


class Loaded(NamedTuple):
    """Tickets, with how they were read from their source."""

    tickets: pd.DataFrame
    name: str
    read: int
    """Rows in the source, skipped ones included."""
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
    label: str | int | None = None,
    id: str | int | None = None,
    *,
    sheet: str | int | None = None,
    mask: bool = False,
    header: bool = True,
    encoding: str | None = None,
    unlabelled: bool = False,
    thread: str | int | None = None,
    author: str | int | None = None,
    staff: str | int | Sequence[str | int] | None = None,
    messages: Messages = "opening",
    strip_quotes: bool = False,
) -> pd.DataFrame:
    """Read CSV, Excel, JSON, JSON Lines or Parquet, a DataFrame, or a data set by name.

    The result has string columns `id`, `text` and `label`, then the rest. `text` may list several
    columns to join. Columns with usual names are found by themselves, and the choice is logged.
    Rows with no text or no label are left out, with a warning that gives their numbers. `sheet` is
    a workbook's sheet, by name or counted from 1. `mask` hides personal data as `wk.mask` does. A
    public data set's credit is in `.attrs["credit"]`.
    """
    loaded = load(source, ReadOptions.among(locals()))
    for choice in loaded.remarks.choices:
        logging.getLogger("wfkit").warning("%s", choice)
    for note in loaded.remarks.warnings:
        warnings.warn(note, stacklevel=2)
    return loaded.tickets


def as_tickets(source: Source) -> pd.DataFrame:
    """The source as it is if it already holds tickets, and else loaded."""
    if isinstance(source, pd.DataFrame) and len(source) and _holds_tickets(source):
        return source.reset_index(drop=True)
    return load_tickets(source)


def _holds_tickets(table: pd.DataFrame) -> bool:
    return (
        table.columns.is_unique
        and all(
            name in table and all(isinstance(c, str) for c in table[name].tolist())
            for name in _CORE
        )
        and all(table["label"].tolist())
    )


def check_labelled(tickets: pd.DataFrame, name: str = "The table") -> None:
    """Refuse unlabelled tickets, for a caller that would take "" for a true label."""
    if missing := int((tickets["label"] == "").sum()):
        raise InputError(
            f"{name} has {counted(missing, 'unlabelled ticket')} of {len(tickets):,}, and this "
            "needs a true label for each. Label them, or read the tickets without unlabelled=True "
            "(--unlabelled) to leave them out."
        )


def load(source: Source, options: ReadOptions) -> Loaded:
    named, label, id = options.text or [], options.label, options.id
    sheet, mask = options.sheet, options.mask
    table, remarks = _table(source, [str(n) for n in (*named, label, id) if n is not None], sheet)
    try:
        table, chosen = choose(table, named, label, id, remarks)
    except InputError as error:
        if mask:  # It may quote cells.
            raise InputError(masked(str(error))) from None
        raise
    numbers = pd.Series(range(1, len(table) + 1), table.index)
    labels = texts(table[chosen.label])
    core = {
        "id": texts(table[chosen.id]) if chosen.id else numbers.astype("str"),
        "text": _joined(table, chosen.text, remarks),
        "label": labels.str.strip().where(filled(labels, chosen.label), ""),
    }
    columns = {chosen.label: "label", **dict.fromkeys(chosen.text, "text")}
    columns |= {chosen.id: "id"} if chosen.id else {}
    rest = [c for c in table.columns if c not in columns or c in chosen.kept]
    columns |= {c: unused_name(c, {*_CORE, *rest}) if c in _CORE else c for c in rest}
    others = _typed(table[rest].rename(columns=columns))
    tickets = _usable(pd.concat([pd.DataFrame(core), others], axis=1), chosen, remarks)
    tickets["label"] = merged(tickets["label"], chosen.label, remarks)
    _look_over(tickets, remarks)
    tickets = (_masked_tickets(tickets, remarks) if mask else tickets).reset_index(drop=True)
    if dataset := named_dataset(source):
        tickets.attrs["credit"] = dataset.credit
        remarks.choices.clear()
    return Loaded(tickets, remarks.source, len(table), columns, chosen, remarks)


def _table(
    source: Source, wanted: Sequence[str], sheet: str | int | None
) -> tuple[pd.DataFrame, Remarks]:
    """The source's rows, indexed by row number."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        kind = type(source).__name__
        raise InputError(f"Tickets come from a path, a DataFrame or a data set, not a {kind}.")
    if sheet is not None and (isinstance(source, pd.DataFrame) or named_dataset(source)):
        raise InputError("Only a file has a sheet to choose.")
    if isinstance(source, pd.DataFrame):
        table = source.set_axis(unique_names(map(str, source.columns)), axis=1)
        return table.set_axis(range(1, len(source) + 1)), Remarks("The table")
    if named_dataset(source):
        return read_dataset(str(source)), Remarks(str(source))
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError(f'There is no file "{source}". The data sets are {listing(DATASETS)}.')
    remarks = Remarks(path.name)
    return read_table(path, remarks, wanted, sheet), remarks


def _joined(table: pd.DataFrame, columns: Sequence[str], remarks: Remarks) -> Texts:
    parts = []
    for column in columns:
        cells = texts(table[column])
        if len(long := longer_than(cells, MOST_CHARACTERS)):
            raise InputError(
                f"{remarks.source}, row {long[0]}, has a text over the limit of "
                f"{MOST_CHARACTERS:,} characters. Shorten it, or delete the row."
            )
        cells, pages = without_html(cells)
        if pages:
            remarks.chose(
                f"turned HTML to text in {counted(pages, 'cell')} of {listing([column])}."
            )
        parts.append(replaced(cells, ~filled(cells, column), ""))
    return reduce(joined, parts)


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    try:
        return table.infer_objects()
    except UnicodeEncodeError:
        return table.map(lambda cell: sound(cell) if isinstance(cell, str) else cell)


def _usable(tickets: pd.DataFrame, chosen: Chosen, remarks: Remarks) -> pd.DataFrame:
    no_text = tickets["text"] == ""
    no_label = (tickets["label"] == "") & ~no_text
    remarks.warn_of_rows("skipped {} with no text", tickets.index[no_text])
    remarks.warn_of_rows("skipped {} with no label", tickets.index[no_label])
    if (no_text | no_label).all():
        raise InputError(
            f"{remarks.source} has no row with both a text in {listing(chosen.text)} and a label "
            f"in {listing([chosen.label])}."
        )
    return tickets[~(no_text | no_label)].copy() if (no_text | no_label).any() else tickets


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


def _masked_tickets(tickets: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """A workflow may be shown any column, so all are masked but the id, the label and the time."""
    result = tickets.copy()
    columns = tickets.columns.drop(["id", "label", *among(tickets.columns, TIMES)]).tolist()
    result.attrs["masked"] = columns  # A policy that is tuned on these tickets masks the same.
    for column in columns:
        old = tickets[column].tolist()
        new = list(map(masked_value, old))
        if any(a is not b for a, b in zip(old, new, strict=True)):
            result[column] = pd.Series(new, tickets.index, dtype=object).infer_objects()
    changed = int((result["text"] != tickets["text"]).sum())
    remarks.chose(f"masked personal data in the text of {counted(changed, 'ticket')}.")
    return result
