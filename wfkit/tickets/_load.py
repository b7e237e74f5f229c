"""`load_tickets`: from any source to a table of id, text and label."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._columns import cell_text, find_column, unique_names, unused_name, usual_column
from wfkit.tickets._datasets import DATASETS, named_dataset, read_dataset
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._files import read_table

Source = str | os.PathLike[str] | pd.DataFrame
_CORE = ("id", "text", "label")


class Loaded(NamedTuple):
    tickets: pd.DataFrame
    name: str
    read: int
    """Rows in the source, skipped ones included."""
    columns: dict[str, str]
    """From a column's name in the source to its name in `tickets`."""
    notes: list[str]
    """What was skipped or changed."""


def load_tickets(
    source: Source,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    id: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or JSON Lines file, a DataFrame, or a data set by name.

    The result has string columns `id`, `text` and `label`, then the rest. `text` may list several
    columns to join. Columns with usual names are found by themselves. Rows with no text or no
    label are left out, with a warning that gives their numbers. A public data set's credit is in
    `.attrs["credit"]`.
    """
    loaded = load(source, text, label, id)
    for note in loaded.notes:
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
        and all(name in table and all(isinstance(c, str) for c in table[name]) for name in _CORE)
        and all(table["label"])
    )


def load(
    source: Source,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    id: str | None = None,
) -> Loaded:
    table, name = _table(source)

    def column(kind: str, given: str | None) -> str | None:
        if given is None:
            return usual_column(kind, table.columns, name)
        return find_column(str(given), table.columns, name, f"--{kind} ({kind}= in Python)")

    wanted: Sequence[str | None] = [text] if isinstance(text, str) else text or [None]
    text_columns = [str(column("text", given)) for given in wanted]
    label_column, id_column = str(column("label", label)), column("id", id)
    if label_column in (*text_columns, id_column):
        raise InputError(f'Column "{label_column}" is the label, so the workflow must not see it.')
    parts = zip(*(map(cell_text, table[c]) for c in text_columns), strict=True)
    core = {
        "id": [
            cell_text(cell)
            for cell in (table[id_column] if id_column else range(1, len(table) + 1))
        ],
        "text": ["\n\n".join(part for part in row if part.strip()) for row in parts],
        "label": [cell_text(cell).strip() for cell in table[label_column]],
    }
    tickets = pd.DataFrame(core, index=table.index)
    columns = {label_column: "label", **dict.fromkeys(text_columns, "text")}
    columns |= {id_column: "id"} if id_column else {}
    rest = [c for c in table.columns if c not in columns]
    columns |= {c: unused_name(c, {*_CORE, *rest}) if c in _CORE else c for c in rest}
    tickets = pd.concat([tickets, table[rest].rename(columns=columns).infer_objects()], axis=1)

    notes: list[str] = []
    for field in ("text", "label"):
        if len(empty := tickets.index[tickets[field] == ""]):
            rows = counted(len(empty), "row")
            notes.append(f"{name}: skipped {rows} with no {field}: {listing(empty.tolist())}.")
            tickets = tickets.drop(empty)
    if tickets.empty:
        raise InputError(
            f"{name} has no row with both a text in {listing(text_columns)} and a label in "
            f'"{label_column}".'
        )
    spelling = _commonest_spellings(tickets["label"])
    if merged := [other for other, kept in spelling.items() if other != kept]:
        notes.append(
            f"{name}: merged labels that differ only in case or spacing: {listing(merged)}."
        )
        tickets["label"] = tickets["label"].map(spelling)
    tickets = tickets.reset_index(drop=True)
    if dataset := named_dataset(source):
        tickets.attrs["credit"] = dataset.credit
    return Loaded(tickets, name, len(table), columns, notes)


def _table(source: Source) -> tuple[pd.DataFrame, str]:
    """The source's rows, indexed by row number, and its name for messages."""
    if isinstance(source, pd.DataFrame):
        table = source.set_axis(unique_names(map(str, source.columns)), axis=1)
        return table.set_axis(range(1, len(source) + 1)), "The table"
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise InputError(f"Tickets come from a path, a DataFrame or a data set, not a {kind}.")
    if named_dataset(source):
        return read_dataset(str(source)), str(source)
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError(f'There is no file "{source}". The data sets are {listing(DATASETS)}.')
    return read_table(path), path.name


def _commonest_spellings(labels: Iterable[str]) -> dict[str, str]:
    kept: dict[str, str] = {}
    return {x: kept.setdefault(normalise(x), x) for x, _ in Counter(labels).most_common()}
